"""What all steps have in common."""

import dataclasses
import random
import re
from dataclasses import dataclass
from typing import Any, ClassVar, TypeVar

from loadtest.system.settings import Settings
from loadtest.system.stage import Stage

T = TypeVar("T")


def among(*values: T) -> T:
    """Declares a field that is drawn from these values. The first is the default, which shrinking tries."""
    return dataclasses.field(default=values[0], metadata={"values": values})


@dataclass(frozen=True)
class Step:
    """A step must be valid under any settings and after any other steps, since shrinking removes both."""

    weight: ClassVar[float] = 1
    lasts: int = 0  # how many of the next steps run while this one holds on

    @classmethod
    def name(cls) -> str:
        return re.sub(r"(?<=.)(?=[A-Z])", "-", cls.__name__).lower()

    @classmethod
    def suits(cls, settings: Settings) -> bool:
        """Whether it is worth drawing."""
        return True

    @classmethod
    def draw(cls, chance: random.Random, settings: Settings) -> list["Step"]:
        """Gives this step, and any that make it more telling."""
        while True:
            values: dict[str, Any] = {field.name: chance.choice(field.metadata["values"])
                                      for field in dataclasses.fields(cls) if field.metadata}
            if (step := cls(**values)).is_cheap():
                return [step]

    def is_cheap(self) -> bool:
        """Whether these values together take no more than a second or two."""
        return True

    async def run(self, stage: Stage) -> None:
        raise NotImplementedError


@dataclass(frozen=True)
class HoldingStep(Step):
    """A step that calls Stage.hold."""

    lasts: int = among(0, 1, 2)
