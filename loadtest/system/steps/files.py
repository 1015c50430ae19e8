"""Files past max_object, which are relayed, or kept in slices where there is a disk."""

import asyncio
from dataclasses import dataclass

from loadtest.system.bodies import KIB, MIB
from loadtest.system.configuration import IMPATIENT
from loadtest.system.failure import Failure, Kind
from loadtest.system.judge import BROKEN_OFF
from loadtest.system.origin import JSON, VIDEO, Page
from loadtest.system.processes import Stopwatch
from loadtest.system.settings import Settings, max_object
from loadtest.system.stage import Stage
from loadtest.system.steps.step import HoldingStep, Step, among

FILM_SIZE = 120 * MIB


def _has_slices(settings: Settings) -> bool:
    return "cache.disk.path" in settings


@dataclass(frozen=True)
class Download(Step):
    """A large JSON file, which the origin compresses for those who accept that."""

    chunked: bool = among(False, True)

    async def run(self, stage: Stage) -> None:
        page = Page(max_object(stage.world.settings) + MIB, type=JSON, gzip=True, chunked=self.chunked)
        path = stage.add("data", page)
        await stage.clients.get(path, gzip=True)  # Until it has seen the file, herdless cannot know its size.
        answer = await stage.clients.get(path, gzip=True)
        if answer.ok and answer.wire_bytes > page.size // 2:
            raise Failure(Kind.WORSE, f"{path} took {answer.wire_bytes} bytes, which the origin would have compressed")
        await stage.clients.get(path)


@dataclass(frozen=True)
class Seek(Step):
    """Viewers ask for ranges of a file and for all of it. It may change meanwhile, with no purge."""

    weight = 2
    viewers: int = among(2, 10)
    size: int = among(300 * KIB, 5 * MIB, 20 * MIB)
    changes: int = among(0, 1, 3)
    etag_by_replica: bool = among(False, False, True)

    def is_cheap(self) -> bool:
        return self.size * (self.changes + 1) * self.viewers <= 250 * MIB

    async def run(self, stage: Stage) -> None:
        page = Page(self.size, type=VIDEO, etag_by_replica=self.etag_by_replica)
        path = stage.add("film", page)
        # A response that has begun must be broken off when its next slice turns out to be of another version.
        allowed = [BROKEN_OFF] if self.changes or self.etag_by_replica else []
        for change in range(self.changes + 1):
            starts = [stage.chance.randrange(self.size - 1) for _ in range(self.viewers)]
            seeks = [stage.world.spawn(stage.clients.get(path, allowed=allowed, span=range(
                start, min(self.size, start + stage.chance.choice([1, 70 * KIB, 1500 * KIB]))))) for start in starts]
            await asyncio.wait(seeks, return_when=asyncio.FIRST_COMPLETED)
            page.version += change > 0
            await asyncio.gather(*seeks)
            await stage.clients.get(path, allowed=[BROKEN_OFF] if self.changes else [])
            if change < self.changes:
                await stage.world.nodes[0].admin("/refresh", {"url": stage.world.url(path)})


async def _open_film(stage: Stage, under: str = "") -> tuple[str, Page]:
    """Shows herdless the file's size, by a range that the origin answers quickly."""
    page = Page(FILM_SIZE, type=VIDEO)
    path = stage.add("film", page, under)
    await stage.clients.get(path, span=range(MIB, MIB + KIB), allowed=[BROKEN_OFF, 504] if under else [])
    await stage.let_load_build()
    return path, page


@dataclass(frozen=True)
class SeekSlowly(HoldingStep):
    """Viewers watch different parts of a film that the origin sends slowly."""

    viewers: int = among(4, 30)

    @classmethod
    def suits(cls, settings: Settings) -> bool:
        return _has_slices(settings)

    async def run(self, stage: Stage) -> None:
        path, page = await _open_film(stage)
        page.rate = 640 * KIB
        starts = range(FILM_SIZE - 3 * MIB, 0, -3 * MIB)[:self.viewers]
        seeks = [stage.world.spawn(stage.clients.get(path, span=range(start, FILM_SIZE))) for start in starts]
        await asyncio.wait(seeks, timeout=0.5)
        await stage.hold()
        for seek in seeks:
            seek.cancel()
        page.breaks_off = True


@dataclass(frozen=True)
class SeekInVain(Step):
    """The origin refuses the range that viewers want, or stalls in it. Nobody may be served in series."""

    viewers: int = among(10, 40)
    trouble: str = among("403", "429", "503", "stall")

    @classmethod
    def suits(cls, settings: Settings) -> bool:
        return _has_slices(settings)

    async def run(self, stage: Stage) -> None:
        await stage.end_earlier_traffic()
        stalls = self.trouble == "stall"
        path, page = await _open_film(stage, IMPATIENT if stalls else "")
        if stalls:
            page.body_gate = asyncio.Event()
        else:
            page.status, page.seconds = int(self.trouble), 0.1
        before, stopwatch = page.renders, Stopwatch(stage.world.processes)
        await asyncio.gather(*(stage.clients.get(path, span=range(100 * MIB, 101 * MIB),
                                                 allowed=[page.status, 502, 503, 504, BROKEN_OFF])
                               for _ in range(self.viewers)))
        seconds, requests = stopwatch.seconds(), page.renders - before
        if page.body_gate:
            page.body_gate.set()
        if seconds > (8 if stalls else 3) or requests > self.viewers + 10:
            raise Failure(Kind.STARVATION, f"{self.viewers} seeks that met {self.trouble} took {seconds:.1f} s "
                          f"and {requests} requests to the origin")
