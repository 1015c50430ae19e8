"""A scenario is data: settings, and a list of steps."""

import dataclasses
import json
import random
from dataclasses import dataclass

from loadtest.system.settings import Settings, draw_settings
from loadtest.system.steps import STEPS
from loadtest.system.steps.step import Step


@dataclass(frozen=True)
class Scenario:
    settings: Settings
    steps: list[Step]

    @classmethod
    def draw(cls, seed: int) -> "Scenario":
        settings, chance = draw_settings(seed), random.Random(seed)
        kinds = [kind for kind in STEPS if kind.suits(settings)]
        drawn = chance.choices(kinds, [kind.weight for kind in kinds], k=chance.randint(4, 7))
        return cls(settings, [step for kind in drawn for step in kind.draw(chance, settings)])

    @classmethod
    def parse(cls, text: str) -> "Scenario":
        data, kinds = json.loads(text), {kind.name(): kind for kind in STEPS}
        return cls(data["settings"], [kinds[step.pop("do")](**step) for step in data["steps"]])

    def __str__(self) -> str:
        """JSON, with one step on each line, and without the values that are a step's defaults."""
        steps = ",\n".join("  " + json.dumps({"do": step.name(), **{
            field.name: getattr(step, field.name) for field in dataclasses.fields(step)
            if getattr(step, field.name) != field.default}}) for step in self.steps)
        return f'{{"settings": {json.dumps(self.settings)},\n "steps": [\n{steps}\n]}}'
