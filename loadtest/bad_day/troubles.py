"""What makes the day bad. It runs in a process of its own, so that it does not delay the visitors' clocks."""

import asyncio
import json
import os
import random
import socket
import struct
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass

from loadtest.bad_day.site import BOT, CAPACITY, PAGES, path_of, tag_of, zipf_path
from loadtest.harness.client import BROWSER, request_bytes

PATIENCE = 5


def address(block: int, number: int) -> str:
    return f"127.{block}.{number // 250}.{number % 250 + 1}"


@dataclass(frozen=True)
class Door:
    port: int
    purge_port: int  # 0 where the proxy cannot purge by tag
    takes_json: bool


class Troubles:
    def __init__(self, door: Door, seconds: float) -> None:
        self.purged: Counter[str] = Counter()
        self.crawlers_got: Counter[int] = Counter()  # by status; 0 where they gave up
        self._door = door
        self._until = time.monotonic() + seconds
        self._chance = random.Random(2)

    async def one_crawler(self) -> None:
        """It looks like a browser, and asks for pages like the visitors'."""
        await self._repeat(10 * CAPACITY, lambda i: self._crawl(address(2, 0), path_of(PAGES + i)))

    async def spread_crawler(self) -> None:
        await self._repeat(10 * CAPACITY, lambda i: self._crawl(address(3, i % 10_000), f"/search?f={i}"))

    async def posts(self) -> None:
        form = request_bytes("/", [*BROWSER, "Content-Length: 3"], method="POST") + b"a=1"
        await self._repeat(10, lambda i: self._send(address(4, i % 1000), form))

    async def purges(self) -> None:
        if self._door.purge_port:
            await self._repeat(50, lambda _: self._purge(path_of(self._chance.randrange(PAGES))))

    async def downloads(self) -> None:
        await asyncio.gather(*map(self._download_slowly, range(24)))

    async def broken_route(self) -> None:
        await self._repeat(100, lambda i: self._send(address(6, i % 1000), request_bytes(f"/broken/{i}", BROWSER)))

    async def refused_bot(self) -> None:
        await self._repeat(100, lambda i: self._send(address(7, i % 20), request_bytes(zipf_path(self._chance), [BOT])))

    async def _repeat(self, rate: float, act: Callable[[int], Awaitable[object]]) -> None:
        running: set["asyncio.Future[object]"] = set()
        for number, due in enumerate(self._arrivals(rate)):
            if due > time.monotonic() + 0.002:
                await asyncio.sleep(due - time.monotonic())
            task = asyncio.ensure_future(act(number))
            running.add(task)
            task.add_done_callback(running.discard)

    def _arrivals(self, rate: float) -> Iterator[float]:
        due = time.monotonic()
        while (due := due + self._chance.expovariate(rate)) < self._until:
            yield due

    async def _crawl(self, source: str, target: str) -> None:
        status = await self._send(source, request_bytes(target, BROWSER))
        self.crawlers_got[status] += 1

    async def _purge(self, path: str) -> None:
        self.purged[path] += 1
        body = json.dumps({"tag": tag_of(path)}).encode()
        lines = ["Content-Type: application/json", f"Content-Length: {len(body)}"]
        request = (request_bytes("/purge", lines, "localhost", "POST") + body if self._door.takes_json
                   else request_bytes("/", [f"xkey: {tag_of(path)}"], method="PURGE"))
        if await self._send("127.0.0.1", request, self._door.purge_port) != 200:
            self.purged["refused"] += 1

    async def _download_slowly(self, number: int) -> None:
        await asyncio.sleep(number * 0.2)
        with _socket_at(address(5, number)) as connection:
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 16)
            await _start(connection, self._door.port, request_bytes(f"/file/{number}.mp4", BROWSER))
            while await asyncio.get_running_loop().sock_recv(connection, 10_000) and time.monotonic() < self._until:
                await asyncio.sleep(0.1)

    async def _send(self, source: str, request: bytes, port: int = 0) -> int:
        """Gives the status, or 0."""
        try:
            with _socket_at(source) as connection:
                async with asyncio.timeout(PATIENCE):
                    await _start(connection, port or self._door.port, request)
                    return int((await asyncio.get_running_loop().sock_recv(connection, 1 << 16))[9:12] or 0)
        except OSError:
            return 0


def _socket_at(source: str) -> socket.socket:
    connection = socket.socket(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    # Closed by a reset, or one address would run out of ports.
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    connection.bind((source, 0))
    return connection


async def _start(connection: socket.socket, port: int, request: bytes) -> None:
    await asyncio.get_running_loop().sock_connect(connection, ("127.0.0.1", port))
    await asyncio.get_running_loop().sock_sendall(connection, request)


NAMES = {"one_crawler": "A crawler at one address", "spread_crawler": "A crawler at 10,000",
         "posts": "POSTs to the front page", "purges": "Tag purges", "downloads": "Slow downloads",
         "broken_route": "A route that answers 500", "refused_bot": "A bot that is refused"}


def cause(kinds: Sequence[str], door: Door, seconds: float) -> tuple[Counter[str], Counter[int]]:
    """Gives the pages that were purged, and what the crawlers got."""
    async def run() -> Troubles:
        troubles = Troubles(door, seconds)
        tasks = [asyncio.create_task(getattr(troubles, kind)()) for kind in kinds]
        await asyncio.sleep(seconds)
        for task in tasks:
            if task.done():
                task.result()
        return troubles

    os.nice(5)
    troubles = asyncio.run(run())
    return troubles.purged, troubles.crawlers_got
