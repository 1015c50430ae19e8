"""One Redis: renders, a dead holder, the speed of a purge and of a hit, and outages."""

import asyncio
import os
import signal
import statistics
import time
from typing import Any

from loadtest.fleet.nodes import NODES, node_config, nodes
from loadtest.harness.client import get, herd, open_loop
from loadtest.harness.processes import Server, free_port, herdless, redis, wait_until
from loadtest.harness.report import Targets, duration, print_table
from loadtest.harness.slow_origin import SlowOrigin
from loadtest.harness.wrk import hits_per_cpu_second

LEASE = 3


def config(origin: SlowOrigin, redis_port: int, ttl: int = 3600) -> dict[str, Any]:
    return node_config(origin.port, {"url": f"redis://127.0.0.1:{redis_port}"} if redis_port else None, ttl)


async def renders(origin: SlowOrigin, redis_port: int, targets: Targets) -> None:
    origin.cost = lambda _: 0.5
    rows = []
    for name, port in (("independent", 0), ("a fleet", redis_port)):
        origin.reset_counts()
        with nodes(config(origin, port, ttl=4)) as fleet:
            await asyncio.gather(*(herd(node.port, 1000 // NODES, "/cold") for node in fleet))
            await asyncio.gather(*(get(node.port) for node in fleet))
            origin.renders["/"] = 0
            answers = await open_loop([node.port for node in fleet], 400, 15)
            each = statistics.mean(node.admin("/stats")["origin_requests"] - 2 for node in fleet)
            rows.append([name, origin.renders["/cold"], origin.renders["/"], sum(not answer.ok for answer in answers)])
            if not port:
                expiries = each
    print_table(f"{NODES} nodes; a busy page expires {expiries:.0f} times on each independent one",
                ["Nodes", "Renders, 1,000 clients on a cold key", "Renders of the busy page", "Failed"], rows)
    targets.check(rows[1][1] == 1 and origin.renders["/"] <= expiries + 1, "1 render cold, and 1 for each expiry")


async def holder_killed(origin: SlowOrigin, redis_port: int, targets: Targets) -> None:
    origin.cost = lambda _: 4  # longer than the lease, which the new holder must renew
    with nodes(config(origin, redis_port)) as (holder, *others):
        doomed = asyncio.create_task(get(holder.port, "/killed"))
        await asyncio.sleep(0.2)
        waiting = asyncio.gather(*(herd(node.port, 100, "/killed") for node in others))
        await asyncio.sleep(1)
        holder.process.kill()
        killed = time.monotonic()
        while origin.renders["/killed"] < 2 and time.monotonic() < killed + 30:
            await asyncio.sleep(0.005)
        seconds = time.monotonic() - killed
        answered = sum(answer.ok for answers in await waiting for answer in answers)
        await doomed
    targets.check(origin.renders["/killed"] == 2 and seconds <= LEASE and answered == 700,
                  f"the holder is killed: {origin.renders['/killed'] - 1} takeover after {duration(seconds)}, "
                  f"{answered} of 700 answered")


async def purge_speed(origin: SlowOrigin, redis_port: int, targets: Targets) -> None:
    origin.cost = lambda _: 0
    times = []
    with nodes(config(origin, redis_port)) as fleet:
        for purger in fleet * 3:
            old = [(await get(node.port, "/purged")).body for node in fleet]
            start = time.monotonic()
            purger.admin("/purge", {"prefix": "http://site.test/purged"})
            for node in fleet:
                while (await get(node.port, "/purged")).body in old and time.monotonic() < start + 5:
                    pass
            times.append(time.monotonic() - start)
    targets.check(max(times) <= 0.1, f"a purge is seen on all {NODES} nodes after {duration(statistics.median(times))}"
                                     f" (slowest of {len(times)}: {duration(max(times))})")


async def hit_speed(origin: SlowOrigin, redis_port: int, targets: Targets) -> None:
    cpus = sorted(os.sched_getaffinity(0))
    with herdless(config(origin, 0), cpus[0]) as off, herdless(config(origin, redis_port), cpus[0]) as on:
        await asyncio.gather(get(off.port), get(on.port))
        ratios = [hits_per_cpu_second(on, "/", 1, cpus[-1]) / hits_per_cpu_second(off, "/", 1, cpus[-1])
                  for _ in range(9)]
    targets.check(statistics.median(ratios) >= 0.95, f"local hits, fleet on to off: {statistics.median(ratios):.2f}x")


async def outages(origin: SlowOrigin, server: Server, targets: Targets) -> None:
    origin.cost = lambda _: 0.02
    origin.reset_counts()
    start = time.monotonic()
    with nodes(config(origin, server.port)) as fleet:
        # New pages keep coming, so that there are misses in every phase.
        load = asyncio.create_task(open_loop([node.port for node in fleet], 400, 14,
                                             lambda chance: f"/{int((time.monotonic() - start) * 5)}"))
        for number in (signal.SIGSTOP, signal.SIGCONT, signal.SIGKILL):
            await asyncio.sleep(2.5)
            server.process.send_signal(number)
        await asyncio.sleep(2.5)
        with redis(server.port):
            answers = await load
            wait_until(lambda: all(node.admin("/stats")["fleet_up"] for node in fleet), "every node to rejoin")
        stats = [node.admin("/stats") for node in fleet]
    failed = sum(not answer.ok for answer in answers)
    once = all(own["origin_requests"] + own["fleet_found_total"] == own["entries"] for own in stats)
    targets.check(failed == 0 and once,
                  f"Redis frozen, killed and restarted: {failed} of {len(answers)} failed, the slowest took "
                  f"{duration(max(answer.seconds for answer in answers))}, and no node rendered a key twice")


async def run(targets: Targets) -> None:
    async with SlowOrigin(lambda _: 0).serving() as origin:
        with redis(free_port()) as server:
            for scenario in (renders, holder_killed, purge_speed, hit_speed):
                await scenario(origin, server.port, targets)
            await outages(origin, server, targets)
