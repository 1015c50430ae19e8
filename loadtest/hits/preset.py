"""A browser's hit on a real site's settings, against a plain hit."""

import asyncio
import random
import statistics
from functools import partial

from loadtest.hits import clients
from loadtest.hits.origin import SERVER_CPU, Origin, noise
from loadtest.hits.rates import cost
from loadtest.hits.rounds import Finding, Plan, interleave, paired_ratio
from loadtest.hits.servers import herdless
from loadtest.harness.client import BROWSER, get
from loadtest.harness.peers import Setup
from loadtest.harness.processes import Server

LEAST = 0.85
TRACKERS = {"_ga": 14, "_ga_X1Y2Z3W4V5": 28, "_gid": 14, "_fbp": 18, "_gcl_au": 12, "_hjSessionUser_123456": 70,
            "_hjSession_123456": 60, "OptanonConsent": 170, "OptanonAlertBoxClosed": 12, "_uetsid": 16}
COOKIES = "Cookie: " + "; ".join(f"{name}={random.Random(size).randbytes(size).hex()}"
                                 for name, size in TRACKERS.items())
RULES = {"set": {"Strict-Transport-Security": "max-age=31536000", "X-Content-Type-Options": "nosniff",
                 "Referrer-Policy": "same-origin"}, "remove": ["Server", "X-Powered-By"]}


def measure(origin: Origin, plan: Plan) -> Finding:
    pages = origin.publish("1k", noise(1024))
    with herdless(origin.port, Setup(SERVER_CPU)) as plain, herdless(
            origin.port, Setup(SERVER_CPU), preset="wordpress", defaults={"headers": {"response": RULES}}) as site:
        kinds: dict[str, tuple[Server, list[str]]] = {"plain": (plain, []), "under the preset": (site, [COOKIES])}

        def microseconds(kind: str) -> float:
            server, lines = kinds[kind]
            requests, cpu_seconds = cost(partial(clients.hits, lines=lines), server, pages, plan.seconds)
            return cpu_seconds / requests * 1e6

        for server, lines in kinds.values():
            asyncio.run(get(server.port, pages.prefix + "0", [*BROWSER, *lines]))
        with origin.left_alone("preset"):
            samples = interleave(kinds, plan.rounds * 2, microseconds)
    ratio = paired_ratio(samples["plain"], samples["under the preset"])
    medians = " and ".join(f"{statistics.median(own):.1f} µs {kind}" for kind, own in samples.items())
    return Finding("A browser's hits under a preset, to plain ones", f"{ratio:.2f}x", f"{LEAST}x at least",
                   ratio >= LEAST, f"With {len(COOKIES):,} bytes of cookies and five rules, a hit takes {medians}.")
