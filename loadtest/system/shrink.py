"""Makes a failing scenario as small as it can be while it still fails in the same way."""

import dataclasses
import time
from collections.abc import Callable

from loadtest.system.scenario import Scenario
from loadtest.system.settings import CHANCES, consistent


def shrink(scenario: Scenario, failing_step: int, still_fails: Callable[[Scenario], bool], seconds: float) -> Scenario:
    deadline = time.monotonic() + seconds

    def attempt(candidate: Scenario) -> None:
        nonlocal scenario
        if candidate != scenario and time.monotonic() < deadline and still_fails(candidate):
            scenario = candidate

    def without(*keys: str) -> Scenario:
        settings = {key: value for key, value in scenario.settings.items() if key not in keys}
        return Scenario(consistent(settings), scenario.steps)

    if failing_step >= 0:
        scenario = Scenario(scenario.settings, scenario.steps[:failing_step + 1])
        attempt(Scenario(scenario.settings, scenario.steps[-1:]))
    for number in reversed(range(len(scenario.steps))):
        attempt(Scenario(scenario.settings, scenario.steps[:number] + scenario.steps[number + 1:]))

    # What remains after this are the features without which the same traffic is served well.
    attempt(without(*(key for key in scenario.settings if key not in CHANCES)))
    for key in list(scenario.settings):
        attempt(without(key))

    for number in range(len(scenario.steps)):
        for field in dataclasses.fields(scenario.steps[number]):
            steps = list(scenario.steps)
            steps[number] = dataclasses.replace(steps[number], **{field.name: field.default})
            attempt(Scenario(scenario.settings, steps))
    return scenario
