"""Purges of every kind, of pages that were edited and of pages that do not exist."""

import asyncio
import time
from dataclasses import dataclass

from loadtest.system.clients import Client, Clients
from loadtest.system.failure import Failure, Kind
from loadtest.system.messages import Request
from loadtest.system.origin import Page
from loadtest.system.purge_record import Lasts
from loadtest.system.settings import caches, coalesces, outlasts_restarts
from loadtest.system.stage import Stage
from loadtest.system.steps.step import Step, among
from loadtest.system.waiting import until
from loadtest.system.world import World

ADMIN_KINDS = ("url", "prefix", "tag")
APP_KINDS = ("app-url", "app-prefix", "app-tags", "app-ban")
WRITE_KINDS = ("write", "write-header")
ARTICLES = [f"/articles/{number}" for number in range(18)]  # Each is a folder with one page, and that page's tag.


def _page_of(article: str) -> str:
    return f"{article}/text"


async def write_articles(world: World, clients: Clients) -> None:
    for article in ARTICLES:
        world.origin.pages[_page_of(article)] = Page(tags=[article, "articles"])
    await read_articles(world, clients)


async def read_articles(world: World, clients: Clients) -> None:
    for node in world.nodes:
        await clients.get_all([_page_of(article) for article in ARTICLES], node.number)


async def _send_purge(world: World, app: Client, node: int, kind: str, article: str, soft: bool = False,
                      tags: int = 1) -> int:
    """Gives the status."""
    path = _page_of(article)
    if kind in (*ADMIN_KINDS, "all"):
        what = {"url": world.url(path), "prefix": world.url(f"{article}/"), "tag": article, "all": True}[kind]
        return (await world.nodes[node].admin("/purge", {kind: what, "soft": soft})).status
    more_tags = (f"{article}/catalogue-product-variant-{number}" for number in range(1, tags))
    request = {
        "app-url": Request(path, "PURGE"),
        "app-prefix": Request(f"{article}/.*", "PURGE"),
        "app-tags": Request("/", "PURGE", {"xkey": " ".join([article, *more_tags])}),
        "app-ban": Request("/", "BAN", {"x-host": ".*", "x-url": f"^{article}/", "x-content-type": ".*"}),
        "write": Request(path, "POST"),
        "write-header": Request("/editor/save", "POST", {"x-invalidate": path}),
    }[kind]
    return (await app.send(request, allowed=[202, 503] if world.redis else [])).status


async def purge_nothing(stage: Stage, node: int, kind: str, count: int, together: int, tags: int = 1) -> None:
    async def share(first: int) -> None:
        with stage.clients.app(node) as app:
            for number in range(first, count, together):
                await _send_purge(stage.world, app, node, kind, f"/none/{stage.number}/{number}", tags=tags)

    if stage.world.history.redis_freezes.now:
        stage.world.history.purges_during_freeze += count * tags
    await asyncio.gather(*map(share, range(together)))


async def _expect_new_version(stage: Stage, node: int, path: str) -> None:
    async def has_moved_on() -> bool:
        return (await stage.clients.get(path, node)).version == stage.world.origin.pages[path].version

    if not await until(has_moved_on, 15):
        raise Failure(Kind.PURGED, f"{path} was not refreshed after a soft purge")


@dataclass(frozen=True)
class Purge(Step):
    """Edits articles and purges them. Most are not read until the scenario ends, so an old copy has time to return."""

    weight = 4
    kind: str = among(*ADMIN_KINDS, "all", *APP_KINDS, *WRITE_KINDS)
    articles: int = among(3, 9)
    times: int = among(1, 1, 5)
    soft: bool = among(False, False, False, True)
    node: int = among(0, 0, 1)
    during_render: bool = among(False, True)

    async def run(self, stage: Stage) -> None:
        if self.kind != "all":
            await self._edit(stage, self.node % len(stage.world.nodes))
            return
        with stage.world.history.invalidations.during():
            stage.kept.forget()
            await self._edit(stage, 0)

    async def _edit(self, stage: Stage, node: int) -> None:
        articles = stage.chance.sample(ARTICLES, self.articles)

        async def edit(article: str, is_read: bool) -> None:
            for _ in range(self.times):
                await self._purge(stage, node, article)
                for other in stage.world.nodes if is_read else []:
                    await stage.clients.get(_page_of(article), other.number)
            if is_read and self._effect(stage.world) == "soft":
                await _expect_new_version(stage, node, _page_of(article))

        await asyncio.gather(*(edit(article, number % 3 == 0) for number, article in enumerate(articles)))
        if self.during_render:
            await self._overtake_render(stage, node)

    async def _overtake_render(self, stage: Stage, node: int) -> None:
        world, gate = stage.world, asyncio.Event()
        article = f"/drafts/{stage.number}"
        page = world.origin.pages[_page_of(article)] = Page(tags=[article], head_gate=gate)
        visits = [world.spawn(stage.clients.get(_page_of(article)))]
        await until(lambda: page.renders or visits[0].done())
        for _ in range(self.times):
            await self._purge(stage, node, article)
            visits += [world.spawn(stage.clients.get(_page_of(article), other.number)) for other in world.nodes]
        await stage.let_load_build()
        if page.renders > 2 * len(world.nodes) and coalesces(world.settings):
            raise Failure(Kind.LOST, f"{_page_of(article)} had {page.renders} renders under way")
        gate.set()
        await asyncio.gather(*visits)
        await stage.clients.get(_page_of(article))

    async def _purge(self, stage: Stage, node: int, article: str) -> None:
        world, path, began = stage.world, _page_of(article), time.monotonic()
        page = world.origin.pages[path]
        page.version += 1
        with stage.clients.app(node) as app:
            status = await _send_purge(world, app, node, self.kind, article, self.soft)
        if status not in (200, 202) or self._effect(world) != "purge":
            return
        confirmed = status == 200 and self.kind not in WRITE_KINDS and not world.history.redis_freezes.since(began)
        if confirmed:
            lasts = Lasts.KILL
        else:  # Redis may not have it yet, and a node without a disk has nowhere to keep it.
            lasts = Lasts.RESTART if outlasts_restarts(world.settings) or not world.redis else Lasts.UPGRADE
        for other in world.nodes:
            if other.number == node:
                world.history.purges.add(path, node, page.version, lasts)
            elif confirmed:
                world.history.purges.add(path, other.number, page.version, Lasts.RESTART, relayed=True)

    def _effect(self, world: World) -> str:
        """Gives one of the values of `on_write`."""
        if self.kind == "write":
            return str(world.settings.get("defaults.on_write", "purge"))
        is_from_app = self.kind in (*APP_KINDS, "write-header")
        return "soft" if (world.settings.get("purge.soft") if is_from_app else self.soft) else "purge"


@dataclass(frozen=True)
class PurgeNothing(Step):
    """A burst of purges that match no page. They may cost no stored page, nor one that is being rendered."""

    weight = 3
    kind: str = among("app-ban", "app-ban", "app-tags", "app-tags", "app-url", "app-prefix", *ADMIN_KINDS, "write")
    count: int = among(96, 1200)
    together: int = among(8, 48)
    tags: int = among(1, 1000)
    node: int = among(0, 0, 1)

    def is_cheap(self) -> bool:
        return self.tags == 1 or self.kind == "app-tags" and self.count < 100

    async def run(self, stage: Stage) -> None:
        world, gate = stage.world, asyncio.Event()
        alone = stage.is_alone
        page = Page(head_gate=gate, tags=["under-way"])
        path = stage.add(1, page)
        visit = world.spawn(stage.clients.get(path))
        await until(lambda: page.renders or visit.done())
        await purge_nothing(stage, self.node % len(world.nodes), self.kind, self.count, self.together, self.tags)
        gate.set()
        await visit
        await stage.clients.get(path)
        # A fetch that outlasts the whole purge log is not stored, so this holds only for a burst that fits in it.
        if (page.renders > 1 and self.count * self.tags < 5000 and alone and caches(world.settings)
                and world.memory_is_ample()):
            raise Failure(Kind.LOST, f"{path} was not stored, though no purge during its render matched it")
