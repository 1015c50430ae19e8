"""The seeds that CI plays."""

from loadtest.system.scenario import Scenario
from loadtest.system.settings import VALUES
from loadtest.system.steps import STEPS

# Together they draw every setting and every step. Release 0.2.0 fails several: 39 for memory, 79 for a lost page,
# 153 and 205 for a purged page, 100 for starvation, and 12 for sending more bytes than the origin would.
FIXED_SEEDS = [
    1, 5, 7, 9, 11, 12, 15, 18, 19, 20, 22, 28, 29, 33, 36, 37, 39, 44, 46, 48, 49, 60, 61, 62, 64, 65, 68, 71, 72, 73,
    75, 77, 78, 79, 89, 90, 91, 92, 97, 98, 100, 153, 205,
]


def gaps_in_coverage() -> list[str]:
    """A new step changes what every seed draws, so the seeds may then need to be chosen again."""
    scenarios = [Scenario.draw(seed) for seed in FIXED_SEEDS]
    steps = {type(step) for scenario in scenarios for step in scenario.steps}
    return [*(f"the setting {key}" for key in VALUES if not any(key in each.settings for each in scenarios)),
            *(f"the step {kind.name()}" for kind in STEPS if kind not in steps)]
