"""One proxy through one day."""

import asyncio
import multiprocessing
import random
import time
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from loadtest.bad_day import troubles
from loadtest.bad_day.proxies import PROXIES
from loadtest.bad_day.site import CAPACITY, Site, path_of, zipf_path
from loadtest.harness.client import BROWSER, Answer, get, open_loop
from loadtest.harness.site import serving

QUICK_SECONDS = 0.5
STORED_AT_START = 500
POPULAR = 100


@dataclass
class Day:
    visits: list[Answer]
    most_renders_of_a_page: int
    popular_pages_lost: int
    origin_busy: float
    crawlers_got: Counter[int]
    failed_purges: int

    @property
    def quick_share(self) -> float:
        return sum(visit.ok and visit.seconds <= QUICK_SECONDS for visit in self.visits) / len(self.visits)


def _visitor(chance: random.Random) -> str:
    return troubles.address(1, chance.randrange(1000))


async def _visit_top(port: int, count: int) -> None:
    chance = random.Random(0)
    for rank in range(count):
        await get(port, path_of(rank), BROWSER, source=_visitor(chance))


async def live_through(proxy: str, kinds: Sequence[str], seconds: float) -> Day:
    site = Site()
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as elsewhere:
        async with serving(site.answer) as origin_port:
            with PROXIES[proxy](origin_port) as door:
                site.is_instant = True
                for count in (STORED_AT_START, POPULAR, POPULAR):
                    await _visit_top(door.port, count)
                site.is_instant = False
                site.renders.clear()
                await asyncio.wrap_future(elsewhere.submit(troubles.cause, [], door, 0))  # it has started

                start = time.monotonic()
                trouble = asyncio.wrap_future(elsewhere.submit(troubles.cause, kinds, door, seconds))
                visits = await open_loop([door.port], CAPACITY / 3, seconds, zipf_path, troubles.PATIENCE,
                                         BROWSER, _visitor)
                purged, crawlers_got = await trouble
                site.is_instant = True
                await _visit_top(door.port, POPULAR)
    # Each write rightly purges the front page.
    popular = map(path_of, range("posts" in kinds, POPULAR))
    return Day(visits, site.most_of_one_page, sum(site.renders[path] > purged[path] for path in popular),
               site.busy_share(start, start + seconds), crawlers_got, purged["refused"])
