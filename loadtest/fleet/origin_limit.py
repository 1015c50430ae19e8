"""Cold nodes keep to one limit for the origin, and use it."""

import asyncio
import time
from itertools import pairwise

from loadtest.fleet.nodes import NODES, node_config, nodes
from loadtest.harness.client import get
from loadtest.harness.redis import one_server
from loadtest.harness.report import Targets, duration
from loadtest.harness.slow_origin import SlowOrigin

PAGES = 5000
LIMIT = 8
CLIENTS = 128
RENDER_SECONDS = 0.03


async def visit_all(ports: list[int]) -> int:
    """Asks once for each page, and gives the number that failed. A client goes round the nodes."""
    numbers = iter(range(PAGES))

    async def client() -> int:
        return sum([not (await get(ports[number % len(ports)], f"/{number}")).ok for number in numbers])

    return sum(await asyncio.gather(*(client() for _ in range(CLIENTS))))


async def run(targets: Targets) -> None:
    for name, visited in (("all nodes", NODES), ("one node", 1)):
        async with SlowOrigin(lambda _: RENDER_SECONDS, workers=CLIENTS).serving() as origin:
            with (one_server() as redis,
                  nodes(node_config(origin.port, {**redis.settings, "max_concurrency": LIMIT})) as fleet):
                start = time.monotonic()
                failed = await visit_all([node.port for node in fleet[:visited]])
                seconds = time.monotonic() - start
        work = sum((end - begin) * running for (begin, running), (end, _) in pairwise(origin.history))
        busy = work / (LIMIT * seconds)
        targets.check(origin.peak <= LIMIT and busy >= 0.85 and failed == 0 and origin.renders.total() == PAGES,
                      f"traffic to {name}: at most {origin.peak} at the origin, {busy:.1%} busy, "
                      f"{origin.renders.total()} renders in {duration(seconds)}, {failed} failed")
