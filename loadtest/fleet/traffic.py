"""Visits, edits and purges on a fleet, with a record of every promise that it broke."""

import asyncio
import itertools
import json
import random
import time
from collections import Counter
from collections.abc import Callable, Coroutine

from loadtest.fleet.nodes import total
from loadtest.harness.client import Answer, get, read_answer, request_bytes
from loadtest.harness.processes import Server
from loadtest.harness.site import Reply, Request

EDITED = [f"/edited/{number}" for number in range(20)]
LOCAL = [f"/local/{number}" for number in range(100)]  # on every node, and left alone under load
SHARED = [f"/shared/{number}" for number in range(100)]  # on the first node and in Redis, and left alone


async def purge(node: Server, what: dict[str, str]) -> int:
    """Gives the status."""
    body, answer = json.dumps(what).encode(), Answer(0)
    reader, writer = await asyncio.open_connection("127.0.0.1", node.admin_port)
    try:
        writer.write(request_bytes("/purge", ["Content-Type: application/json", f"Content-Length: {len(body)}"],
                                   f"127.0.0.1:{node.admin_port}", "POST") + body)
        await asyncio.wait_for(read_answer(reader, answer), 30)
    finally:
        writer.close()
    return answer.status


class Traffic:
    def __init__(self) -> None:
        self.fleet: list[Server] = []
        self.requests = self.failed = 0
        self.slowest = 0.0
        self.purged_but_served: list[str] = []
        self.purges: list[tuple[float, int]] = []  # when each was sent, and its status
        self._new_pages: dict[str, float] = {}  # when each was asked for
        self._renders: Counter[str] = Counter()
        self._versions: Counter[str] = Counter()
        self._promised: Counter[str] = Counter()  # the latest version whose purge was answered 200
        self._chance = random.Random(1)

    async def render(self, request: Request) -> Reply:
        """The version is read first, so that an edit can overtake a render."""
        self._renders[request.target] += 1
        version = self._versions[request.target]
        await asyncio.sleep(0.05)
        return Reply(lines=[f"Surrogate-Key: {request.target}"], body=str(version).encode())

    async def warm(self) -> None:
        for node in self.fleet:
            await asyncio.gather(*(self._visit(node, path) for path in LOCAL))
        await asyncio.gather(*(self._visit(self.fleet[0], path) for path in SHARED))

    async def run_until(self, stop: asyncio.Event) -> None:
        async def repeat(rate: float, action: Callable[[], Coroutine[None, None, None]]) -> None:
            start = time.monotonic()
            async with asyncio.TaskGroup() as group:
                for number in itertools.takewhile(lambda _: not stop.is_set(), itertools.count(1)):
                    group.create_task(action())
                    await asyncio.sleep(start + number / rate - time.monotonic())

        await asyncio.gather(repeat(200, self._read), repeat(10, self._edit), repeat(15, self._ask_for_new_page))

    def new_pages(self) -> list[tuple[float, int]]:
        """When each was asked of all nodes at once, and its renders."""
        return [(asked, self._renders[path]) for path, asked in self._new_pages.items()]

    async def lost_copies(self) -> tuple[int, int]:
        """Those that the nodes no longer hold fresh, and those that Redis no longer gives."""
        found = total(self.fleet, "fleet_found_total")
        local = 0
        for node in self.fleet:
            answers = await asyncio.gather(*(self._visit(node, path) for path in LOCAL))
            local += sum(answer.outcome != "HIT" for answer in answers)
        local += total(self.fleet, "fleet_found_total") - found
        await asyncio.gather(*(self._visit(self.fleet[-1], path) for path in SHARED))
        return local, sum(self._renders[path] - 1 for path in SHARED)

    async def old_copies(self) -> int:
        """With those whose purge was only answered 202."""
        return sum([(await self._visit(node, path)).body != str(self._versions[path]).encode()
                    for path in EDITED for node in self.fleet])

    async def _visit(self, node: Server, path: str) -> Answer:
        promised = self._promised[path]
        answer = await get(node.port, path)
        self.requests += 1
        self.failed += not answer.ok
        self.slowest = max(self.slowest, answer.seconds)
        if answer.ok and int(answer.body) < promised:
            self.purged_but_served.append(f"{path} on node {self.fleet.index(node)} was version {int(answer.body)}, "
                                          f"not {promised} ({answer.outcome})")
        return answer

    async def _visit_everywhere(self, path: str) -> None:
        await asyncio.gather(*(self._visit(node, path) for node in self.fleet))

    async def _read(self) -> None:
        await self._visit(self._chance.choice(self.fleet), self._chance.choice(EDITED))

    async def _edit(self) -> None:
        path = self._chance.choice(EDITED)
        self._versions[path] += 1
        version, sent = self._versions[path], time.monotonic()
        status = await purge(self._chance.choice(self.fleet),
                             self._chance.choice([{"url": f"http://site.test{path}"}, {"tag": path}]))
        self.purges.append((sent, status))
        if status == 200:
            self._promised[path] = max(self._promised[path], version)
            await self._visit_everywhere(path)

    async def _ask_for_new_page(self) -> None:
        path = f"/new/{len(self._new_pages)}"
        self._new_pages[path] = time.monotonic()
        await self._visit_everywhere(path)
