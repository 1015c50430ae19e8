"""The invariant that max_memory bounds the resident set."""

import asyncio

from loadtest.system.bodies import KIB, MIB
from loadtest.system.clients import Clients
from loadtest.system.failure import Failure, Kind
from loadtest.system.settings import size_of
from loadtest.system.world import World


class ResidentSet:
    def __init__(self, world: World, clients: Clients) -> None:
        self.peak = 0
        self.peak_share = 0.0  # of the bound
        self._world, self._clients = world, clients
        self._most_connections = 0

    def bound(self) -> int:
        """An allocator need not give memory back, so this goes by the highest limit and the most connections so far."""
        limit = max(size_of(settings, "cache.max_memory") for settings in self._world.history.settings)
        return limit * 5 // 4 + 32 * MIB + 16 * KIB * self._most_connections

    async def watch(self) -> None:
        while True:
            # A connection to the origin for each stream of HTTP/2 is herdless's own choice, and earns no allowance.
            clients = self._clients.connections
            to_origin = min(len(self._world.origin.connections), clients + 64)
            self._most_connections = max(self._most_connections, clients + to_origin)
            for node in self._world.nodes:
                node.check_exits()
                for process in node.processes:
                    self.peak = max(self.peak, process.resident_bytes())
            self.peak_share = max(self.peak_share, self.peak / self.bound())
            await asyncio.sleep(0.025)

    def check(self) -> None:
        """Called between steps, so that the message has the peak and not the first sample past the bound."""
        if self.peak > self.bound():
            raise Failure(Kind.MEMORY, f"{self.peak / MIB:.0f} MiB were resident, where the bound with "
                          f"{self._most_connections} connections is {self.bound() / MIB:.0f} MiB")
