"""Which versions of a page each node has promised not to serve again."""

import time
from collections import defaultdict
from dataclasses import dataclass
from enum import IntEnum


class Lasts(IntEnum):
    """The worst event that a purge must outlast."""

    UPGRADE = 0
    RESTART = 1
    KILL = 2


@dataclass(frozen=True)
class Promise:
    node: int
    version: int  # the oldest that may still be served
    lasts: Lasts
    relayed: bool  # Another node took the purge. A node that was cut off for a while may get it late.
    since: float


class PurgeRecord:
    def __init__(self) -> None:
        self._promises: dict[str, list[Promise]] = defaultdict(list)

    def add(self, path: str, node: int, version: int, lasts: Lasts, relayed: bool = False) -> None:
        self._promises[path].append(Promise(node, version, lasts, relayed, time.monotonic()))

    def survive(self, node: int, event: Lasts) -> None:
        for promises in self._promises.values():
            promises[:] = [promise for promise in promises if promise.node != node or promise.lasts >= event]

    def broken_by(self, path: str, node: int, version: int, asked_at: float) -> list[Promise]:
        return [promise for promise in self._promises.get(path, [])
                if promise.node == node and promise.since < asked_at and version < promise.version]
