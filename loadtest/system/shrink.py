"""Makes a failing scenario as small as it can be while it still fails in the same way."""

import dataclasses
import time
from collections.abc import Callable

from loadtest.system.play import Result
from loadtest.system.scenario import Scenario
from loadtest.system.settings import CHANCES, consistent


def shrink(scenario: Scenario, result: Result, play: Callable[[Scenario], Result],
           seconds: float) -> tuple[Scenario, Result]:
    assert result.failure
    kind, failing_step, deadline = result.failure.kind, result.failure.step, time.monotonic() + seconds

    def attempt(candidate: Scenario) -> None:
        nonlocal scenario, result
        if candidate != scenario and time.monotonic() < deadline:
            tried = play(candidate)
            if tried.failure and tried.failure.kind == kind:
                scenario, result = candidate, tried

    def without(*keys: str) -> Scenario:
        settings = {key: value for key, value in scenario.settings.items() if key not in keys}
        return Scenario(consistent(settings), scenario.steps)

    if failing_step >= 0:
        attempt(Scenario(scenario.settings, scenario.steps[:failing_step + 1]))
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
    return scenario, result
