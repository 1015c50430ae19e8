"""The pages of the benchmark, and an origin that serves and counts them."""

import asyncio
import os
import random
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from loadtest.harness import peers
from loadtest.harness.client import get
from loadtest.harness.processes import scratch_folder

SERVER_CPU, LOAD_CPU = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))


@dataclass(frozen=True)
class Pages:
    """Key N is at `prefix` + N. Its body is the file named by N's last digit, so that a mix-up of keys shows."""
    prefix: str
    folder: Path
    keys: int = 1

    @property
    def first_body(self) -> Path:
        return self.folder / "0"


def noise(size: int, keys: int = 1) -> list[bytes]:
    """Bodies that nothing can compress."""
    return [random.Random(digit).randbytes(size) for digit in range(min(keys, 10))]


class Origin:
    """A page's name decides how it is served: `html` as text, `uncached` with no-store, `tagged_...` with tags."""

    def __init__(self, port: int, root: Path) -> None:
        self.port = port
        self._root = root
        self._polls = 0

    def publish(self, name: str, bodies: Sequence[bytes], keys: int = 1) -> Pages:
        pages = Pages(f"/{name}/", self._root / name, keys)
        pages.folder.mkdir(exist_ok=True)
        for digit, body in enumerate(bodies):
            (pages.folder / str(digit)).write_bytes(body)
        return pages

    def counts(self) -> tuple[int, int]:
        """Connections and requests so far, without those that asked for these."""
        self._polls += 1
        connections, _, requests = asyncio.run(get(self.port, "/status")).body.splitlines()[2].split()
        return int(connections) - self._polls, int(requests) - self._polls

    @contextmanager
    def left_alone(self, who: str) -> Iterator[None]:
        before = self.counts()[1]
        yield
        if misses := self.counts()[1] - before:
            raise SystemExit(f"{who}: {misses} requests were not hits")


@contextmanager
def serving() -> Iterator[Origin]:
    with scratch_folder() as root, peers.nginx_with("open_file_cache max=100;", rf"""
            root {root};
            default_type application/octet-stream;
            add_header Cache-Control "public, max-age=3600";
            location = /status {{ stub_status; }}
            location = /form {{ add_header Cache-Control no-store; return 200 thanks; }}
            location ~ ^/(tagged_\w+)/(\d*(\d))$ {{
                set $tags "$1-$2 digit-$3 all"; try_files /$1/$3 =404;
                add_header Cache-Control "public, max-age=3600"; add_header Surrogate-Key $tags;
            }}
            location ~ ^(/\w+/)\d*(\d)$ {{ try_files $1$2 =404; }}
            location = /html/0 {{ default_type text/html; }}
            location = /uncached/0 {{ add_header Cache-Control no-store; }}""", LOAD_CPU) as server:
        yield Origin(server.port, root)
