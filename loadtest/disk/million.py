"""A million pages on disk: their memory, and a start."""

import asyncio
import time

from loadtest.disk import tier
from loadtest.harness.client import get
from loadtest.harness.processes import scratch_folder, wait_until
from loadtest.harness.report import Targets, duration
from loadtest.hits import load
from loadtest.hits.load import Traffic
from loadtest.hits.origin import noise, serving

PAGES, MEMORY = 1_000_000, 64 * tier.MIB


def run(targets: Targets) -> None:
    with serving() as origin, scratch_folder() as folder:
        traffic = Traffic(origin.publish("small", noise(500, PAGES), PAGES), spin=False)
        with tier.herdless(origin.port, folder, MEMORY, 2048 * tier.MIB) as server:
            empty = server.resident_bytes()
            load.run(server, traffic, "fill")
            began = time.monotonic()
        stopped = time.monotonic()
        with tier.herdless(origin.port, folder, MEMORY, 2048 * tier.MIB) as server:
            listening = time.monotonic() - stopped
            answer = asyncio.run(get(server.port, f"/small/{PAGES - 1}"))
            serving_after = time.monotonic() - stopped
            wait_until(lambda: b"entries restored" in server.output.read_bytes(), "the index to be read")
            whole = time.monotonic() - stopped
            each = (server.resident_bytes() - empty) / PAGES
            before = origin.counts()[1]
            load.run(server, traffic, "fill")
            renders = origin.counts()[1] - before
    targets.check(each <= 64, f"{each:.0f} bytes of memory for each page, for a target of 64")
    targets.check(serving_after <= 1 and not answer.waited,
                  f"stopped in {duration(stopped - began)}; listening after {duration(listening)}, and the first "
                  f"{answer.outcome} from the disk after {duration(serving_after)}, for a target of 1 s")
    targets.check(whole <= 10 and renders == 0,
                  f"all of the index after {duration(whole)}, for a target of 10 s; then {renders} renders")
