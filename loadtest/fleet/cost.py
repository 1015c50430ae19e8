"""What a fill and an idle node cost Redis, and what follows for large fleets."""

import asyncio
import statistics
from dataclasses import astuple, dataclass

from loadtest.fleet.nodes import NODES, node_config, nodes, total
from loadtest.harness.client import request_many
from loadtest.harness.redis import Deployment, Instance, cluster, one_server
from loadtest.harness.report import Targets, duration, print_table
from loadtest.harness.slow_origin import SlowOrigin

FILLS = 2000
ROUNDS = 5
IDLE_SECONDS = 5
TTL = 30
LINK_BYTES_A_SECOND = 10e9 / 8


@dataclass
class Cost:
    scripts: float
    pings: float
    commands: float  # with those inside scripts
    bytes_in: float
    bytes_out: float
    cpu: float


def spent(server: Instance) -> Cost:
    info = server.info()
    return Cost(server.count("cmdstat_evalsha") + server.count("cmdstat_eval"), server.count("cmdstat_ping"),
                int(info["total_commands_processed"]), int(info["total_net_input_bytes"]),
                int(info["total_net_output_bytes"]), server.server.cpu_seconds())


class Meter:
    """Of all shards together."""

    def __init__(self, redis: Deployment) -> None:
        self._redis = redis
        self._start = self._read()

    def _read(self) -> list[float]:
        return [sum(column) for column in zip(*(astuple(spent(master)) for master in self._redis.masters))]

    def each_of(self, count: float) -> Cost:
        return Cost(*((now - start) / count for start, now in zip(self._start, self._read())))


async def fill(origin: SlowOrigin, redis: Deployment, targets: Targets) -> tuple[Cost, Cost]:
    """For the node that renders and for another: the round with the median CPU."""
    origin.reset_counts()
    rounds: tuple[list[Cost], list[Cost]] = [], []
    found = 0
    for number in range(ROUNDS):
        with nodes(node_config(origin.port, redis.settings), 2) as fleet:
            for node, costs in zip(fleet, rounds):
                meter = Meter(redis)
                await request_many(node.port, f"/fill/{number}/{{}}", FILLS)
                costs.append(meter.each_of(FILLS))
            found += total(fleet, "fleet_found_total")
    targets.check(origin.renders.total() == found == ROUNDS * FILLS,
                  f"{len(redis.masters)} shard(s): {ROUNDS * FILLS} pages took {origin.renders.total()} renders, "
                  f"and {found} came from Redis")
    first, other = (next(cost for cost in costs if cost.cpu == statistics.median_low(each.cpu for each in costs))
                    for costs in rounds)
    return first, other


async def idle(origin: SlowOrigin, extra: dict[str, object]) -> list[str]:
    with one_server() as redis, nodes(node_config(origin.port, {**redis.settings, **extra})):
        await asyncio.sleep(2)
        meter = Meter(redis)
        await asyncio.sleep(IDLE_SECONDS)
        cost = meter.each_of(NODES * IDLE_SECONDS)
    return [f"{cost.scripts:.1f}", f"{cost.pings:.1f}", f"{cost.commands:.0f}", f"{cost.cpu * 1e6:.0f}"]


def worst_case(size: int, shards: int, first: Cost, other: Cost) -> list[object]:
    """Every node takes every fill. Each shard has a core and a link, and pages spread evenly."""
    cpu, out = first.cpu + (size - 1) * other.cpu, first.bytes_out + (size - 1) * other.bytes_out
    by_cpu, by_link = shards / cpu, shards * LINK_BYTES_A_SECOND / out
    return [size, shards, duration(cpu), f"{out / 1e6:.1f}", f"{by_cpu:.0f}", f"{by_link:.0f}",
            f"{min(by_cpu, by_link) * TTL:.0f}"]


async def run(targets: Targets) -> None:
    costs = {}
    async with SlowOrigin(lambda _: 0, padding=32 * 1024).serving() as origin:
        for deployment in (one_server(), cluster()):
            with deployment as redis:
                costs[len(redis.masters)] = await fill(origin, redis, targets)
        resting = [["off", *await idle(origin, {})], ["set", *await idle(origin, {"max_concurrency": 32})]]
    print_table("One fill of a 32 KiB page, in Redis",
                ["Shards", "For", "Script calls", "Commands in all", "Bytes in", "Bytes out", "CPU, microseconds"],
                [[shards, name, *(f"{figure:.0f}" for figure in
                                  (cost.scripts, cost.commands, cost.bytes_in, cost.bytes_out, cost.cpu * 1e6))]
                 for shards, pair in costs.items()
                 for name, cost in zip(("the node that renders", "each other node"), pair)])
    print_table(f"One second of an idle node, of {NODES}",
                ["fleet.max_concurrency", "Script calls", "Pings", "Commands in all", "CPU, microseconds"], resting)
    print_table("Worked out: a page that is busy on every node",
                ["Nodes", "Shards", "CPU for a fill", "MB out", "Fills a second, by CPU", "By 10 Gbit/s",
                 f"Pages at a {TTL} s TTL"],
                [worst_case(size, shards, *pair) for size in (100, 1000) for shards, pair in costs.items()])
