"""Measures the advice on an app: the same day is observed, run under the advised file, and run under the best file.

The best file is the app's preset, or a hand-written file where it has none.
"""

import difflib
import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any

from loadtest.apps.audience import FAULTS_SHOWN, App, Audience, Proxy, Trial
from loadtest.apps.installs import INSTALLS
from loadtest.harness.processes import free_port
from loadtest.harness.report import Targets, print_table

TAIL_SHARE = 0.25
LEAST_SHARE_OF_BEST, LARGEST_PREDICTION_ERROR = 0.95, 0.05
# Starts an app. It is given herdless's port, to which some apps send purges.
Served = Callable[[int], AbstractContextManager[App]]


@dataclass(frozen=True)
class Day:
    hit_ratio: float
    wrong: list[str]  # answers that the app would not have given that visitor, and forms that failed
    advice: dict[str, Any]  # what /advice said at the end

    @property
    def warnings(self) -> list[str]:
        return [finding["text"] for finding in self.advice["findings"] if finding["level"] == "warning"]


def spend_a_day(app: App, proxy: Proxy, port: int, admin_port: int, is_comparing: bool = True) -> Day:
    audience = Audience(app, port)
    comparison = audience.comparison
    with proxy() as server:
        # A comparison sends each login twice, and many apps accept its token only once.
        comparison.is_comparing = False
        audience.sign_in()
        if audience.failed_forms:
            raise SystemExit(f"{app.name}: {audience.failed_forms[0]}")
        comparison.is_comparing = is_comparing
        audience.spend_a_day(TAIL_SHARE)
        if not is_comparing and (alike := audience.impersonal_requests()):
            raise SystemExit(f"{app.name} answers {alike} alike for everyone, so they cannot show a leak")
        server.admin_port = admin_port
        return Day(comparison.tally["hits"] / comparison.tally["reads"], [*comparison.foreign, *audience.failed_forms],
                   server.admin("/advice"))


class AdviceTrials:
    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        self._rows: list[list[object]] = []

    def measure(self, served: Served) -> None:
        port = free_port()
        INSTALLS.mkdir(exist_ok=True)
        with served(port) as app:
            trial, file = Trial(app, self._targets, port), INSTALLS / f"advice-{app.name.lower()}.yaml"
            observed = spend_a_day(app, trial.with_flags("--observe"), port, trial.admin_port, is_comparing=False)
            file.write_text(observed.advice["config"])
            file.with_suffix(".json").write_text(json.dumps(observed.advice["findings"], indent=2))
            advised = spend_a_day(app, trial.with_file(file), port, trial.admin_port)
            best = spend_a_day(app, trial.with_settings(app.hand_written or {"preset": app.preset}), port,
                               trial.admin_port)
        self._report(app, observed, advised, best)

    def _report(self, app: App, observed: Day, advised: Day, best: Day) -> None:
        predicted, check = observed.advice["hit_ratio"], self._targets.check
        # Where no page is wrong, every warning is a false alarm.
        warnings = [*observed.warnings, *advised.warnings, *best.warnings]
        changes = list(difflib.unified_diff(observed.advice["config"].splitlines(),
                                            advised.advice["config"].splitlines(), n=0, lineterm=""))[2:]
        for title, day in (("observing", observed), ("the advised file", advised), ("the best file", best)):
            for fault in [*day.wrong[:FAULTS_SHOWN], *day.warnings[:FAULTS_SHOWN]]:
                print(f"{app.name}, {title}: {fault}", flush=True)
        if changes:
            print(f"{app.name}, the second advice:", *changes, sep="\n", flush=True)
        check(not advised.wrong, f"{len(advised.wrong)} wrong pages under the advised file")
        check(not best.wrong, f"{len(best.wrong)} wrong pages under the best file")
        check(not warnings, f"{len(warnings)} warnings")
        check(advised.hit_ratio >= LEAST_SHARE_OF_BEST * best.hit_ratio,
              f"{advised.hit_ratio:.1%} hits, where the best file gives {best.hit_ratio:.1%}")
        check(abs(predicted - advised.hit_ratio) <= LARGEST_PREDICTION_ERROR, f"{predicted:.1%} were predicted")
        check(not changes, "under the advised file, the advice is that same file")
        self._rows.append([app.name, len(advised.wrong), len(warnings), f"{predicted:.1%}", f"{advised.hit_ratio:.1%}",
                           f"{best.hit_ratio:.1%}", "hand-written" if app.hand_written else "preset",
                           "no" if changes else "yes"])

    def print_table(self) -> None:
        print_table(f"The advised files and their findings are in {INSTALLS.name}/",
                    ["App", "Wrong pages", "Warnings", "Predicted", "Hits", "Best file's hits", "Best file",
                     "Same file again"], self._rows)
