"""A fleet is upgraded node by node from the last release, while purges and writes go on."""

import argparse
import asyncio
import random
import subprocess
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from loadtest.harness.client import get
from loadtest.harness.processes import BINARY, ROOT, Server, free_port, herdless, redis, scratch_folder
from loadtest.harness.report import Targets
from loadtest.harness.site import Reply, Request, serving

RELEASE = "de3cd1f"
NODES = 3
STABLE = [f"/stable/{number}" for number in range(300)]
EDITED = [f"/edited/{number}" for number in range(60)]
BALANCER = ["X-Forwarded-Port: 80"]


def released_binary() -> Path:
    folder = ROOT / f"build-{RELEASE}"
    if not (folder / "build" / "herdless").exists():
        folder.mkdir(exist_ok=True)
        source = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, check=True, capture_output=True).stdout
        subprocess.run(["tar", "-x"], input=source, cwd=folder, check=True)
        subprocess.run([folder / "scripts" / "build"], check=True)
    return folder / "build" / "herdless"


class Upgrade:
    def __init__(self, folder: Path, redis_port: int) -> None:
        self.origin_port = 0
        self.renders: Counter[str] = Counter()
        self.counts: Counter[str] = Counter()
        self._folder, self._redis_port = folder, redis_port
        self._versions: Counter[str] = Counter()
        self._nodes: dict[int, tuple[Server, ExitStack]] = {}
        self._chance = random.Random(1)

    async def answer(self, request: Request) -> Reply:
        self.renders[request.target] += 1
        return Reply(lines=[f"Surrogate-Key: {request.target}"], body=str(self._versions[request.target]).encode())

    def start(self, number: int, binary: Path) -> None:
        stack = ExitStack()
        self._nodes[number] = stack.enter_context(herdless(
            {"origin": f"http://127.0.0.1:{self.origin_port}", "workers": 1, "defaults": {"ttl": "1h"},
             "trusted_proxies": ["127.0.0.1"], "cache": {"snapshot": str(self._folder / f"{number}.db")},
             "fleet": {"url": f"redis://127.0.0.1:{self._redis_port}", "timeout": "1s"}}, binary=binary)), stack

    def stop(self, number: int) -> None:
        self._nodes.pop(number)[1].close()

    def stop_all(self) -> None:
        for number in list(self._nodes):
            self.stop(number)

    async def edit(self, writes: int = 200) -> None:
        """Each edit is followed by a purge of some kind, on any node."""
        ports = [node.port for node, _ in self._nodes.values()]
        for path in self._chance.sample(EDITED, 30):
            self._versions[path] += 1
            node = self._chance.choice(list(self._nodes.values()))[0]
            kind = self._chance.choice(["url", "prefix", "tag", "write"])
            if kind == "write":
                await get(node.port, path, BALANCER, method="POST")
            else:
                node.admin("/purge", {kind: path if kind == "tag" else f"http://site.test{path}"})
            self.counts["purges"] += 1
        for _ in range(writes):
            await get(self._chance.choice(ports), "/graphql", BALANCER, method="POST")

    async def read_everything(self) -> None:
        await asyncio.sleep(0.1)  # the time that a purge has to reach every node
        for node, _ in self._nodes.values():
            for path in STABLE + EDITED:
                answer = await get(node.port, path, BALANCER)
                self.counts["requests"] += 1
                self.counts["old or failed"] += not answer.ok or int(answer.body) != self._versions[path]
                self.counts["stale"] += answer.outcome == "STALE"


async def upgrade_each(fleet: Upgrade, released: Path) -> None:
    for number in range(NODES):
        fleet.start(number, released)
    await fleet.read_everything()
    for number in range(NODES):
        fleet.stop(number)
        # More than the released log holds, once a node that merges them is there.
        await fleet.edit(10_100 if number == 1 else 200)
        fleet.start(number, BINARY)
        await fleet.read_everything()
        await fleet.edit()
        await fleet.read_everything()
    fleet.start(NODES, BINARY)
    await fleet.read_everything()


async def main(released: Path) -> Targets:
    with scratch_folder() as folder, redis(free_port()) as server:
        fleet = Upgrade(folder, server.port)
        async with serving(fleet.answer) as fleet.origin_port:
            try:
                await upgrade_each(fleet, released)
            finally:
                fleet.stop_all()
    targets = Targets()
    counts = fleet.counts
    targets.check(counts["old or failed"] == 0, f"{counts['purges']} purges: {counts['old or failed']} of "
                                                f"{counts['requests']} requests got an old page or none")
    again = sum(fleet.renders[path] - 1 for path in STABLE)
    targets.check(again == 0 and counts["stale"] == 0,
                  f"{len(STABLE)} pages that no purge matched: {again} rendered again, {counts['stale']} served stale")
    return targets


if __name__ == "__main__":
    argparse.ArgumentParser(prog="loadtest/run upgrade", description=__doc__).parse_args()
    asyncio.run(main(released_binary())).finish()
