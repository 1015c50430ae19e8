"""Ordinary traffic."""

import asyncio
import time
from collections.abc import Collection
from dataclasses import dataclass

from loadtest.system.bodies import KIB, MIB
from loadtest.system.clients import Client
from loadtest.system.failure import Failure, Kind
from loadtest.system.judge import BROKEN_OFF
from loadtest.system.messages import Answer, Request
from loadtest.system.origin import PICTURE, Page
from loadtest.system.processes import Process
from loadtest.system.settings import Settings, caches, coalesces, max_object, sheds
from loadtest.system.stage import Stage
from loadtest.system.steps.step import HoldingStep, Step, among
from loadtest.system.waiting import until


async def get_once(client: Client, path: str, span: range | None = None, allowed: Collection[int] = ()) -> Answer:
    with client:
        return await client.get(path, span, allowed)


@dataclass(frozen=True)
class Herd(HoldingStep):
    """Many clients ask for one page while the origin renders it. Some leave, and some stop reading."""

    weight = 2
    clients: int = among(10, 40, 150)
    size: int = among(2 * KIB, 100 * KIB, 700 * KIB, 3 * MIB)
    sharing: str = among("public", "undeclared", "brief")
    chunked: bool = among(False, True)
    halfway: bool = among(False, True)  # The origin pauses in the body, and not before the head.
    stalled: int = among(0, 2)

    def is_cheap(self) -> bool:
        return self.clients * self.size < 130 * MIB

    async def run(self, stage: Stage) -> None:
        world, gate, began, settings = stage.world, asyncio.Event(), time.monotonic(), stage.world.settings
        page = Page(self.size, self.sharing, chunked=self.chunked, gzip=True,
                    head_gate=None if self.halfway else gate, body_gate=gate if self.halfway else None)
        path = stage.add(1, page)
        clients = [stage.clients.new(node=number, http2=number % 3 == 1, gzip=number % 4 > 1)
                   for number in range(self.clients)]
        for client in clients[:self.stalled]:
            client.hold_back("socket")
        visits = [world.spawn(get_once(client, path, allowed=[BROKEN_OFF] if number < self.stalled else []))
                  for number, client in enumerate(clients)]
        await until(lambda: page.renders or all(visit.done() for visit in visits[self.stalled:]), 5)
        await stage.let_load_build()
        visits.pop().cancel()
        await stage.hold()
        gate.set()
        await until(lambda: all(visit.done() for visit in visits[self.stalled:]), 0.5)
        for client in clients[:self.stalled]:
            client.resume()
        await asyncio.gather(*visits)

        # A page that is not stored is fetched again for a client that comes late.
        stored = self.sharing != "brief" and self.size < max_object(settings) and world.memory_is_ample()
        most = len(world.nodes) * (1 if settings.get("defaults.compress", True) else 2)
        if (stored and coalesces(settings) and world.settings is settings and world.history.undisturbed_since(began)
                and page.renders > most):
            raise Failure(Kind.LOST, f"{self.clients} clients of {path} cost {page.renders} renders")


@dataclass(frozen=True)
class Members(Step):
    """Members and strangers ask for the same URLs at once. Some of the pages are made for whoever asks."""

    people: int = among(6, 30)
    size: int = among(2 * KIB, 40 * KIB, 400 * KIB)
    gzip: bool = among(False, True)

    async def run(self, stage: Stage) -> None:
        paths = [stage.add(f"{sharing}/{number}", Page(self.size, sharing, gzip=self.gzip, seconds=0.01))
                 for sharing in ("public", "private", "undeclared") for number in range(2)]

        async def browse(number: int, order: list[str]) -> None:
            with stage.clients.new(node=number // 2, http2=number % 3 == 0, member=number % 2 == 0,
                                   gzip=self.gzip) as client:
                for path in order:
                    await client.get(path)

        await asyncio.gather(*(browse(number, stage.chance.choices(paths, k=8)) for number in range(self.people)))


@dataclass(frozen=True)
class Assemble(HoldingStep):
    """Pages wait for a shared fragment, and may have a personal one too."""

    weight = 2
    views: int = among(4, 30, 100)
    size: int = among(2 * KIB, 100 * KIB, 1100 * KIB)
    sharing: str = among("public", "private")
    fragment_size: int = among(200, 50 * KIB, 2 * MIB)
    personal_corner: bool = among(False, True)
    gzip: bool = among(False, True)
    ranged: bool = among(False, False, True)

    @classmethod
    def suits(cls, settings: Settings) -> bool:
        return "defaults.esi" in settings

    def is_cheap(self) -> bool:
        return self.views * (self.size + self.fragment_size) < 120 * MIB

    async def run(self, stage: Stage) -> None:
        gate = asyncio.Event()
        fragments = [stage.add("shared", Page(self.fragment_size, head_gate=gate))]
        if self.personal_corner:
            fragments.append(stage.add("corner", Page(300, "private")))
        path = stage.add("page", Page(self.size, self.sharing, fragments=fragments, gzip=self.gzip))
        span = range(100, 1000) if self.ranged else None
        visits = [stage.world.spawn(get_once(stage.clients.new(
            http2=number % 3 == 1, member=self.sharing == "private" or self.personal_corner and number % 2 == 0,
            gzip=self.gzip and not self.ranged), path, span)) for number in range(self.views)]
        await stage.let_load_build(4)
        await stage.hold()
        gate.set()
        await asyncio.gather(*visits)


async def store_pages(stage: Stage, count: int, size: int, tags: int = 0) -> list[str]:
    """Asks for new pictures no faster than the disk takes them, and expects the first node to keep them."""
    world, node = stage.world, stage.world.nodes[0]
    paths = [stage.add(number, Page(size, type=PICTURE, tags=[f"p{number}-{tag}" for tag in range(tags)]))
             for number in range(count)]
    storable = caches(world.settings) and size < max_object(world.settings)
    batch = max(1, min(100, MIB // (size + 200 * tags)))
    alone = stage.is_alone
    writes = storable and alone
    for start in range(0, count, batch):
        some = paths[start:start + batch]
        writes = writes and world.disk_is_ample()
        wanted = await node.gauge("disk_entries") + len(some) if writes else 0

        async def written() -> bool:
            return await node.gauge("disk_entries") >= wanted

        answers = await stage.clients.get_all(some)
        writes = writes and all(answer.ok for answer in answers) and await until(written, 3)
        if storable and alone:  # Other traffic may use up the memory for transfers, and then new pages are not stored.
            stage.kept.expect([path for path, answer in zip(some, answers) if answer.ok], on_disk=writes)
    return paths


@dataclass(frozen=True)
class Archive(Step):
    """Stores many pages, which later checks expect to find. Then perhaps all are asked for at once."""

    weight = 2
    pages: int = among(20, 60, 300)
    size: int = among(4 * KIB, 100 * KIB, 900 * KIB, 3 * MIB)
    tags: int = among(0, 0, 10, 300)
    rush: bool = among(False, True)

    def is_cheap(self) -> bool:
        return self.pages * self.size <= 60 * MIB and self.pages * self.tags < 20000

    async def run(self, stage: Stage) -> None:
        paths = await store_pages(stage, self.pages, self.size, self.tags)
        if self.rush:
            await stage.clients.get_all(paths, together=min(len(paths), 100))


@dataclass(frozen=True)
class Grow(Step):
    """Each generation of pages is larger than the last, and small pages between them stay. That fragments a heap."""

    generations: int = among(3, 6)
    bytes_each: int = among(2 * MIB, 8 * MIB)
    first_size: int = 12 * KIB
    small_every: int = 8  # one small page follows this many large ones
    most_growth: int = 0  # a tighter bound on the resident set, counted from the start of the step

    async def run(self, stage: Stage) -> None:
        process = stage.world.nodes[0].processes[-1]
        before, small = process.resident_bytes(), []
        for generation in range(self.generations):
            size, paths = int(self.first_size * 1.5 ** generation), []
            for number in range(self.bytes_each // size):
                paths.append(stage.add(f"large/{generation}/{number}", Page(size, type=PICTURE)))
                if number % self.small_every == 0:
                    small.append(stage.add(f"small/{generation}/{number}", Page(600, type=PICTURE, seconds=0.002)))
                    paths += small[-1:] * 2
            await stage.clients.get_all(paths, together=3)
            await stage.clients.get_all(small)
            if self.most_growth and (growth := process.resident_bytes() - before) > self.most_growth:
                raise Failure(Kind.MEMORY, f"the resident set grew by {growth / MIB:.0f} MiB")


@dataclass(frozen=True)
class Warm(Step):
    """Warms the pages of a sitemap, by the command or by the setting."""

    pages: int = among(20, 500)
    sitemap_size: int = among(0, 2 * MIB, 30 * MIB)  # Descriptions of images make up the size.
    by_setting: bool = among(False, True)

    async def run(self, stage: Stage) -> None:
        world, settings = stage.world, stage.world.settings
        if not caches(settings):
            return
        paths = [stage.add(number, Page(KIB)) for number in range(self.pages)]
        image = f"<image:image><image:loc>{world.url('/pictures/' + 'a' * 60)}.jpg</image:loc></image:image>"
        images = image * (self.sitemap_size // self.pages // len(image))
        text = "".join(['<?xml version="1.0"?><urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9" '
                        'xmlns:image="http://www.google.com/schemas/sitemap-image/1.1">',
                        *(f"<url><loc>{world.url(path)}</loc>{images}</url>" for path in paths), "</urlset>"])
        sitemap = world.url(stage.add("sitemap.xml", Page(text=text.encode(), type="application/xml")))
        if self.by_setting:
            await world.reconfigure({**settings, "warm": [{"sitemap": sitemap}]})
            await until(lambda: all(world.origin.pages[path].renders for path in paths), 3)
            await world.reconfigure(settings)
            return
        alone = stage.is_alone
        node, output = world.nodes[0], world.around.folder / f"warm-{stage.number}.out"
        command = Process.spawn([node.binary, "warm", "--config", node.file, "--sitemap", sitemap], output)
        world.commands.append(command)
        await until(lambda: command.exit_code() is not None)
        if command.exit_code() == 0:
            stage.kept.expect(paths)
        elif alone and not sheds(settings) and world.memory_is_ample():
            raise Failure(Kind.WORSE, f"`herdless warm` failed: {output.read_text()[-300:]}")


@dataclass(frozen=True)
class Listen(HoldingStep):
    """Event streams or WebSockets stay open. Only stopping a node or the origin may end them."""

    listeners: int = among(2, 30)
    websocket: bool = among(False, True)

    async def run(self, stage: Stage) -> None:
        gate = asyncio.Event()
        page = Page(KIB, "private", "text/event-stream", chunked=not self.websocket, body_gate=gate)
        path = stage.add("events", page)
        fields = {"connection": "Upgrade", "upgrade": "websocket"} if self.websocket else {}

        async def listen(http2: bool) -> None:
            with stage.clients.new(http2=http2 and not self.websocket, member=True) as client:
                await client.send(Request(path, fields=dict(fields)))

        visits = [stage.world.spawn(listen(number % 2 == 1)) for number in range(self.listeners)]
        await until(lambda: page.renders >= self.listeners, 2)
        await stage.hold()
        gate.set()
        await asyncio.gather(*visits)
