"""The invariant that a stored page is not rendered again without cause. It is checked at the first node."""

from collections.abc import Sequence

from loadtest.system.clients import Clients
from loadtest.system.failure import Failure, Kind
from loadtest.system.origin import Page
from loadtest.system.settings import caches
from loadtest.system.world import World

POPULAR = [f"/popular/{number}" for number in range(16)]


class KeptPages:
    def __init__(self, world: World, clients: Clients) -> None:
        self._world, self._clients = world, clients
        self._popular_in_memory: set[str] = set()
        self._renders: dict[str, int] = {}  # of each page that is known to be stored
        self._on_disk: set[str] = set()
        world.origin.pages.update({path: Page(seconds=0.02) for path in POPULAR})

    def expect(self, paths: Sequence[str], on_disk: bool = False) -> None:
        if caches(self._world.settings):
            self._renders.update({path: self._world.origin.pages[path].renders for path in paths})
            self._on_disk.update(paths if on_disk else [])

    def forget(self) -> None:
        self._renders.clear()
        self._on_disk.clear()
        self._popular_in_memory.clear()

    def forget_memory(self) -> None:
        """After a restart. Where memory is full, a page may have left it before it was written."""
        self._popular_in_memory.clear()
        if "cache.disk.path" in self._world.settings and not self._world.disk_is_ample():
            self._renders.clear()  # A disk that is smaller than the pages cannot keep them all.
        elif not self._world.memory_is_ample():
            self._renders = {path: count for path, count in self._renders.items() if path in self._on_disk}

    async def check_popular(self) -> None:
        if not caches(self._world.settings):
            return
        answers = dict(zip(POPULAR, await self._clients.get_all(POPULAR, together=8)))
        lost = {*self._rendered_again(POPULAR), *(path for path in self._popular_in_memory
                                                  if answers[path].ok and not answers[path].from_memory)}
        # Eviction compares a sample of pages, so a few popular ones may go when memory is full.
        if len(lost) > (0 if self._world.memory_is_ample() else len(POPULAR) // 2):
            raise Failure(Kind.LOST, f"{len(lost)} of {len(POPULAR)} popular pages left memory; "
                          f"{min(lost)} got {answers[min(lost)]}")
        for _ in range(1 if len(self._popular_in_memory) == len(POPULAR) else 8):
            answers = dict(zip(POPULAR, await self._clients.get_all(POPULAR)))
        self._popular_in_memory = {path for path in POPULAR if answers[path].from_memory}
        self._renders = {path: count for path, count in self._renders.items() if path not in POPULAR}
        self.expect(list(self._popular_in_memory))

    async def check_others(self, most: int) -> None:
        """Asks for a sample, since a page that is asked for may move from the disk into memory."""
        ample_memory, ample_disk = self._world.memory_is_ample(), self._world.disk_is_ample()
        paths = [path for path in self._renders
                 if path not in POPULAR and (ample_memory or ample_disk and path in self._on_disk)]
        paths = paths[::len(paths) // most + 1]
        answers = dict(zip(paths, await self._clients.get_all(paths)))
        if lost := self._rendered_again(paths):
            raise Failure(Kind.LOST, f"{len(lost)} of {len(paths)} stored pages were rendered again; "
                          f"{lost[0]} got {answers[lost[0]]}")

    def _rendered_again(self, paths: Sequence[str]) -> list[str]:
        pages = self._world.origin.pages
        return [path for path in paths if pages[path].renders > self._renders.get(path, pages[path].renders)]
