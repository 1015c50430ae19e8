"""Eight nodes and a real Redis: renders, failures, the speed of a purge, and what a fill costs Redis."""

import argparse
import asyncio
import os
import signal
import statistics
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from loadtest.harness.client import get, herd, open_loop, request_many
from loadtest.harness.processes import Server, free_port, herdless, raise_descriptor_limit, redis, wait_until
from loadtest.harness.report import Targets, duration, print_table
from loadtest.harness.slow_origin import SlowOrigin
from loadtest.harness.wrk import hits_per_cpu_second

NODES = 8
LEASE = 3
FILLS = 2000


def node_config(origin: SlowOrigin, redis_port: int, ttl: int = 3600) -> dict[str, Any]:
    fleet = {"fleet": {"url": f"redis://127.0.0.1:{redis_port}"}} if redis_port else {}
    return {"origin": origin.url, "workers": 1, "defaults": {"ttl": ttl, "jitter": 0}, **fleet}


@contextmanager
def nodes(config: dict[str, Any]) -> Iterator[list[Server]]:
    with ExitStack() as stack:
        yield [stack.enter_context(herdless(config)) for _ in range(NODES)]


async def renders(origin: SlowOrigin, redis_port: int, targets: Targets) -> None:
    origin.cost = lambda _: 0.5
    rows = []
    for name, port in (("independent", 0), ("a fleet", redis_port)):
        origin.reset_counts()
        with nodes(node_config(origin, port, ttl=4)) as fleet:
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
    with nodes(node_config(origin, redis_port)) as (holder, *others):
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
    with nodes(node_config(origin, redis_port)) as fleet:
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
    with herdless(node_config(origin, 0), cpus[0]) as off, herdless(node_config(origin, redis_port), cpus[0]) as on:
        await asyncio.gather(get(off.port), get(on.port))
        ratios = [hits_per_cpu_second(on, "/", 1, cpus[-1]) / hits_per_cpu_second(off, "/", 1, cpus[-1])
                  for _ in range(9)]
    targets.check(statistics.median(ratios) >= 0.95, f"local hits, fleet on to off: {statistics.median(ratios):.2f}x")


def redis_counts(server: Server) -> list[float]:
    """Script calls, commands with those inside scripts, bytes in, bytes out, and microseconds of CPU."""
    text = subprocess.run(["redis-cli", "-p", str(server.port), "INFO", "everything"],
                          check=True, capture_output=True, text=True).stdout
    info = dict(line.split(":", 1) for line in text.splitlines() if ":" in line)
    return [float(info["cmdstat_evalsha"].split(",")[0].removeprefix("calls=")),
            *(float(info[f"total_{name}"]) for name in ("commands_processed", "net_input_bytes", "net_output_bytes")),
            (float(info["used_cpu_sys"]) + float(info["used_cpu_user"])) * 1e6]


async def cost_of_a_fill(origin: SlowOrigin, server: Server) -> None:
    origin.cost, origin.padding = lambda _: 0, 32 * 1024
    rows = []
    with herdless(node_config(origin, server.port)) as first, herdless(node_config(origin, server.port)) as second:
        for name, node in (("the node that renders", first), ("each other node", second)):
            before = redis_counts(server)
            await request_many(node.port, "/fill/{}", FILLS)
            counts = zip(before, redis_counts(server))
            rows.append([name, *(f"{(after - start) / FILLS:.0f}" for start, after in counts)])
    origin.padding = 0
    print_table("One fill of a 32 KiB page, in Redis",
                ["For", "Script calls", "Commands in all", "Bytes in", "Bytes out", "CPU, microseconds"], rows)


async def outages(origin: SlowOrigin, server: Server, targets: Targets) -> None:
    origin.cost = lambda _: 0.02
    origin.reset_counts()
    start = time.monotonic()
    with nodes(node_config(origin, server.port)) as fleet:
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


async def main(targets: Targets) -> None:
    async with SlowOrigin(lambda _: 0).serving() as origin:
        with redis(free_port()) as server:
            for scenario in (renders, holder_killed, purge_speed, hit_speed):
                await scenario(origin, server.port, targets)
            await cost_of_a_fill(origin, server)
            await outages(origin, server, targets)


if __name__ == "__main__":
    argparse.ArgumentParser(prog="loadtest/run fleet", description=__doc__).parse_args()
    raise_descriptor_limit()
    results = Targets()
    asyncio.run(main(results))
    results.finish()
