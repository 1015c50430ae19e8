"""Requests per second of server CPU, for each kind of work."""

import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from loadtest.hits import load
from loadtest.hits.clients import Client, conditional_hits, hits
from loadtest.hits.load import SETTLE, Traffic
from loadtest.hits.origin import SERVER_CPU, Origin, Pages, noise
from loadtest.hits.rounds import Comparison, Plan, Unit, race
from loadtest.hits.servers import FLOOR, H2O, NEW_OPENSSL, started
from loadtest.harness.peers import Certificate, Setup, open_files_for
from loadtest.harness.processes import Server, scratch_folder, wait_until

DEFAULT_MEMORY = 256 << 20


@dataclass(frozen=True)
class Work:
    title: str
    target: float
    client: Client | None = None  # or our own
    kib: int = 1
    keys: int = 1
    tls: bool = False
    http2: bool = False
    access_log: bool = False
    uncached: bool = False
    fills: bool = False  # a full cache
    reconnect: bool = False

    @property
    def reaches_origin(self) -> bool:
        return self.uncached or self.fills

    def unable(self) -> list[str]:
        beyond_the_floor = (self.client not in (None, hits) or self.keys > 1 or self.tls or self.access_log
                            or self.uncached)
        return ([FLOOR] * beyond_the_floor + ["Varnish" if self.tls else NEW_OPENSSL]
                + [H2O] * (not self.http2))


@contextmanager
def ecdsa_certificate() -> Iterator[Certificate]:
    with scratch_folder() as folder:
        made = Certificate(folder / "chain.pem", folder / "key.pem")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=site.test", "-out", made.chain, "-keyout", made.key],
                       check=True, capture_output=True)
        yield made


def _works_on(server: Server) -> bool:
    before = server.cpu_seconds()
    time.sleep(0.1)
    return server.cpu_seconds() - before > 0.03


def warm(server: Server, traffic: Traffic) -> None:
    """Twice, since nginx and Traffic Server bring a page into their memory on its first hit. Then for as long as hits
    leave work behind, as they do until herdless has tried to compress each page once."""
    for turn in range(30):
        load.run(server, traffic, "fill")
        if turn > 0 and not _works_on(server):
            return


def cost(client: Client, server: Server, pages: Pages, seconds: float) -> tuple[int, float]:
    before = server.cpu_seconds()
    requests = client(server, pages, seconds)
    time.sleep(SETTLE)
    return requests, server.cpu_seconds() - before


def _passed_on(name: str, origin: Origin, run: Callable[[], tuple[int, float]]) -> tuple[int, float]:
    before = origin.counts()
    requests, cpu_seconds = run()
    connections, fetches = (after - earlier for after, earlier in zip(origin.counts(), before))
    if fetches < requests or connections > 256 + requests / 100:
        raise SystemExit(f"{name}: {requests} requests reached the origin as {fetches}, on {connections} connections")
    return requests, cpu_seconds


def _overfill(client: Client, server: Server, pages: Pages, size: int) -> None:
    sent = 0
    while sent < 1.1 * DEFAULT_MEMORY:
        sent += client(server, pages, 1) * size


def _check_log(name: str, server: Server, requests: int) -> None:
    """A server that drops lines has done less work than the others."""
    log = server.access_log
    wait_until(lambda: log and log.exists() and log.read_bytes().count(b"Firefox") >= 0.99 * requests,
               f"{name} to log its {requests} requests", 15)


def _note(work: Work, plan: Plan) -> str:
    if "nginx" in plan.servers and (files := open_files_for(work.keys)) < work.keys:
        return f"The hard limit on descriptors lets nginx keep only {files:,} of its {work.keys:,} files open."
    return ""


def compare(work: Work, origin: Origin, plan: Plan) -> Comparison:
    size = work.kib * 1024
    pages = origin.publish("uncached" if work.uncached else f"{work.kib}k", noise(size, work.keys), work.keys)
    traffic = Traffic(pages, tls=work.tls, reconnect=work.reconnect, spin=not work.uncached)
    served: Counter[str] = Counter()

    def run(server: Server) -> tuple[int, float]:
        # Short turns, since a shared machine's speed changes within a second.
        seconds = plan.seconds / 2
        return cost(work.client, server, pages, seconds) if work.client else load.cost(server, traffic, seconds)

    def measure(name: str) -> float:
        if work.reaches_origin:
            requests, cpu_seconds = _passed_on(name, origin, lambda: run(servers[name]))
        else:
            with origin.left_alone(name):
                requests, cpu_seconds = run(servers[name])
        served[name] += requests
        return requests / cpu_seconds / 1000

    with ecdsa_certificate() as certificate:
        setup = Setup(SERVER_CPU, size, work.keys, certificate if work.tls else None, work.http2,
                      DEFAULT_MEMORY if work.fills else None, work.access_log, collapse=False,
                      reuses_for_posts=work.uncached and work.client is not None,
                      conditional=work.client is conditional_hits)
        with started(plan.without(*work.unable()), origin.port, setup, pages) as servers:
            for server in servers.values():
                warm(server, traffic)
                if work.fills and work.client:
                    _overfill(work.client, server, pages, size)
            samples = race(servers, 3 * plan.rounds, measure)
            if work.access_log:
                for name, server in servers.items():
                    _check_log(name, server, served[name])
    return Comparison(work.title, Unit.RATE, samples, work.target, _note(work, plan))
