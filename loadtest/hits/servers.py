"""The servers under test, started alike."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from loadtest.hits.origin import Pages
from loadtest.harness import peers, processes
from loadtest.harness.peers import Setup
from loadtest.harness.processes import ROOT, Server, free_port, running, scratch_folder

HERDLESS, FLOOR = "herdless", "floor"
PEERS: dict[str, Callable[[int, Setup], AbstractContextManager[Server]]] = {
    "nginx": peers.nginx,
    "HAProxy": peers.haproxy,
    "Varnish": peers.varnish,
    "Traffic Server": peers.traffic_server,
}
NAMES = [HERDLESS, *PEERS, FLOOR]


@contextmanager
def herdless(origin_port: int, setup: Setup) -> Iterator[Server]:
    port = free_port()
    config: dict[str, Any] = {"origin": f"http://127.0.0.1:{origin_port}", "workers": 1,
                              "cache": {"max_memory": "2GiB"}}
    with scratch_folder() as folder:
        if setup.certificate:
            config["listen"] = [{"address": f"127.0.0.1:{port}",
                                 "tls": [{"cert": str(setup.certificate.chain), "key": str(setup.certificate.key)}]}]
        if setup.access_log:
            config["log"] = {"access": str(folder / "access.log"), "format": "combined"}
        with processes.herdless(config, setup.cpu, port) as server:
            server.access_log = folder / "access.log"
            yield server


def _start(name: str, origin_port: int, setup: Setup, pages: Pages) -> AbstractContextManager[Server]:
    if name == FLOOR:
        port = free_port()
        return running([ROOT / "build" / "bench_floor", port, pages.first_body], port, setup.cpu)
    return herdless(origin_port, setup) if name == HERDLESS else PEERS[name](origin_port, setup)


@contextmanager
def started(names: Iterable[str], origin_port: int, setup: Setup, pages: Pages) -> Iterator[dict[str, Server]]:
    with ExitStack() as stack:
        yield {name: stack.enter_context(_start(name, origin_port, setup, pages)) for name in names}
