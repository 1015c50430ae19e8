"""A disk that stands still for 10 s: a FUSE mount whose process is stopped."""

import asyncio
import os
import signal
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from loadtest.disk import tier
from loadtest.harness.client import Answer, open_loop
from loadtest.harness.processes import Server, scratch_folder, wait_until
from loadtest.harness.report import Targets, duration, percentile, print_table
from loadtest.hits import load
from loadtest.hits.load import Traffic
from loadtest.hits.origin import noise, serving

PAGES, SECONDS = 5000, 10


@contextmanager
def _mounted() -> Iterator[tuple[Path, "subprocess.Popen[bytes]"]]:
    # With direct_io, the page cache cannot answer for it.
    with scratch_folder() as real, scratch_folder() as mount, subprocess.Popen(
            ["bindfs", "-f", "--no-allow-other", "-o", "direct_io", real, mount]) as daemon:
        try:
            wait_until(lambda: os.path.ismount(mount), "bindfs to mount", 10)
            yield mount, daemon
        finally:
            daemon.send_signal(signal.SIGCONT)
            daemon.terminate()


def _period(server: Server, hot: Traffic) -> tuple[list[float], list[Answer]]:
    """Hits on a page in memory, beside requests for pages on disk and for new ones."""
    with ThreadPoolExecutor(1) as beside:
        others = beside.submit(lambda: asyncio.run(open_loop(
            [server.port], 50, SECONDS, lambda chance: f"/32k/{int.from_bytes(os.urandom(2)) % (2 * PAGES)}")))
        return load.run(server, hot, "open", seconds=SECONDS, rate=2000).latencies, others.result()


def run(targets: Targets) -> None:
    with serving() as origin, _mounted() as (mount, daemon):
        pages = origin.publish("32k", noise(32 << 10, PAGES), PAGES)
        hot = Traffic(replace(pages, keys=1), connections=16)
        with tier.herdless(origin.port, mount, 16 * tier.MIB) as server:
            for _ in range(2):
                load.run(server, Traffic(pages, connections=1, spin=False), "fill")
            periods = {"Before": _period(server, hot)}
            daemon.send_signal(signal.SIGSTOP)
            periods["Stalled"] = _period(server, hot)
            daemon.send_signal(signal.SIGCONT)
            periods["After"] = _period(server, hot)
            said = b"too slow" in server.output.read_bytes()
    print_table("A stalled disk", ["Period", "Memory hits, p50", "p99", "Others failed", "From disk", "Slowest"],
                [[name, *(f"{percentile(hits, share) * 1e6:.0f} µs" for share in (0.5, 0.99)),
                  sum(not each.ok for each in others),
                  sum("tier=disk" in each.headers.get("cache-status", "") for each in others),
                  duration(max(each.seconds for each in others))] for name, (hits, others) in periods.items()])
    before, stalled = (percentile(periods[name][0], 0.5) for name in ("Before", "Stalled"))
    targets.check(stalled <= 1.2 * before and said and all(each.ok for each in periods["Stalled"][1]),
                  f"the median memory hit takes {stalled / before:.2f} times as long, with 1.2 allowed for noise")
