"""A cold start on 5,000 pages beside nginx and Varnish, a soft purge under load, and a warm restart."""

import argparse
import asyncio
import itertools
import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from loadtest.harness import peers
from loadtest.harness.client import Answer, get, open_loop, request_many
from loadtest.harness.processes import Server, herdless, raise_descriptor_limit, scratch_folder, wait_until
from loadtest.harness.report import Targets, duration, percentile, print_table
from loadtest.harness.slow_origin import SlowOrigin

PAGES = 5000
WORKERS = 8
RATE = 400
PATIENCE = 10
ENTRIES = 100_000
POPULARITY = list(itertools.accumulate(1 / rank for rank in range(1, PAGES + 1)))
Start = Callable[[int], AbstractContextManager[Server]]


def zipf_page(chance: random.Random) -> str:
    return f"/{chance.choices(range(PAGES), cum_weights=POPULARITY)[0]}"


def cost_of(target: str) -> float:
    """Most pages take 50 ms and one in five takes 400 ms, with nothing in the URL to say which."""
    return 0.4 if random.Random(target).random() < 0.2 else 0.05


def with_limit(limit: int | str) -> Start:
    return lambda port: herdless({"origin": {"url": f"http://127.0.0.1:{port}", "max_concurrency": limit},
                                  "defaults": {"ttl": "1h", "wait_timeout": PATIENCE}})


PROXIES: dict[str, Start] = {
    "no limit": with_limit(1_000_000),
    "herdless, 8": with_limit(8),
    "herdless, 10": with_limit(10),
    "herdless, 16": with_limit(16),
    "herdless, auto": with_limit("auto"),
    "nginx, 8": lambda port: peers.nginx(port, upstream="max_conns=8 max_fails=0", location=(
        f"proxy_cache_lock_timeout {PATIENCE}s; proxy_cache_lock_age {PATIENCE}s; proxy_ignore_client_abort on;")),
    "Varnish, 8": lambda port: peers.varnish(port, backend=".max_connections = 8;"),
}


@dataclass
class ColdStart:
    peak: int
    goodput: float
    answered: float
    recovered: float | None


def time_to_99_percent(answers: list[Answer], start: float, seconds: int) -> float | None:
    """The start of the first 5 s from which every 5 s has 99% of its requests answered."""
    recovered = None
    for window in range(seconds - 5, -1, -1):
        own = [answer.ok for answer in answers if window <= answer.started - start < window + 5]
        if sum(own) < 0.99 * len(own):
            break
        recovered = window
    return recovered


async def cold_start(start_proxy: Start, seconds: int) -> ColdStart:
    async with SlowOrigin(cost_of, WORKERS, PATIENCE, thrashing=0.02).serving() as origin:
        with start_proxy(origin.port) as proxy:
            start = time.monotonic()
            answers = await open_loop([proxy.port], RATE, seconds, zipf_page, PATIENCE)
    # In the first 15 s more new pages are asked for than the origin can render, so it should never idle.
    useful = {target for at, target in origin.finished if at - start < 15}
    return ColdStart(origin.peak, sum(map(cost_of, useful)) / 15 / WORKERS,
                     sum(answer.ok for answer in answers) / len(answers), time_to_99_percent(answers, start, seconds))


async def cold_starts(seconds: int, targets: Targets) -> None:
    runs = {name: await cold_start(start, seconds) for name, start in PROXIES.items()}
    print_table(f"A cold start: {PAGES} pages, {RATE} requests/s for {seconds} s",
                ["Proxy and limit", "Most at the origin", "Useful work", "Answered", "Time to 99% answered"],
                ([name, run.peak, f"{run.goodput:.0%}", f"{run.answered:.1%}",
                  "never" if run.recovered is None else f"{run.recovered} s"] for name, run in runs.items()))
    fixed = {limit: runs[f"herdless, {limit}"] for limit in (8, 10, 16)}
    best = max(run.goodput for run in fixed.values())
    targets.check(all(run.peak <= limit for limit, run in fixed.items()), "the limit is never exceeded")
    targets.check(fixed[8].goodput >= 0.9, f"useful work at a limit of 8: {fixed[8].goodput:.0%} of capacity")
    share = runs["herdless, auto"].goodput / best
    targets.check(share >= 0.8, f"auto: {share:.0%} of the best fixed limit's goodput")


async def soft_purge(targets: Targets) -> None:
    async with SlowOrigin(lambda _: 0, 4).serving() as origin:
        with with_limit(4)(origin.port) as proxy:
            await request_many(proxy.port, "/{}", 1000)
            origin.cost = lambda _: 0.03
            origin.reset_counts()
            asyncio.get_running_loop().call_later(1, proxy.admin, "/purge", {"all": True, "soft": True})
            answers = await open_loop([proxy.port], 1000, 12, lambda chance: f"/{chance.randrange(1000)}")
    waited = sum(answer.waited or not answer.ok for answer in answers)
    targets.check(waited == 0 and origin.peak <= 4,
                  f"a soft purge of 1000 pages: {waited} of {len(answers)} requests waited; "
                  f"{origin.renders.total()} renders, at most {origin.peak} at once")


async def hits_during_purge(proxy: Server, targets: Targets) -> None:
    purge = asyncio.create_task(asyncio.to_thread(proxy.admin, "/purge", {"prefix": "http://site.test/page/"}))
    start = time.monotonic()
    hits = []
    while not purge.done():
        hits.append(await get(proxy.port, "/kept"))
    seconds = [hit.seconds for hit in hits]
    targets.check(purge.result()["purged"] == ENTRIES and not any(hit.waited for hit in hits) and max(seconds) < 0.05,
                  f"purging {ENTRIES} entries took {duration(time.monotonic() - start)}; {len(hits)} hits meanwhile, "
                  f"median {duration(percentile(seconds, 0.5))}, slowest {duration(max(seconds))}")


async def warm_restart(targets: Targets) -> None:
    with scratch_folder() as folder, peers.nginx_with("", f"return 200 {'x' * 2000};") as origin:
        config = {"origin": f"http://127.0.0.1:{origin.port}", "defaults": {"ttl": "1h"},
                  "cache": {"snapshot": str(folder / "cache.db"), "max_memory": "1GiB"}}
        with herdless(config) as proxy:
            await request_many(proxy.port, "/page/{}", ENTRIES)
        start = time.monotonic()
        with herdless(config) as proxy:
            wait_until(lambda: b"entries restored" in proxy.output.read_bytes(), "the snapshot to be read")
            seconds, entries = time.monotonic() - start, proxy.admin("/stats")["entries"]
            await request_many(proxy.port, "/page/{}", ENTRIES)
            renders = proxy.admin("/stats")["origin_requests"]
            targets.check(entries == ENTRIES and seconds < 5 and renders == 0,
                          f"a restart: {entries} entries of 2 KB back in {duration(seconds)}, then {renders} renders")
            await get(proxy.port, "/kept")
            await hits_during_purge(proxy, targets)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="loadtest/run shield", description=__doc__)
    parser.add_argument("--seconds", type=int, default=60, help="of each cold start (60)")
    options = parser.parse_args()
    raise_descriptor_limit()
    results = Targets()
    asyncio.run(cold_starts(max(options.seconds, 15), results))
    asyncio.run(soft_purge(results))
    asyncio.run(warm_restart(results))
    results.finish()
