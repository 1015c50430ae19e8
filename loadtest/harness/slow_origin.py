"""A site that slows down as renders pile up, and counts them."""

import asyncio
import heapq
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from loadtest.harness.client import read_head


@dataclass
class SlowOrigin:
    """Renders share `workers` processors equally. Like a real app it goes on when a client leaves."""

    cost: Callable[[str], float]  # seconds that a target takes alone
    workers: int = 16
    timeout: float = 10  # after which a render is abandoned with a 503
    thrashing: float = 0  # the share of capacity lost for each render past `workers`
    padding: int = 0  # bytes added to each page
    port: int = 0
    renders: Counter[str] = field(default_factory=Counter)
    running: int = 0
    peak: int = 0
    history: list[tuple[float, int]] = field(default_factory=list)  # time, and renders under way from then
    finished: list[tuple[float, str]] = field(default_factory=list)
    _progress: float = 0  # work that a render under way since the start would have done
    _updated: float = 0
    _finishes: list[tuple[float, int, "asyncio.Future[None]"]] = field(default_factory=list)
    _timer: asyncio.TimerHandle | None = None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    def reset_counts(self) -> None:
        self.renders.clear()
        self.history.clear()
        self.peak = self.running

    @asynccontextmanager
    async def serving(self) -> AsyncIterator["SlowOrigin"]:
        server = await asyncio.start_server(self._connection, "127.0.0.1", self.port, backlog=4096)
        self.port = server.sockets[0].getsockname()[1]
        try:
            yield self
        finally:
            server.close()

    def _speed(self) -> float:
        excess = max(self.running - self.workers, 0)
        return self.workers / (self.workers + excess) / (1 + self.thrashing * excess)

    def _advance(self, change: int = 0) -> None:
        now = time.monotonic()
        self._progress += (now - self._updated) * self._speed()
        self._updated = now
        self.running += change
        self.peak = max(self.peak, self.running)
        self.history.append((now, self.running))
        while self._finishes and (self._finishes[0][0] <= self._progress or self._finishes[0][2].done()):
            done = heapq.heappop(self._finishes)[2]
            if not done.done():
                done.set_result(None)
        if self._timer:
            self._timer.cancel()
        if self._finishes:
            delay = (self._finishes[0][0] - self._progress) / self._speed()
            self._timer = asyncio.get_running_loop().call_later(delay, self._advance)

    async def _render(self, target: str) -> bool:
        self.renders[target] += 1
        self._advance(+1)
        done: "asyncio.Future[None]" = asyncio.get_running_loop().create_future()
        heapq.heappush(self._finishes, (self._progress + self.cost(target), id(done), done))
        self._advance()
        try:
            await asyncio.wait_for(done, self.timeout)
        except TimeoutError:
            return False
        finally:
            self._advance(-1)
        self.finished.append((time.monotonic(), target))
        return True

    async def _connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                words, headers = await read_head(reader)
                await reader.readexactly(int(headers.get("content-length", 0)))
                status = "200 OK" if await self._render(words[1]) else "503 Service Unavailable"
                body = f"{words[1]}: render {self.renders[words[1]]} at {time.strftime('%X')}\n" + " " * self.padding
                head = f"HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {len(body)}\r\n\r\n"
                writer.write((head if words[0] == "HEAD" else head + body).encode("latin-1"))
        except (OSError, EOFError, asyncio.CancelledError):
            writer.close()
