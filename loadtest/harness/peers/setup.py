"""The work that a proxy is to be tuned for."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Certificate:
    chain: Path
    key: Path


@dataclass(frozen=True)
class Setup:
    cpu: int | None = None  # with one, the proxy is pinned to it and sized for one core
    body_bytes: int = 0
    keys: int = 1
    certificate: Certificate | None = None
    http2: bool = False
    cache_bytes: int | None = None  # a limit that the work is meant to reach
    access_log: bool = False  # to a file, in the combined format
    collapse: bool = True  # nginx and Traffic Server make uncacheable requests wait for each other with it
    memory_bytes: int = 1 << 30  # of a proxy that has a disk too
    reuses_for_posts: bool = False  # which the peers do unasked
    conditional: bool = False
    slices: bool = False  # large files are fetched and kept in ranges

    @property
    def large_bodies(self) -> bool:
        return self.body_bytes >= 32 * 1024
