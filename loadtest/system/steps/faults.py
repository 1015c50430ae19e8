"""What goes wrong with the origin and Redis, and what operators do."""

import asyncio
import random
import signal
import time
from dataclasses import dataclass

from loadtest.system.bodies import KIB
from loadtest.system.configuration import IMPATIENT
from loadtest.system.failure import Failure, Kind
from loadtest.system.judge import BROKEN_OFF
from loadtest.system.origin import Page
from loadtest.system.purge_record import Lasts
from loadtest.system.settings import Settings, consistent, outlasts_restarts, values_of
from loadtest.system.stage import Stage
from loadtest.system.steps.purges import Purge, purge_nothing
from loadtest.system.steps.step import HoldingStep, Step, among
from loadtest.system.waiting import until

FLEET_LOG_SIZE = 50_000


@dataclass(frozen=True)
class FailPage(Step):
    """A herd meets a page that the origin refuses, breaks off or never finishes. Other pages must not suffer."""

    weight = 1.5
    trouble: str = among("500", "503", "403", "429", "404", "break", "stall", "silence")
    clients: int = among(4, 30)
    size: int = among(4 * KIB, 600 * KIB)
    chunked: bool = among(False, True)
    has_old_copy: bool = among(False, True)

    async def run(self, stage: Stage) -> None:
        page, gate = Page(self.size, chunked=self.chunked), asyncio.Event()
        path = stage.add(1, page, IMPATIENT)
        allowed = [502, 503, 504, BROKEN_OFF]
        if self.has_old_copy:
            await stage.clients.get(path, allowed=allowed)
            await stage.world.nodes[0].admin("/purge", {"url": stage.world.url(path), "soft": True})
        page.version += 1
        if self.trouble.isdigit():
            page.status, page.seconds = int(self.trouble), 0.02
        page.breaks_off = self.trouble == "break"
        page.body_gate = gate if self.trouble == "stall" else None
        page.head_gate = gate if self.trouble == "silence" else None
        await asyncio.gather(*(stage.clients.get(path, node=number, gzip=number % 3 == 0,
                                                 allowed=[*allowed, page.status]) for number in range(self.clients)))
        allowed.append(page.status)
        page.status, page.breaks_off = 200, False
        gate.set()
        await stage.clients.get(path, allowed=allowed)


@dataclass(frozen=True)
class StopOrigin(Step):
    """The origin refuses connections for a while. Stored pages stay, and it is used again when it is back."""

    async def run(self, stage: Stage) -> None:
        world, probes = stage.world, iter(range(1 << 30))

        async def serves_new_pages() -> bool:
            answers = await asyncio.gather(*(stage.clients.get(stage.add(next(probes), Page()), node.number)
                                             for node in world.nodes for _ in range(4)))
            return all(answer.ok for answer in answers)

        with world.history.outages.during():
            world.origin.stop()
            await serves_new_pages()
            await stage.end_earlier_traffic()
            await world.origin.start()
            await until(serves_new_pages)


_KEEPS_PAGES = ("cache.max_memory", "origin.max_concurrency", "origin.reuse", "defaults.on_busy", "defaults.beta",
                "defaults.on_write", "defaults.browser_ttl", "purge.soft", "log.access")
_DROPS_PAGES = ("mode", "preset", "cache.max_object", "defaults.esi", "defaults.compress", "defaults.ttl_mode")


@dataclass(frozen=True)
class Reload(Step):
    """Sets one key, or removes it if the value is null."""

    weight = 3
    key: str = "mode"
    value: object = None

    @classmethod
    def draw(cls, chance: random.Random, settings: Settings) -> list[Step]:
        key = chance.choice([*_KEEPS_PAGES, *_DROPS_PAGES, "cache.max_memory", "defaults.esi"])
        values = [value for value in [None, *values_of(key)] if value != settings.get(key)]
        return [cls(key=key, value=chance.choice(values))]

    async def run(self, stage: Stage) -> None:
        world = stage.world
        if self.key == "origin.max_concurrency":  # Earlier traffic may hold more slots than the new limit has.
            await stage.end_earlier_traffic()
        if self.key not in _KEEPS_PAGES:
            stage.kept.forget()
        await world.reconfigure(consistent({**world.settings, self.key: self.value}))


@dataclass(frozen=True)
class Observe(Reload):
    """A reload into `mode: observe`, which is drawn together with edits and a reload back."""

    weight = 1
    value: object = "observe"

    @classmethod
    def draw(cls, chance: random.Random, settings: Settings) -> list[Step]:
        return [cls(), *(step for _ in range(3) for step in Purge.draw(chance, settings)), Reload()]


@dataclass(frozen=True)
class Upgrade(Step):
    weight = 2
    node: int = among(0, 0, 1)

    async def run(self, stage: Stage) -> None:
        world = stage.world
        node = world.nodes[self.node % len(world.nodes)]
        await until(lambda: not node.leaving)  # The manual asks for that.
        with world.history.upgrades.during():
            await node.upgrade()
            await world.wait_for_fleet()


@dataclass(frozen=True)
class Restart(Step):
    weight = 2
    node: int = among(0, 0, 1)
    bans_meanwhile: int = among(0, 0, 1200)  # In a fleet the other node takes them. They match nothing.

    async def run(self, stage: Stage) -> None:
        world, began = stage.world, time.monotonic()
        node = world.nodes[self.node % len(world.nodes)]
        await until(lambda: not node.leaving)
        with world.history.outages.during():
            node.ask_to_stop()
            await stage.end_earlier_traffic()
            if not await until(lambda: not node.leaving, 20):
                raise Failure(Kind.STARVATION, f"a node had not stopped after {time.monotonic() - began:.0f} s")
            world.history.purges.survive(node.number, Lasts.RESTART)
            if node.number == 0 and outlasts_restarts(world.settings):
                stage.kept.forget_memory()
            elif node.number == 0:
                stage.kept.forget()
            if world.redis and self.bans_meanwhile:
                await purge_nothing(stage, 1 - node.number, "app-ban", self.bans_meanwhile, together=48)
            await node.start()
            await world.wait_for_fleet()


@dataclass(frozen=True)
class Kill(Step):
    weight = 1.5
    node: int = among(0, 0, 1)

    async def run(self, stage: Stage) -> None:
        world = stage.world
        node = world.nodes[self.node % len(world.nodes)]
        with world.history.outages.during():
            node.check_exits()
            node.kill()
            world.history.purges.survive(node.number, Lasts.KILL)
            if node.number == 0:
                stage.kept.forget()
            await stage.end_earlier_traffic()
            await node.start()
            await world.wait_for_fleet()


@dataclass(frozen=True)
class FreezeRedis(HoldingStep):
    weight = 4
    lasts: int = among(1, 2)

    @classmethod
    def suits(cls, settings: Settings) -> bool:
        return "fleet.url" in settings

    @classmethod
    def draw(cls, chance: random.Random, settings: Settings) -> list[Step]:
        steps = super().draw(chance, settings)
        if chance.random() < 0.7:
            steps += Purge.draw(chance, settings)
            steps += chance.choice([[], [Restart()], [Restart()], [Upgrade()]])
        return steps

    async def run(self, stage: Stage) -> None:
        world, stage.is_traffic = stage.world, False
        if world.redis is None or world.history.redis_freezes.now:
            return
        with world.history.redis_freezes.during():
            world.redis.send(signal.SIGSTOP)
            await stage.hold()
            world.redis.send(signal.SIGCONT)
            await until(world.fleet_has_met)
            if world.history.purges_during_freeze > FLEET_LOG_SIZE:
                await self._await_refresh_of_everything(stage)
            world.history.purges_during_freeze = 0

    @staticmethod
    async def _await_refresh_of_everything(stage: Stage) -> None:
        """A node that could not keep its purges for Redis has the others purge everything softly, as is promised."""
        with stage.world.history.invalidations.during():
            stage.kept.forget()
            for node in stage.world.nodes:
                # A new purge is confirmed only when all the earlier ones have arrived.
                while (await node.admin("/purge", {"tag": "none"})).status != 200:
                    await asyncio.sleep(0.1)
