"""The seeds that CI plays."""

from loadtest.system.scenario import Scenario
from loadtest.system.settings import VALUES
from loadtest.system.steps import STEPS

FIXED_SEEDS = list(range(1, 21))


def gaps_in_coverage() -> list[str]:
    """A new step changes what every seed draws, so the seeds may then need to be chosen again."""
    scenarios = [Scenario.draw(seed) for seed in FIXED_SEEDS]
    steps = {type(step) for scenario in scenarios for step in scenario.steps}
    return [*(f"the setting {key}" for key in VALUES if not any(key in each.settings for each in scenarios)),
            *(f"the step {kind.name()}" for kind in STEPS if kind not in steps)]
