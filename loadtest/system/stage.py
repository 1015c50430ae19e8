"""What a step works with."""

import asyncio
import random
import string
from dataclasses import dataclass, field

from loadtest.system.clients import Clients
from loadtest.system.kept import KeptPages
from loadtest.system.origin import Page
from loadtest.system.waiting import until_steady
from loadtest.system.world import World


@dataclass
class Stage:
    world: World
    clients: Clients
    kept: KeptPages
    name: str
    number: int
    earlier: list["Stage"]  # the steps that still hold on to something
    holding: asyncio.Event = field(default_factory=asyncio.Event)
    released: asyncio.Event = field(default_factory=asyncio.Event)
    finished: asyncio.Event = field(default_factory=asyncio.Event)
    is_traffic: bool = True

    def __post_init__(self) -> None:
        self.chance = random.Random(self.name)

    @property
    def is_alone(self) -> bool:
        return all(stage.finished.is_set() for stage in self.earlier)

    def add(self, name: object, page: Page, under: str = "") -> str:
        """Adds a page to the origin, and gives its path. Each step's pages are a family of their own."""
        letters = "".join(string.ascii_lowercase[int(digit)] for digit in str(self.number))
        path = f"{under}/{self.name}-{letters}/{name}"
        self.world.origin.pages[path] = page
        return path

    async def let_load_build(self, seconds: float = 2) -> None:
        resident = self.world.nodes[0].processes[-1].resident_bytes
        await until_steady(lambda: (self.world.origin.activity // 8, resident() >> 20), seconds)

    async def hold(self) -> None:
        """Keeps things as they are while the invariants are checked, and perhaps while the next steps run."""
        self.holding.set()
        await self.released.wait()

    async def end_earlier_traffic(self) -> None:
        traffic = [stage for stage in self.earlier if stage.is_traffic]
        for stage in traffic:
            stage.released.set()
        for stage in traffic:
            await stage.finished.wait()
