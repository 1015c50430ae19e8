"""The origin, Redis and the nodes of one scenario, and what has happened to them so far."""

import asyncio
import time
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from loadtest.harness.processes import REDIS
from loadtest.system.configuration import Surroundings
from loadtest.system.failure import Failure, Kind
from loadtest.system.messages import HOST
from loadtest.system.network import ORIGIN_PORTS, REDIS_PORT, connect
from loadtest.system.node import Node
from loadtest.system.origin import Origin
from loadtest.system.processes import Process
from loadtest.system.purge_record import PurgeRecord
from loadtest.system.settings import Settings, size_of
from loadtest.system.waiting import until

T = TypeVar("T")


@dataclass
class Periods:
    """When something was going on."""

    _open: int = 0
    _last_end: float = float("-inf")

    @contextmanager
    def during(self) -> Iterator[None]:
        self._open += 1
        try:
            yield
        finally:
            self._open -= 1
            self._last_end = time.monotonic()

    def since(self, moment: float) -> bool:
        return self._open > 0 or self._last_end >= moment

    @property
    def now(self) -> bool:
        return self._open > 0


@dataclass
class History:
    settings: list[Settings]  # each that has been in force, the latest last
    outages: Periods = field(default_factory=Periods)  # A node or the origin was down, so any request may fail.
    upgrades: Periods = field(default_factory=Periods)
    invalidations: Periods = field(default_factory=Periods)  # Any page may need a new render.
    redis_freezes: Periods = field(default_factory=Periods)
    purges_during_freeze: int = 0
    purges: PurgeRecord = field(default_factory=PurgeRecord)

    def undisturbed_since(self, moment: float) -> bool:
        return not any(periods.since(moment) for periods in (self.outages, self.upgrades, self.invalidations))


class World:
    def __init__(self, binary: Path, around: Surroundings, settings: Settings) -> None:
        self.around = around
        self.history = History([settings])
        self.ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        tls = around.certificate.presented() if settings.get("origin.url") == "https" else None
        self.origin = Origin(around.address, ORIGIN_PORTS, tls, self.report)
        self.nodes = [Node(binary, around, number) for number in range(2 if "fleet.url" in settings else 1)]
        self.redis: Process | None = None
        self.commands: list[Process] = []
        self.scheme = "https" if "listen.tls.cert" in settings else "http"
        self._tasks: set[asyncio.Task[Any]] = set()

    @property
    def settings(self) -> Settings:
        return self.history.settings[-1]

    @property
    def processes(self) -> list[Process]:
        return [*(process for node in self.nodes for process in node.processes), *([self.redis] if self.redis else [])]

    def url(self, path: str) -> str:
        return f"{self.scheme}://{HOST}{path}"

    def report(self, error: BaseException) -> None:
        """The first error ends the scenario."""
        if not self.ended.done():
            self.ended.set_exception(error)

    def spawn(self, work: Coroutine[Any, Any, T]) -> "asyncio.Task[T]":
        def finished(task: "asyncio.Task[T]") -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self.report(error)

        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(finished)
        return task

    def memory_is_ample(self) -> bool:
        """Whether all pages fit with room to spare, for their compressed forms and for bytes in transit."""
        least = min(size_of(settings, "cache.max_memory") for settings in self.history.settings)
        return self.origin.shareable_bytes() < least // 4

    def disk_is_ample(self) -> bool:
        return "cache.disk.path" in self.settings and (
            self.origin.shareable_bytes() < size_of(self.settings, "cache.disk.max_size") // 2)

    async def start(self) -> None:
        await self.origin.start()
        if "fleet.url" in self.settings:
            self.redis = Process.spawn([REDIS, "--bind", self.around.address, "--port", REDIS_PORT, "--save", "",
                                        "--protected-mode", "no", "--dir", self.around.folder],
                                       self.around.folder / "redis.out")
            await until(self._redis_accepts)
        for node in self.nodes:
            node.configure(self.settings)
        await asyncio.gather(*(node.start() for node in self.nodes))
        await self.wait_for_fleet()

    async def fleet_has_met(self) -> bool:
        return all([await node.live_nodes() >= len(self.nodes) for node in self.nodes])

    async def wait_for_fleet(self) -> None:
        if self.redis and not self.history.redis_freezes.now:
            await until(self.fleet_has_met)

    async def reconfigure(self, settings: Settings) -> None:
        self.history.settings.append(settings)
        for node in self.nodes:
            node.configure(settings)
            answer = await node.admin("/reload", {})
            if not answer.ok:
                raise Failure(Kind.REFUSED, f"a reload got {answer.status} {answer.text!r}")

    async def close(self) -> None:
        for node in self.nodes:
            node.kill()
        for process in [*self.processes, *self.commands]:
            process.kill()
        self.origin.stop()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _redis_accepts(self) -> bool:
        with suppress(OSError):
            (await connect(self.around.address, REDIS_PORT))[1].close()
            return True
        return False
