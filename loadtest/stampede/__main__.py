"""Five strategies against a page that takes 3 s, on an origin that slows down under load."""

import argparse
import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from loadtest.harness.client import get, herd, open_loop
from loadtest.harness.processes import ROOT, herdless, raise_descriptor_limit
from loadtest.harness.report import Targets, duration, percentile, print_table
from loadtest.harness.slow_origin import SlowOrigin
from loadtest.stampede.chart import Run, draw

RENDER_SECONDS = 3
TTL = 20
CLIENTS = 1000
BUSY_RATE = 10
COLLAPSE_RATE = 60
NO_REMEDY = {"ttl": TTL, "on_busy": "fetch", "beta": 0, "jitter": 0, "stale_if_error": 0}
STRATEGIES: dict[str, dict[str, Any]] = {
    "plain TTL": NO_REMEDY,
    "single flight": {**NO_REMEDY, "on_busy": "wait"},
    "stale-while-revalidate": {**NO_REMEDY, "on_busy": "wait", "stale_while_revalidate": 60},
    "XFetch": {**NO_REMEDY, "on_busy": "wait", "beta": 1},
    "beta: auto": {**NO_REMEDY, "on_busy": "wait", "beta": "auto"},
    "all together": {"ttl": TTL, "stale_while_revalidate": 60},
}


@asynccontextmanager
async def site(route: dict[str, Any]) -> AsyncIterator[tuple[SlowOrigin, int]]:
    async with SlowOrigin(lambda _: RENDER_SECONDS).serving() as origin:
        with herdless({"origin": {"url": origin.url, "max_concurrency": 1_000_000}, "defaults": route}) as proxy:
            yield origin, proxy.port


async def steady(route: dict[str, Any], rate: float, seconds: float) -> Run:
    async with site(route) as (origin, port):
        await get(port)
        origin.reset_counts()
        start = time.monotonic()
        answers = await open_loop([port], rate, seconds)
        return Run(start, answers, origin.history, origin.renders.total(), origin.peak)


async def burst(route: dict[str, Any], expired: bool) -> Run:
    async with site({**route, "ttl": 5}) as (origin, port):
        if expired:
            await get(port)
            await asyncio.sleep(5.1)
            origin.reset_counts()
        start = time.monotonic()
        answers = await herd(port, CLIENTS)
        await asyncio.sleep(1)  # a stale copy is served before its refresh reaches the origin
        return Run(start, answers, origin.history, origin.renders.total(), origin.peak)


async def compare(rate: float, seconds: float) -> dict[str, Run]:
    """Each strategy has its own origin and proxy, and they are mostly idle, so they run side by side."""
    runs = await asyncio.gather(*(steady(route, rate, seconds) for route in STRATEGIES.values()))
    return dict(zip(STRATEGIES, runs))


def show(title: str, runs: dict[str, Run]) -> None:
    header = ["Strategy", "Requests", "Renders", "Most at once", "Waited", "Stale", "Failed", "p50", "p99"]
    print_table(title, header, (
        [name, len(run.answers), run.renders, run.peak, run.waited, run.stale, run.failed,
         *(duration(percentile((answer.seconds for answer in run.answers), share)) for share in (0.5, 0.99))]
        for name, run in runs.items()))


async def main(expiries: int, picture: Path) -> Targets:
    targets = Targets()
    for state in ("cold", "expired"):
        runs = {name: await burst(route, state == "expired") for name, route in STRATEGIES.items()}
        show(f"{CLIENTS} clients at once, {state} key", runs)
        protected = [run for name, run in runs.items() if name != "plain TTL"]
        targets.check(all(run.renders == 1 and not run.failed for run in protected),
                      f"{CLIENTS} clients, 1 render, {state}")

    seconds = expiries * TTL + 5
    busy, collapse = await asyncio.gather(compare(BUSY_RATE, seconds), compare(COLLAPSE_RATE, min(seconds, 80)))
    show(f"{BUSY_RATE} requests/s for {seconds} s, TTL {TTL} s", busy)
    show(f"{COLLAPSE_RATE} requests/s for {min(seconds, 80)} s, TTL {TTL} s", collapse)
    xfetch = busy["XFetch"]
    targets.check(xfetch.renders >= expiries and not (xfetch.waited or xfetch.stale or xfetch.failed),
                  f"XFetch, stale serving off: {xfetch.renders} refreshes, {xfetch.waited} waited, "
                  f"{xfetch.stale} stale")
    draw({f"{BUSY_RATE} requests/s": busy, f"{COLLAPSE_RATE} requests/s": collapse}, min(seconds, 80), picture)
    print(f"\nThe chart is in {picture}")
    return targets


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="loadtest/run stampede", description=__doc__)
    parser.add_argument("--expiries", type=int, default=10, choices=range(1, 101), metavar="N",
                        help=f"how many TTLs of {TTL} s the busy page runs for (10)")
    parser.add_argument("--picture", type=Path, default=ROOT / "build" / "stampede.png")
    options = parser.parse_args()
    raise_descriptor_limit()
    asyncio.run(main(options.expiries, options.picture)).finish()
