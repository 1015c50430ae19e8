"""Drives native/load.cpp."""

import json
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from loadtest.hits.origin import LOAD_CPU, Pages
from loadtest.harness.client import BROWSER, request_bytes
from loadtest.harness.processes import ROOT, Server, pinned

SETTLE = 0.02  # for loggers to catch up, on the server's account


@dataclass(frozen=True)
class Traffic:
    pages: Pages
    connections: int = 64
    tls: bool = False
    reconnect: bool = False
    # On loopback a server pays for waking a client that sleeps. But one that spins would starve the origin.
    spin: bool = True
    zipf: float = 0  # the exponent of the keys' popularity


@dataclass(frozen=True)
class Outcome:
    requests: int
    started: float
    ended: float
    latencies: list[float]  # of an open loop


class Load:
    def __init__(self, process: "subprocess.Popen[str]", port: int) -> None:
        assert process.stdin and process.stdout
        self._input, self._output, self._port = process.stdin, process.stdout, port
        self._read_line()

    def start(self) -> None:
        print(file=self._input, flush=True)

    def outcome(self) -> Outcome:
        return Outcome(**json.loads(self._read_line()))

    def _read_line(self) -> str:
        if line := self._output.readline():
            return line
        raise SystemExit(f"the load on port {self._port} failed")


@contextmanager
def connected(server: Server, traffic: Traffic, shape: str, **settings: float) -> Iterator[Load]:
    connection = "Connection: close" if traffic.reconnect else "Connection: keep-alive"
    arguments = {"shape": shape, "port": server.port, "connections": traffic.connections, "tls": int(traffic.tls),
                 "request": request_bytes(traffic.pages.prefix + "{}", [*BROWSER, connection]).decode(),
                 "keys": traffic.pages.keys, "bodies": traffic.pages.folder, "spin": int(traffic.spin),
                 "zipf": traffic.zipf, **settings}
    command = [ROOT / "build" / "bench_load", *(word for pair in arguments.items() for word in pair)]
    with subprocess.Popen(pinned(command, LOAD_CPU), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        yield Load(process, server.port)


def run(server: Server, traffic: Traffic, shape: str, **settings: float) -> Outcome:
    with connected(server, traffic, shape, **settings) as load:
        load.start()
        return load.outcome()


def cost(server: Server, traffic: Traffic, seconds: float) -> tuple[int, float]:
    """The requests of a closed loop, and the server's CPU-seconds for them."""
    with connected(server, traffic, "closed", seconds=seconds) as load:
        before = server.cpu_seconds()
        load.start()
        requests = load.outcome().requests
        time.sleep(SETTLE)
        return requests, server.cpu_seconds() - before
