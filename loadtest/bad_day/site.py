"""The app: eight workers behind a backlog, pages of 100 ms, and what it counts."""

import asyncio
import itertools
import random
import time
from collections import Counter

from loadtest.harness.site import Reply, Request

WORKERS = 8
RENDER_SECONDS = 0.1
CAPACITY = WORKERS / RENDER_SECONDS
PAGES = 5000
FILE_BYTES = 15_000_000
BOT = "User-Agent: BadBot/1.0"

_POPULARITY = list(itertools.accumulate(1 / rank for rank in range(1, PAGES + 1)))
_PAGE = b"<p>Some words of a page.</p>\n" * 700
_FILE = random.Random(0).randbytes(FILE_BYTES)


def path_of(rank: int) -> str:
    return f"/page/{rank}" if rank else "/"


def tag_of(path: str) -> str:
    return "page-" + (path.rpartition("/")[2] or "0")


def zipf_path(chance: random.Random) -> str:
    return path_of(chance.choices(range(PAGES), cum_weights=_POPULARITY)[0])


class Site:
    def __init__(self) -> None:
        self.is_instant = False
        self.renders: Counter[str] = Counter()
        self.most_of_one_page = 0
        self._work: list[tuple[float, float]] = []
        self._under_way: Counter[str] = Counter()
        self._workers = asyncio.Semaphore(WORKERS)

    def busy_share(self, start: float, end: float) -> float:
        worked = sum(max(min(until, end) - max(since, start), 0) for since, until in self._work)
        return worked / (end - start) / WORKERS

    async def answer(self, request: Request) -> Reply:
        if request.headers.get("user-agent") == BOT.partition(": ")[2]:
            await self._occupy_worker(0.005)
            return Reply(429, body=b"No robots.")
        if request.target.startswith("/broken/"):
            await self._occupy_worker(0.005)
            return Reply(500, body=b"Oops.")
        if request.method == "POST":
            await self._occupy_worker(RENDER_SECONDS)
            return Reply(body=b"Thank you.")

        self.renders[request.target] += 1
        self._under_way[request.target] += 1
        self.most_of_one_page = max(self.most_of_one_page, self._under_way[request.target])
        await self._occupy_worker(RENDER_SECONDS)
        self._under_way[request.target] -= 1
        if request.target.startswith("/file/"):
            return Reply(lines=["Content-Type: video/mp4"], body=_FILE)
        tag = tag_of(request.target)
        return Reply(lines=["Content-Type: text/html", f"Surrogate-Key: {tag}", f"xkey: {tag}"], body=_PAGE)

    async def _occupy_worker(self, seconds: float) -> None:
        async with self._workers:
            since = time.monotonic()
            await asyncio.sleep(0 if self.is_instant else seconds)
            self._work.append((since, time.monotonic()))
