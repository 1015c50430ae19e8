"""herdless beside nginx, HAProxy, Varnish and Traffic Server. H2O and a bare epoll loop are for reference."""

import argparse
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from loadtest.hits import chart, clients, compressed, latency, memory, preset, rates, tables, waiters
from loadtest.hits.origin import LOAD_CPU, SERVER_CPU, Origin, serving
from loadtest.hits.rates import Work
from loadtest.hits.rounds import Comparison, Finding, Plan, Result
from loadtest.hits.servers import CURRENT_NGINX, HERDLESS, NAMES, NEW_OPENSSL
from loadtest.harness.peers import current_nginx
from loadtest.harness.processes import ROOT, raise_descriptor_limit
from loadtest.harness.report import Targets

Row = Callable[[Origin, Plan], Result]

WORK = {
    "wrk-1k": Work("1 KiB hits, by wrk", 1.35, clients.hits),
    "wrk-32k": Work("32 KiB hits, by wrk", 1.5, clients.hits, kib=32),
    "wrk-256k": Work("256 KiB hits, by wrk", 1.3, clients.hits, kib=256),
    "h2-1k": Work("1 KiB hits over HTTP/2", 1.1, clients.http2_hits, tls=True, http2=True),
    "h2-32k": Work("32 KiB hits over HTTP/2", 1.2, clients.http2_hits, kib=32, tls=True, http2=True),
    "304": Work("A 304 to If-None-Match", 1.5, clients.conditional_hits),
    "tls-256k": Work("256 KiB hits over TLS", 1.2, clients.tls_hits, kib=256, tls=True),
    "miss": Work("8 KiB misses in a full cache", 1.1, clients.misses, kib=8, fills=True),
    "post": Work("Small POSTs", 1.0, clients.posts, uncached=True),
    "handshake": Work("Full TLS handshakes", 1.0, clients.full_handshakes, tls=True, http2=True),
    "resumed": Work("Resumed TLS handshakes", 1.0, clients.resumed_handshakes, tls=True),
    "1k": Work("1 KiB hits", 1.3),
    "32k": Work("32 KiB hits", 1.3, kib=32),
    "256k": Work("256 KiB hits", 1.2, kib=256),
    "keys": Work("Hits over 100,000 keys", 1.1, keys=100_000),
    "tls": Work("Hits over TLS", 1.1, tls=True),
    "log": Work("Hits with the access log on", 1.1, access_log=True),
    "pass": Work("Uncached pass-through", 1.0, uncached=True),
    "connect": Work("A new connection for each hit", 1.0, reconnect=True),
}
HERDLESS_ALONE: dict[str, Row] = {"memory": memory.measure, "compressed": compressed.measure,
                                  "preset": preset.measure}
ROWS: dict[str, Row] = {**{name: partial(rates.compare, work) for name, work in WORK.items()},
                        "latency": latency.compare, "waiters": waiters.compare, **HERDLESS_ALONE}
SERVERS = {"openssl" if name == NEW_OPENSSL else name.lower().replace(" ", ""): name for name in NAMES}


def main(rows: list[str], plan: Plan, picture: Path) -> Targets:
    if SERVER_CPU == LOAD_CPU:
        raise SystemExit("the benchmark needs two processors")
    os.sched_setaffinity(0, {LOAD_CPU})
    raise_descriptor_limit()
    results = []
    with serving() as origin:
        for name in rows:
            if HERDLESS in plan.servers or name not in HERDLESS_ALONE:
                start = time.monotonic()
                print(f"{name}:", end=" ", file=sys.stderr, flush=True)
                results.append(ROWS[name](origin, plan))
                print(f"{time.monotonic() - start:.0f} s", file=sys.stderr)
    comparisons = [row for row in results if isinstance(row, Comparison) and row.samples]
    findings = [row for row in results if isinstance(row, Finding)]
    tables.print_tables(comparisons, findings, plan)
    if comparisons:
        chart.draw(comparisons, picture)
        print(f"\nThe chart is in {picture}")
    return tables.targets_of(comparisons, findings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="loadtest/run hits", description=__doc__)
    parser.add_argument("--rounds", type=int, default=9,
                        help="of each row; a rate has three times as many, of half the length (%(default)s)")
    parser.add_argument("--seconds", type=float, default=0.3, help="of each measurement (%(default)s)")
    parser.add_argument("--only", nargs="+", choices=ROWS, default=list(ROWS), metavar="ROW", help="%(choices)s")
    parser.add_argument("--servers", nargs="+", type=str.lower, choices=SERVERS, default=list(SERVERS),
                        metavar="NAME", help="%(choices)s")
    parser.add_argument("--picture", type=Path, default=ROOT / "build" / "hits.png", metavar="PATH")
    options = parser.parse_args()
    if options.rounds < 1 or options.seconds < 0.01:
        parser.error("it takes at least one round of 0.01 seconds")
    chosen = [name for option, name in SERVERS.items()
              if option in options.servers and (name not in (CURRENT_NGINX, NEW_OPENSSL) or current_nginx())]
    main(options.only, Plan(options.rounds, options.seconds, chosen), options.picture).finish()
