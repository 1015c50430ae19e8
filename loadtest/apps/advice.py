"""Measures the advice on an app: the same day is observed, run under the advised file, and run under the best file.

The best file is the app's preset, or a hand-written file where it has none. The advice forces no page unless the
operator accepts that. Where it offers to, the file with that change gets a row too, and is the one that needs the hits.
"""

import difflib
import json
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any
from urllib.parse import urlencode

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
    hit_ratio: float  # of all requests, writes included, as herdless counts and predicts it
    wrong: list[str]  # answers that the app would not have given that visitor, and forms that failed
    advice: dict[str, Any]  # what /advice said at the end
    forced: dict[str, Any] | None  # what it said with its offers of forced routes accepted, if it made any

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
        advice = server.admin("/advice")
        offers = [("accept", finding["id"]) for finding in advice["findings"] if finding["kind"] == "force"]
        return Day(comparison.tally["hits"] / comparison.tally["requests"],
                   [*comparison.foreign, *audience.failed_forms], advice,
                   server.admin(f"/advice?{urlencode(offers)}") if offers else None)


class AdviceTrials:
    def __init__(self, targets: Targets) -> None:
        self._targets = targets
        self._rows: list[list[object]] = []

    def measure(self, served: Served) -> None:
        port = free_port()
        INSTALLS.mkdir(exist_ok=True)
        with served(port) as app:
            trial = Trial(app, self._targets, port)
            spend = partial(spend_a_day, app, port=port, admin_port=trial.admin_port)
            observed = spend(trial.with_flags("--observe"), is_comparing=False)
            best = spend(trial.with_settings(app.hand_written or {"preset": app.preset}))
            offers = {app.name: observed}
            if observed.forced:
                offers[f"{app.name}-forced"] = replace(observed, advice=observed.forced, forced=None)
            for title, offer in offers.items():
                file = INSTALLS / f"advice-{title.lower()}.yaml"
                file.write_text(offer.advice["config"])
                file.with_suffix(".json").write_text(json.dumps(offer.advice["findings"], indent=2))
                self._targets.subject = f"{title}: "
                self._report(replace(app, name=title), offer, spend(trial.with_file(file)), best)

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
        if not observed.forced:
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
