"""The invariant that a modest visitor's hits and misses stay quick, whatever the others do."""

import asyncio
import itertools
import time

from loadtest.system.clients import Clients
from loadtest.system.failure import Failure, Kind
from loadtest.system.origin import Page
from loadtest.system.processes import Stopwatch
from loadtest.system.waiting import until
from loadtest.system.world import World

HIT_SECONDS = 0.3
MISS_SECONDS = 2.0  # A read from a slow disk and a call to a frozen Redis may each time out first.
_ADDRESS = "127.2.0.1"
_HOME = "/bystander/home"


class Bystander:
    def __init__(self, world: World, clients: Clients) -> None:
        self.slowest_hit = self.slowest_miss = 0.0
        self._world, self._clients = world, clients
        self._rounds = 0

    @property
    def is_owed_a_slot(self) -> bool:
        """A limit that herdless chooses may be too low for it to keep any slot free."""
        return self._world.settings.get("origin.max_concurrency") != "auto"

    async def watch(self) -> None:
        pages = self._world.origin.pages
        pages[_HOME] = Page(seconds=0.02)
        for number in itertools.count():
            await until(lambda: not self._world.history.outages.now)
            pages[f"/bystander/{number}"] = Page(200)
            await self._visit(_HOME, number)
            await self._visit(f"/bystander/{number}", number)
            self._rounds += 1
            await asyncio.sleep(0.05)

    async def be_served(self) -> None:
        """Returns after a hit and a miss that both began after the call."""
        wanted = self._rounds + 2
        await until(lambda: self._rounds >= wanted)

    async def _visit(self, path: str, number: int) -> None:
        history, asked_at = self._world.history, time.monotonic()
        stopwatch, owed = Stopwatch(self._world.processes), self.is_owed_a_slot

        def counts() -> bool:
            return not history.outages.since(asked_at) and not history.upgrades.since(asked_at)

        with self._clients.new(http2=number % 2 == 1, address=_ADDRESS) as client:
            visit = self._world.spawn(client.get(path))
            while not (await asyncio.wait([visit], timeout=0.5))[0]:
                if owed and counts() and stopwatch.seconds() > 2 * MISS_SECONDS:
                    raise Failure(Kind.STARVATION, f"a bystander had no answer to {path} in {2 * MISS_SECONDS} s")
        answer, seconds = visit.result(), stopwatch.seconds()
        if not counts() or not (owed or answer.from_memory):
            return
        if answer.from_memory:
            self.slowest_hit = max(self.slowest_hit, seconds)
        else:
            self.slowest_miss = max(self.slowest_miss, seconds)
        if not answer.ok or seconds > (HIT_SECONDS if answer.from_memory else MISS_SECONDS):
            raise Failure(Kind.STARVATION, f"a bystander got {answer} for {path} after {seconds:.2f} s, "
                          "not counting waits for a processor")
