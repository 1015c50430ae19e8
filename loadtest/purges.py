"""A thousand tag purges a second on a million tagged entries, beside hits."""

import argparse
import asyncio
import json
import os
import socket
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from loadtest.hits import load, memory, servers
from loadtest.hits.load import Traffic
from loadtest.hits.origin import LOAD_CPU, SERVER_CPU, noise, serving
from loadtest.harness.client import get, request_bytes
from loadtest.harness.peers import Setup
from loadtest.harness.processes import Server
from loadtest.harness.report import Targets, duration, percentile

RATE = 1000
PURGED = 100_000  # entries that no hit asks for
TAGS = 3  # the entry's own, one that it shares with a tenth of the others, and one that all have


def purge_for(seconds: float, server: Server, numbers: Iterator[int]) -> list[float]:
    """Gives the time that each purge took."""
    times = []
    with socket.create_connection(("127.0.0.1", server.admin_port)) as connection:
        start = time.monotonic()
        for due in (start + step / RATE for step in range(int(seconds * RATE))):
            body = json.dumps({"tag": f"tagged_b-{next(numbers)}"}).encode()
            lines = ["Content-Type: application/json", f"Content-Length: {len(body)}"]
            time.sleep(max(due - time.monotonic(), 0))
            sent = time.monotonic()
            connection.sendall(request_bytes("/purge", lines, "localhost", "POST") + body)
            if b'"purged":1,' not in (answer := connection.recv(4096)):
                raise SystemExit(f"a purge of one entry gave {answer!r}")
            times.append(time.monotonic() - sent)
    if time.monotonic() > start + 1.05 * seconds:
        raise SystemExit("the purges fell behind their rate")
    return times


def hits_beside_purges(server: Server, traffic: Traffic, rounds: int, targets: Targets) -> None:
    numbers = iter(range(PURGED))
    ratios: list[float] = []
    times: list[float] = []
    with ThreadPoolExecutor(1) as beside:
        # The load client spins on this core. Only this thread and its children yield; the purging one is older.
        beside.submit(time.monotonic).result()
        os.nice(19)
        for _ in range(rounds):
            alone, alone_cpu = load.cost(server, traffic, 2)
            purging = beside.submit(purge_for, 2, server, numbers)
            hits, cpu = load.cost(server, traffic, 2)
            times += purging.result()
            ratios.append(hits / cpu / (alone / alone_cpu))
    targets.check(max(times) <= 0.01, f"{len(times)} purges: median {duration(statistics.median(times))}, "
                                      f"p99 {duration(percentile(times, 0.99))}, slowest {duration(max(times))}; "
                                      f"{sum(each > 0.01 for each in times)} took over 10 ms")
    targets.check(statistics.median(ratios) >= 0.9,
                  f"hits keep {statistics.median(ratios):.0%} of their rate ({min(ratios):.0%} to {max(ratios):.0%})")


def purge_a_tenth(server: Server, targets: Targets) -> None:
    with ThreadPoolExecutor(1) as beside:
        start = time.monotonic()
        purge = beside.submit(server.admin, "/purge", {"tag": "digit-9"})
        hits = []
        while not purge.done():
            hits.append(asyncio.run(get(server.port, "/tagged_a/0")).seconds)
        targets.check(purge.result()["purged"] >= (memory.ENTRIES - PURGED) / 10 and max(hits) < 0.05,
                      f"a tag of {purge.result()['purged']} entries took {duration(time.monotonic() - start)}; "
                      f"the slowest of {len(hits)} hits meanwhile took {duration(max(hits))}")


def main(rounds: int) -> Targets:
    targets = Targets()
    os.sched_setaffinity(0, {LOAD_CPU})
    with serving() as origin, servers.herdless(origin.port, Setup(SERVER_CPU, cache_bytes=2 << 30)) as server:
        bodies = noise(memory.BODY, memory.ENTRIES)
        hit = origin.publish("tagged_a", bodies, memory.ENTRIES - PURGED)
        load.run(server, Traffic(replace(hit, keys=1)), "fill")
        before = server.resident_bytes()
        for pages in (hit, origin.publish("tagged_b", bodies, PURGED)):
            load.run(server, Traffic(pages), "fill")
        each = (server.resident_bytes() - before) / memory.ENTRIES
        beyond = each - memory.stored_head_bytes(server.port, hit.prefix + "500000") - memory.BODY
        targets.check(beyond <= memory.ALLOWED + 64 * TAGS,
                      f"{beyond:.0f} bytes for an entry with {TAGS} tags, beyond its head and body")
        with origin.left_alone("herdless"):
            hits_beside_purges(server, Traffic(hit), rounds, targets)
        purge_a_tenth(server, targets)
    return targets


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="loadtest/run purges", description=__doc__)
    parser.add_argument("--rounds", type=int, choices=range(1, 50), metavar="N", default=9, help="of 4 s each (9)")
    main(parser.parse_args().rounds).finish()
