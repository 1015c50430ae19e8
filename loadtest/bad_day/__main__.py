"""Visitors browse a slow site while crawlers, writes, purges, downloads, errors and a bot hit it too."""

import argparse
import asyncio
from pathlib import Path

from loadtest.bad_day import chart
from loadtest.bad_day.day import Day, live_through
from loadtest.bad_day.proxies import PROXIES
from loadtest.bad_day.troubles import NAMES
from loadtest.harness.processes import ROOT, raise_descriptor_limit
from loadtest.harness.report import Targets, duration, percentile, print_table

DAYS: dict[str, tuple[str, list[str]]] = {
    "quiet": ("A quiet day", []), **{kind: (name, [kind]) for kind, name in NAMES.items()},
    "all": ("All together", list(NAMES))}


def check(name: str, day: Day, targets: Targets) -> None:
    targets.check(day.quick_share >= 0.99, f"{name}: {day.quick_share:.1%} of {len(day.visits)} visitors in time")
    targets.check(day.most_renders_of_a_page <= 2 and day.popular_pages_lost == 0 and day.failed_purges == 0,
                  f"{name}: at most {day.most_renders_of_a_page} renders of a page at once, "
                  f"{day.popular_pages_lost} popular pages lost, and {day.failed_purges} purges failed")
    if day.crawlers_got:
        targets.check(day.origin_busy >= 0.85, f"{name}: the origin is {day.origin_busy:.0%} busy, and the crawlers "
                                               f"got {dict(day.crawlers_got)} by status")


def main() -> None:
    parser = argparse.ArgumentParser(prog="loadtest/run bad-day", description=__doc__)
    parser.add_argument("--seconds", type=int, default=10, help="of each day; all together takes thrice that (10)")
    parser.add_argument("--only", nargs="+", choices=DAYS, default=list(DAYS))
    parser.add_argument("--proxies", nargs="+", choices=PROXIES, default=list(PROXIES))
    parser.add_argument("--chart", type=Path, default=ROOT / "build" / "bad-day.png")
    options = parser.parse_args()
    raise_descriptor_limit()

    days = {DAYS[key][0]: {proxy: asyncio.run(live_through(proxy, DAYS[key][1],
                                                           options.seconds * (3 if key == "all" else 1)))
                           for proxy in options.proxies} for key in options.only}
    print_table("A bad day", ["Day", "Proxy", "Within 0.5 s", "p99", "Failed", "Most renders of a page",
                              "Popular pages lost", "Failed purges", "Origin busy"],
                ([name, proxy, f"{day.quick_share:.1%}", duration(percentile((v.seconds for v in day.visits), 0.99)),
                  sum(not visit.ok for visit in day.visits), day.most_renders_of_a_page, day.popular_pages_lost,
                  day.failed_purges, f"{day.origin_busy:.0%}"]
                 for name, by_proxy in days.items() for proxy, day in by_proxy.items()))
    chart.draw(days, options.chart)
    print(f"\nThe chart is in {options.chart}")
    targets = Targets()
    for name, by_proxy in days.items():
        if "herdless" in by_proxy:
            check(name, by_proxy["herdless"], targets)
    targets.finish()


if __name__ == "__main__":
    main()
