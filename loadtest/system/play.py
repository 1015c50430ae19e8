"""Plays one scenario against a binary."""

import asyncio
import logging
import time
from collections.abc import Awaitable
from dataclasses import dataclass
from pathlib import Path

from loadtest.harness.processes import scratch_folder
from loadtest.harness.tls import self_signed
from loadtest.system.bodies import MIB
from loadtest.system.bystander import Bystander
from loadtest.system.clients import Clients
from loadtest.system.configuration import Surroundings
from loadtest.system.failure import Failure, Kind
from loadtest.system.kept import KeptPages
from loadtest.system.network import own_address
from loadtest.system.resident import ResidentSet
from loadtest.system.scenario import Scenario
from loadtest.system.settings import outlasts_restarts
from loadtest.system.stage import Stage
from loadtest.system.steps.faults import Restart
from loadtest.system.steps.purges import read_articles, write_articles
from loadtest.system.steps.step import Step
from loadtest.system.world import World

STEP_SECONDS = 50  # It is less than herdless's own timeouts, which would end a hang with a less telling error.
HOLD_SECONDS = 2.5  # A hold must end by itself, since a later step may be waiting for what it holds.


@dataclass
class Result:
    failure: Failure | None
    summary: str
    log: str


class _Play:
    def __init__(self, world: World) -> None:
        self.step = -1
        self.world, self.clients = world, Clients(world)
        self.kept = KeptPages(world, self.clients)
        self.resident = ResidentSet(world, self.clients)
        self.bystander = Bystander(world, self.clients)
        self._holds: list[tuple[int, Stage]] = []  # each with the last step that it lasts for

    async def run(self, steps: list[Step]) -> None:
        self.world.spawn(self.resident.watch())
        await self._in_time("the start", self._begin())
        for self.step, step in enumerate(steps):
            await self._in_time(step.name(), self._take(step))
        self.step = len(steps)
        await self._in_time("the last checks", self._end())
        if not self.world.ended.done():
            self.world.ended.set_result(None)

    async def _in_time(self, what: str, work: Awaitable[None]) -> None:
        timer = asyncio.get_running_loop().call_later(
            STEP_SECONDS, self.world.report, Failure(Kind.STARVATION, f"{what} did not end in {STEP_SECONDS} s"))
        await work
        timer.cancel()
        self.resident.check()

    async def _begin(self) -> None:
        await self.world.start()
        self.world.spawn(self.bystander.watch())
        await write_articles(self.world, self.clients)
        await self.kept.check_popular()
        await self.bystander.be_served()

    async def _take(self, step: Step) -> None:
        stage = Stage(self.world, self.clients, self.kept, step.name(), self.step, [held for _, held in self._holds])

        async def act() -> None:
            await step.run(stage)
            stage.finished.set()
            stage.holding.set()

        self.world.spawn(act())
        await stage.holding.wait()
        if not stage.finished.is_set():
            self._holds.append((self.step + step.lasts, stage))
            if self.bystander.is_owed_a_slot:
                await self.bystander.be_served()
            asyncio.get_running_loop().call_later(HOLD_SECONDS, stage.released.set)
            self.resident.check()
            await self.kept.check_others(most=20)
        await self._release(self.step)
        await self.kept.check_popular()

    async def _release(self, step: float) -> None:
        due = [stage for last, stage in self._holds if last <= step]
        self._holds = [(last, stage) for last, stage in self._holds if last > step]
        for stage in due:
            stage.released.set()
        for stage in due:
            await stage.finished.wait()

    async def _end(self) -> None:
        await self._release(float("inf"))
        if outlasts_restarts(self.world.settings):  # Only a restart shows what is on the disk.
            await self._take(Restart())
        await self.kept.check_others(most=400)
        await read_articles(self.world, self.clients)
        for node in self.world.nodes:
            node.check_exits()


async def _play(scenario: Scenario, binary: Path, around: Surroundings) -> Result:
    world, failure, started = World(binary, around, scenario.settings), None, time.monotonic()
    game = _Play(world)
    try:
        world.spawn(game.run(scenario.steps))
        await world.ended
    except Failure as found:
        failure, found.step = found, game.step
        if not found.certain:
            failure = await _crash_behind(world) or found
    finally:
        await world.close()
    summary = (f"{time.monotonic() - started:.1f} s, {game.resident.peak / MIB:.0f} MiB "
               f"({game.resident.peak_share:.0%} of the bound), slowest hit {game.bystander.slowest_hit:.2f} s "
               f"and miss {game.bystander.slowest_miss:.2f} s")
    complaints = [f"      node {node.number}: {line}\n" for node in world.nodes
                  for line in node.log().splitlines() if " info " not in line]
    return Result(failure, summary, "".join(complaints[-8:]))


async def _crash_behind(world: World) -> Failure | None:
    """Clients notice a crash a moment before the process has gone."""
    await asyncio.sleep(0.2)
    try:
        for node in world.nodes:
            node.check_exits()
    except Failure as crash:
        return crash
    return None


def play(scenario: Scenario, binary: Path) -> Result:
    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # It would report each connection that a step breaks.
    with own_address() as address, scratch_folder() as folder:
        return asyncio.run(_play(scenario, binary, Surroundings(address, folder, self_signed(folder))))
