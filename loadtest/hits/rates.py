"""Requests per second of server CPU, for each kind of work."""

import subprocess
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from loadtest.hits import load
from loadtest.hits.load import Traffic
from loadtest.hits.origin import SERVER_CPU, Origin, noise
from loadtest.hits.rounds import Comparison, Plan, Unit, interleave
from loadtest.hits.servers import FLOOR, started
from loadtest.harness.peers import Certificate, Setup, open_files_for
from loadtest.harness.processes import Server, scratch_folder, wait_until


@dataclass(frozen=True)
class Work:
    title: str
    target: float
    kib: int = 1
    keys: int = 1
    tls: bool = False
    access_log: bool = False
    uncached: bool = False
    reconnect: bool = False

    def unable(self) -> list[str]:
        beyond_the_floor = self.keys > 1 or self.tls or self.access_log or self.uncached
        return [FLOOR] * beyond_the_floor + ["Varnish"] * self.tls


@contextmanager
def ecdsa_certificate() -> Iterator[Certificate]:
    with scratch_folder() as folder:
        made = Certificate(folder / "chain.pem", folder / "key.pem")
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-subj", "/CN=site.test", "-out", made.chain, "-keyout", made.key],
                       check=True, capture_output=True)
        yield made


def warm(server: Server, traffic: Traffic) -> None:
    """Twice, since nginx and Traffic Server bring a page into their memory on its first hit."""
    for _ in range(2):
        load.run(server, traffic, "fill")


def _passed_on(name: str, server: Server, traffic: Traffic, origin: Origin, seconds: float) -> tuple[int, float]:
    before = origin.counts()
    requests, cpu_seconds = load.cost(server, traffic, seconds)
    connections, fetches = (after - earlier for after, earlier in zip(origin.counts(), before))
    if fetches < requests or connections > 2 * traffic.connections + requests / 100:
        raise SystemExit(f"{name}: {requests} requests reached the origin as {fetches}, on {connections} connections")
    return requests, cpu_seconds


def _check_log(name: str, server: Server, requests: int) -> None:
    """A server that drops lines has done less work than the others."""
    log = server.access_log
    wait_until(lambda: log and log.exists() and log.read_bytes().count(b"Firefox") >= 0.99 * requests,
               f"{name} to log its {requests} requests", 15)


def _note(work: Work, plan: Plan) -> str:
    if work.tls:
        return "Varnish has no TLS."
    if "nginx" in plan.servers and (files := open_files_for(work.keys)) < work.keys:
        return f"The hard limit on descriptors lets nginx keep only {files:,} of its {work.keys:,} files open."
    return ""


def compare(work: Work, origin: Origin, plan: Plan) -> Comparison:
    size = work.kib * 1024
    pages = origin.publish("uncached" if work.uncached else f"{work.kib}k", noise(size, work.keys), work.keys)
    traffic = Traffic(pages, tls=work.tls, reconnect=work.reconnect, spin=not work.uncached)
    served: Counter[str] = Counter()

    def measure(name: str) -> float:
        if work.uncached:
            requests, cpu_seconds = _passed_on(name, servers[name], traffic, origin, plan.seconds)
        else:
            with origin.left_alone(name):
                requests, cpu_seconds = load.cost(servers[name], traffic, plan.seconds)
        served[name] += requests
        return requests / cpu_seconds / 1000

    with ecdsa_certificate() as certificate:
        setup = Setup(SERVER_CPU, size, work.keys, certificate if work.tls else None, work.access_log, collapse=False)
        with started(plan.without(*work.unable()), origin.port, setup, pages) as servers:
            for server in servers.values():
                warm(server, traffic)
            samples = interleave(servers, plan.rounds, measure)
            if work.access_log:
                for name, server in servers.items():
                    _check_log(name, server, served[name])
    return Comparison(work.title, Unit.RATE, samples, work.target, _note(work, plan))
