"""Large pages pass through Redis without costing small ones their single render."""

import asyncio
import random
from collections import Counter

from loadtest.fleet.nodes import node_config, nodes, total
from loadtest.harness.client import get
from loadtest.harness.redis import one_server
from loadtest.harness.report import Targets
from loadtest.harness.site import Reply, Request, serving

SECONDS = 10
SMALL_PAGES = 100
LARGE_BYTES = 15_000_000


async def run(targets: Targets) -> None:
    bodies = {"small": b"small", "large": random.Random(1).randbytes(LARGE_BYTES)}
    renders: Counter[str] = Counter()

    async def render(request: Request) -> Reply:
        size = request.target.split("/")[1]
        renders[size] += 1
        await asyncio.sleep(0.05)
        return Reply(body=bodies[size])

    async def visit(port: int, size: str, number: int, delay: float) -> bool:
        await asyncio.sleep(delay)
        answer = await get(port, f"/{size}/{number}")
        return answer.ok and answer.body == bodies[size]

    async with serving(render) as origin_port:
        with one_server() as redis, nodes(node_config(origin_port, redis.settings), 3) as fleet:
            load = asyncio.gather(*(visit(node.port, size, number, number * SECONDS / count)
                                    for size, count in (("small", SMALL_PAGES), ("large", SECONDS))
                                    for number in range(count) for node in fleet))
            fewest = len(fleet)
            while not load.done():
                fewest = min(fewest, await asyncio.to_thread(total, fleet, "fleet_up"))
                await asyncio.sleep(0.05)
            alone = total(fleet, "fleet_fallbacks_total")
    failed = load.result().count(False)
    targets.check(renders == {"small": SMALL_PAGES, "large": SECONDS} and failed == 0,
                  f"{SMALL_PAGES} small pages took {renders['small']} renders, {SECONDS} of 15 MB took "
                  f"{renders['large']}, and {failed} answers were wrong")
    targets.check(fewest == len(fleet) and alone == 0,
                  f"at least {fewest} of {len(fleet)} nodes were up, and {alone} flights went on without Redis")
