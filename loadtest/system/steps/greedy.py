"""Clients that take as much as they can and hold on to it."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass

from loadtest.system.bodies import KIB, MIB, Label
from loadtest.system.clients import Client
from loadtest.system.messages import Answer, Request
from loadtest.system.origin import PICTURE, VIDEO, Page
from loadtest.system.stage import Stage
from loadtest.system.steps.step import HoldingStep, among
from loadtest.system.steps.visitors import get_once, store_pages

FINISHERS = 6  # how many of the requests are read to their end; the others are abandoned
MOST_HTTP1_CONNECTIONS = 120


class Crowd:
    """Each client has many requests under way: as streams of HTTP/2, or else on as many connections."""

    def __init__(self, stage: Stage) -> None:
        self._stage = stage
        self._clients: list[Client] = []
        self._visits: list[tuple[Client, asyncio.Task[Answer]]] = []

    async def start(self, clients: int, streams: int, request: Callable[[int, Client], Request],
                    member: bool = False, hold_back: str = "") -> None:
        if "listen.http2" not in self._stage.world.settings:
            clients, streams = min(clients * streams, MOST_HTTP1_CONNECTIONS), 1
        for _ in range(clients):
            client = self._stage.clients.new(http2=True, member=member)
            client.hold_back(hold_back)
            self._clients.append(client)
            connection = await client.open()
            for _ in range(min(streams, connection.max_streams if connection else 1)):
                visit = client.send(request(len(self._visits), client))
                self._visits.append((client, self._stage.world.spawn(visit)))

    async def abandon_most(self) -> None:
        staying = {client for client, _ in self._visits[:FINISHERS]}
        leaving = [visit for _, visit in self._visits[FINISHERS:]]
        for visit in leaving:
            visit.cancel()
        for client in self._clients:
            if client not in staying:
                client.close()
        await asyncio.gather(*leaving, return_exceptions=True)

    async def finish(self) -> None:
        for client in self._clients:
            client.resume()
        await asyncio.gather(*(visit for _, visit in self._visits[:FINISHERS]))
        for client in self._clients:
            client.close()


@dataclass(frozen=True)
class Upload(HoldingStep):
    """Uploads stall just before their last byte."""

    weight = 1.5
    clients: int = among(1, 4, 8)
    streams: int = among(4, 60, 256)
    size: int = among(2 * KIB, 60 * KIB, 60 * KIB, 2 * MIB)

    def is_cheap(self) -> bool:
        return self.clients * self.streams * self.size < 130 * MIB

    async def run(self, stage: Stage) -> None:
        gate, crowd = asyncio.Event(), Crowd(stage)
        path = stage.add("form", Page())
        await crowd.start(self.clients, self.streams, lambda number, client: Request(
            path, "POST", upload=Label(path, number, client.member, self.size), finish_upload=gate), member=True)
        await stage.let_load_build(4)
        await stage.hold()
        await crowd.abandon_most()
        gate.set()
        await crowd.finish()


@dataclass(frozen=True)
class LeaveUnread(HoldingStep):
    """Clients ask for many pages, and read them slowly or not at all."""

    weight = 3
    what: str = among("private", "new", "stored", "includes")
    clients: int = among(1, 4)
    streams: int = among(8, 64, 256)
    size: int = among(20 * KIB, 200 * KIB, 2 * MIB)
    how: str = among("window", "socket", "slow")

    def is_cheap(self) -> bool:
        most = 60 * MIB if self.what == "stored" else 250 * MIB
        return self.streams * self.size * (1 if self.what == "stored" else self.clients) < most

    async def run(self, stage: Stage) -> None:
        count = self.clients * self.streams
        if self.what == "stored":
            paths = await store_pages(stage, self.streams, self.size)
        elif self.what == "includes":
            fragments = [stage.add(f"fragment/{number}", Page(max(100, self.size // 1000))) for number in range(1000)]
            paths = [stage.add("page", Page(fragments=fragments))]
            await stage.clients.get_all(fragments)
            await stage.clients.get_all(paths)
        else:
            sharing = "private" if self.what == "private" else "public"
            paths = [stage.add(number, Page(self.size, sharing, PICTURE)) for number in range(count)]
        crowd = Crowd(stage)
        await crowd.start(self.clients, self.streams, lambda number, _: Request(paths[number % len(paths)]),
                          member=self.what == "private", hold_back=self.how)
        await stage.let_load_build(4)
        await stage.hold()
        await crowd.abandon_most()
        await crowd.finish()


@dataclass(frozen=True)
class Trickle(HoldingStep):
    """Many large files come slowly from the origin."""

    files: int = among(5, 40, 120)
    size: int = among(3 * MIB, 20 * MIB)
    chunked: bool = among(False, False, True)
    seconds: float = 1

    async def run(self, stage: Stage) -> None:
        pages = [Page(self.size, type=VIDEO, chunked=self.chunked, rate=640 * KIB) for _ in range(self.files)]
        visits = [stage.world.spawn(get_once(stage.clients.new(), stage.add(number, page)))
                  for number, page in enumerate(pages)]
        await asyncio.wait(visits, timeout=self.seconds)
        await stage.hold()
        for visit, page in zip(visits[1:], pages[1:]):
            visit.cancel()
            page.breaks_off = True  # A fetch goes on without its clients, and these would take minutes.
        pages[0].rate = 0
        await visits[0]
