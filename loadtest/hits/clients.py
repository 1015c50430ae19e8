"""The public clients, wrk and h2load, in each kind of work."""

import asyncio
import time
from collections.abc import Callable, Sequence
from itertools import count

from loadtest.hits.origin import LOAD_CPU, Pages
from loadtest.harness import h2load, wrk
from loadtest.harness.client import BROWSER, get
from loadtest.harness.processes import Server

# Loads a server for so many seconds, and gives the number of requests.
Client = Callable[[Server, Pages, float], int]

KEEP_ALIVE = [*BROWSER, "Connection: keep-alive"]
HANDSHAKES_AT_ONCE = 250
_runs = count(1)


def _url(scheme: str, server: Server, pages: Pages) -> str:
    return f"{scheme}://127.0.0.1:{server.port}{pages.prefix}0"


def hits(server: Server, pages: Pages, seconds: float, lines: Sequence[str] = ()) -> int:
    return wrk.run(_url("http", server, pages), seconds, LOAD_CPU, [*KEEP_ALIVE, *lines])


def tls_hits(server: Server, pages: Pages, seconds: float) -> int:
    return wrk.run(_url("https", server, pages), 2 * seconds, LOAD_CPU, KEEP_ALIVE)


def conditional_hits(server: Server, pages: Pages, seconds: float) -> int:
    condition = "If-None-Match: " + asyncio.run(get(server.port, pages.prefix + "0", BROWSER)).headers["etag"]
    if (status := asyncio.run(get(server.port, pages.prefix + "0", [*BROWSER, condition])).status) != 304:
        raise SystemExit(f"port {server.port} gave {status} in place of 304")
    return hits(server, pages, seconds, [condition])


def misses(server: Server, pages: Pages, seconds: float) -> int:
    return wrk.run(_url("http", server, pages), seconds, LOAD_CPU, KEEP_ALIVE, f"""
        local before, after
        local page = 0
        function request()
            if not before then before, after = wrk.format(nil, "{pages.prefix}@"):match("(.*)@(.*)") end
            page = page + 1
            return before .. "{next(_runs)}000" .. page .. "0" .. after
        end""")


def posts(server: Server, _: Pages, seconds: float) -> int:
    return wrk.run(f"http://127.0.0.1:{server.port}/form", seconds, LOAD_CPU,
                   [*KEEP_ALIVE, "Content-Type: application/x-www-form-urlencoded"],
                   'wrk.method = "POST" wrk.body = "comment=" .. string.rep("word+", 40)')


def http2_hits(server: Server, pages: Pages, seconds: float) -> int:
    return h2load.run(_url("https", server, pages), LOAD_CPU, BROWSER, ["-c16", "-m8", f"-D{seconds * 1000:.0f}ms"])


def full_handshakes(server: Server, pages: Pages, seconds: float) -> int:
    """h2load never resumes a session."""
    requests, end = 0, time.monotonic() + seconds
    while time.monotonic() < end:
        requests += h2load.run(_url("https", server, pages), LOAD_CPU, BROWSER,
                               ["-c", HANDSHAKES_AT_ONCE, "-n", HANDSHAKES_AT_ONCE])
    return requests


def resumed_handshakes(server: Server, pages: Pages, seconds: float) -> int:
    """Each of wrk's 64 connections resumes its last session, from its second on."""
    return wrk.run(_url("https", server, pages), 2 * seconds, LOAD_CPU, [*BROWSER, "Connection: close"])
