"""Nodes under visits and purges, while a master is killed or slots are moved."""

import asyncio
import time
from collections import Counter
from collections.abc import Callable

from loadtest.fleet.nodes import node_config, nodes
from loadtest.fleet.traffic import Traffic
from loadtest.harness.processes import wait_until
from loadtest.harness.redis import Deployment, Instance, cluster, sentinel, slots_of
from loadtest.harness.report import Targets, duration
from loadtest.harness.site import serving

RECOVERY_SECONDS = 5
WATCHED_SECONDS = 8


async def under_load(redis: Deployment, disturb: Callable[[], None], targets: Targets) -> None:
    """`disturb` returns when Redis has its new shape, and recovery is timed from then."""
    traffic, stop = Traffic(), asyncio.Event()
    async with serving(traffic.render) as origin_port:
        with nodes(node_config(origin_port, redis.settings)) as traffic.fleet:
            await traffic.warm()
            load = asyncio.create_task(traffic.run_until(stop))
            await asyncio.sleep(2)
            began = time.monotonic()
            await asyncio.to_thread(disturb)
            ended = time.monotonic()
            await asyncio.sleep(WATCHED_SECONDS)
            stop.set()
            await load
            local, shared = await traffic.lost_copies()
            old = await traffic.old_copies()

    targets.check(traffic.failed == 0, f"{traffic.failed} of {traffic.requests} requests failed, and the slowest took "
                                       f"{duration(traffic.slowest)}")
    statuses = Counter(status for _, status in traffic.purges)
    recovered = {status for sent, status in traffic.purges if sent > ended + RECOVERY_SECONDS} == {200}
    targets.check(recovered and set(statuses) <= {200, 202},
                  f"of {statuses.total()} purges {statuses[200]} got 200 and {statuses[202]} got 202; "
                  f"{'all' if recovered else 'not all'} got 200 after {RECOVERY_SECONDS} s")
    served = traffic.purged_but_served
    targets.check(not served and old == 0, "; ".join(
        [f"{len(served)} purged pages served after a 200, and {old} old at the end", *served[:3]]))
    targets.check(local == shared == 0, f"{local} local copies and {shared} shared ones were lost")
    repeated = [asked - ended for asked, renders in traffic.new_pages() if renders > 1]
    last = f", the last at {max(repeated):+.2f} s from its end" if repeated else ""
    targets.check(all(seconds <= RECOVERY_SECONDS for seconds in repeated),
                  f"the change took {duration(ended - began)}; {len(repeated)} of {len(traffic.new_pages())} new pages "
                  f"had more than one render{last}")


def fail_over(redis: Deployment, shard: int) -> None:
    """The replica is cut off a second before its master dies, so that acknowledged writes are lost."""
    master, replica = redis.masters[shard], redis.replicas[shard]
    replica.pipeline([("CONFIG", "SET", "masterauth", "outdated"), ("CLIENT", "KILL", "TYPE", "master")])
    time.sleep(1)
    if int(master.info()["master_repl_offset"]) <= int(replica.info()["slave_repl_offset"]):
        raise SystemExit("the replica has missed no writes")
    master.server.process.kill()
    wait_until(replica.is_master, "the replica to take over", 30)


def shard_of_purges(redis: Deployment) -> int:
    slot = redis.masters[0].call("CLUSTER", "KEYSLOT", "{purges}")
    return next(shard for shard in range(len(redis.masters)) if slot in slots_of(shard))


def move(slots: range, source: Instance, target: Instance) -> None:
    """Key by key and with pauses, so that commands meet slots that are half moved."""
    source_id, target_id = source.call("CLUSTER", "MYID"), target.call("CLUSTER", "MYID")
    target.pipeline([("CLUSTER", "SETSLOT", slot, "IMPORTING", source_id) for slot in slots])
    source.pipeline([("CLUSTER", "SETSLOT", slot, "MIGRATING", target_id) for slot in slots])
    listing = [("CLUSTER", "GETKEYSINSLOT", slot, 100) for slot in slots]
    while keys := [key for found in source.pipeline(listing) for key in found]:
        for key in keys:
            source.call("MIGRATE", "127.0.0.1", target.port, "", 0, 5000, "AUTH", target.password, "KEYS", key)
            time.sleep(0.005)
    time.sleep(0.25)
    for instance in (target, source):
        instance.pipeline([("CLUSTER", "SETSLOT", slot, "NODE", target_id) for slot in slots])


async def sentinel_master(targets: Targets) -> None:
    with sentinel(tls=True) as redis:
        await under_load(redis, lambda: fail_over(redis, 0), targets)


async def purge_shard(targets: Targets) -> None:
    with cluster(tls=True, replicated=True) as redis:
        await under_load(redis, lambda: fail_over(redis, shard_of_purges(redis)), targets)


async def other_shard(targets: Targets) -> None:
    with cluster(replicated=True) as redis:
        await under_load(redis, lambda: fail_over(redis, shard_of_purges(redis) - 1), targets)


async def moving_slots(targets: Targets) -> None:
    """Every slot of the shard with the purges goes to another."""
    with cluster() as redis:
        shard = shard_of_purges(redis)
        slots, source = slots_of(shard), redis.masters[shard]

        def move_all() -> None:
            for first in range(0, len(slots), 500):
                move(slots[first:first + 500], source, redis.masters[shard - 1])

        await under_load(redis, move_all, targets)
        asked, moved = source.count("errorstat_ASK"), source.count("errorstat_MOVED")
        targets.check(asked > 0 and moved > 0, f"{len(slots)} slots moved: the nodes met {asked} ASK and {moved} MOVED")
