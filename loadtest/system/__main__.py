"""Draws settings, traffic and faults from seeds, plays them against herdless, and checks the invariants."""

import argparse
import itertools
import secrets
import signal
import sys
import time
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from functools import partial
from pathlib import Path

from loadtest.harness.processes import BINARY, raise_descriptor_limit
from loadtest.system.known import KNOWN
from loadtest.system.play import play
from loadtest.system.scenario import Scenario
from loadtest.system.seeds import FIXED_SEEDS, gaps_in_coverage
from loadtest.system.settings import disagreements_with_schema
from loadtest.system.shrink import shrink

REPEATS = 2  # how many times in a row a failure that depends on the machine's speed must be seen again
SHRINK_SECONDS = 120


def examine(name: str, scenario: Scenario, binary: Path, shrinks: bool) -> bool:
    """Prints what happened, and says whether the scenario passed."""
    result = play(scenario, binary)
    failure = result.failure
    if failure is None:
        print(f"ok    {name}: {result.summary}", flush=True)
        return True
    for _ in range(REPEATS):
        if failure.certain:
            break
        again = play(scenario, binary)
        if again.failure is None or not (again.failure.certain or again.failure.kind == failure.kind):
            print(f"ok    {name}: {again.summary}\n      seen at step {failure.step + 1}, but not again: {failure}",
                  flush=True)
            return True
        result, failure = again, again.failure
    print(f"FAIL  {name}, at step {failure.step + 1}: {failure}\n      {result.summary}", flush=True)
    if shrinks:
        scenario, result = shrink(scenario, result, partial(play, binary=binary), SHRINK_SECONDS)
        print(f"      shrunk, it gives {result.failure}")
    print(f"{result.log}The scenario of {name}, for --replay:\n{scenario}", flush=True)
    return False


def chosen_scenarios(options: argparse.Namespace) -> Iterator[tuple[str, Scenario]]:
    if options.replay:
        yield str(options.replay), Scenario.parse(options.replay.read_text())
    elif options.known:
        yield from ((name, KNOWN[name]) for name in (KNOWN if "all" in options.known else options.known))
    elif options.minutes:
        deadline = time.monotonic() + 60 * options.minutes
        for seed in itertools.takewhile(lambda _: time.monotonic() < deadline,
                                        itertools.count(secrets.randbelow(10 ** 9))):
            yield f"seed {seed}", Scenario.draw(seed)
    else:
        for gap in [] if options.seeds else gaps_in_coverage():
            print(f"note: no fixed seed has {gap}")
        yield from ((f"seed {seed}", Scenario.draw(seed)) for seed in options.seeds or FIXED_SEEDS)


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/system-test", description=__doc__)
    parser.add_argument("--binary", type=Path, default=BINARY, help="the herdless to test")
    source = parser.add_mutually_exclusive_group()
    source.add_argument("--seeds", type=lambda text: [int(seed) for seed in text.split(",")], metavar="N,N",
                        help="in place of the fixed seeds")
    source.add_argument("--minutes", type=float, metavar="M", help="draw new seeds for this long")
    source.add_argument("--replay", type=Path, metavar="FILE", help="a scenario as a failure prints it")
    source.add_argument("--known", action="append", choices=["all", *KNOWN], metavar="NAME",
                        help=f"a fault that herdless once had: all, {', '.join(KNOWN)}")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="scenarios at once")
    parser.add_argument("--no-shrink", action="store_true", help="print a failing scenario as it is")
    return parser.parse_args()


def main() -> None:
    options = parse_options()
    if disagreements := disagreements_with_schema():
        sys.exit("\n".join(disagreements))
    raise_descriptor_limit()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers are stopped
    how = options.binary.resolve(), not (options.no_shrink or options.known or options.replay)
    if options.jobs == 1:
        passed = [examine(name, scenario, *how) for name, scenario in chosen_scenarios(options)]
    else:
        with ProcessPoolExecutor(options.jobs) as pool:
            jobs: list[Future[bool]] = []
            for name, scenario in chosen_scenarios(options):
                jobs.append(pool.submit(examine, name, scenario, *how))
                if len(running := [job for job in jobs if not job.done()]) >= options.jobs:
                    wait(running, return_when=FIRST_COMPLETED)
            passed = [job.result() for job in jobs]
    print(f"{sum(passed)} of {len(passed)} scenarios passed")
    sys.exit(0 if all(passed) else 1)


if __name__ == "__main__":
    main()
