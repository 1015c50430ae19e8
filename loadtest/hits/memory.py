"""What an entry costs herdless beyond its head and body."""

import asyncio
from dataclasses import replace

from loadtest.hits import load
from loadtest.hits.load import Traffic
from loadtest.hits.origin import SERVER_CPU, Origin, noise
from loadtest.hits.rounds import Finding, Plan
from loadtest.hits.servers import herdless
from loadtest.harness.client import get
from loadtest.harness.peers import Setup

ENTRIES = 1_000_000
BODY = 100
ALLOWED = 300
WRITTEN_FOR_EACH_REPLY = {"age", "cache-status", "connection", "content-length", "x-cache"}


def stored_head_bytes(port: int, target: str) -> int:
    fields = asyncio.run(get(port, target)).headers
    return len("HTTP/1.1 200 OK\r\n") + sum(len(f"{name}: {value}\r\n") for name, value in fields.items()
                                            if name not in WRITTEN_FOR_EACH_REPLY)


def measure(origin: Origin, plan: Plan) -> Finding:
    pages = origin.publish("small", noise(BODY, ENTRIES), ENTRIES)
    with herdless(origin.port, Setup(SERVER_CPU, cache_bytes=2 << 30)) as server:
        load.run(server, Traffic(replace(pages, keys=1)), "fill")
        before = server.resident_bytes()
        load.run(server, Traffic(pages), "fill")
        each = (server.resident_bytes() - before) / ENTRIES
        with origin.left_alone("a sample of the million"):
            load.run(server, Traffic(pages), "closed", seconds=plan.seconds)
            head = stored_head_bytes(server.port, pages.prefix + "0")
    beyond = each - head - BODY
    return Finding("Resident bytes per entry beyond its head and body", f"{beyond:.0f}", f"{ALLOWED} at most",
                   beyond <= ALLOWED, f"Each of {ENTRIES:,} entries takes {each:.0f} bytes, with a head of {head} "
                                      f"and a body of {BODY}.")
