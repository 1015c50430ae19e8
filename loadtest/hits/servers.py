"""The servers under test, started alike."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from loadtest.hits.origin import Pages
from loadtest.harness import peers, processes
from loadtest.harness.peers import Setup
from loadtest.harness.processes import ROOT, Server, free_port, running, scratch_folder

HERDLESS, FLOOR, H2O, CURRENT_NGINX = "herdless", "floor", "H2O", "current nginx"
# The same program, with the libraries that the current nginx brings. Their AES is several times as fast.
NEW_OPENSSL = "herdless, its OpenSSL"
PEERS: dict[str, Callable[[int, Setup], AbstractContextManager[Server]]] = {
    "nginx": peers.nginx,
    CURRENT_NGINX: lambda port, setup: peers.nginx(port, setup, program=peers.current_nginx()),
    "HAProxy": peers.haproxy,
    "Varnish": peers.varnish,
    "Traffic Server": peers.traffic_server,
}
NAMES = [HERDLESS, *PEERS, NEW_OPENSSL, H2O, FLOOR]


@contextmanager
def herdless(origin_port: int, setup: Setup, env: dict[str, str] | None = None, **settings: Any) -> Iterator[Server]:
    """On its defaults, but for one worker."""
    port = free_port()
    origin = {"url": f"http://127.0.0.1:{origin_port}", **({"reuse": "always"} if setup.reuses_for_posts else {})}
    config: dict[str, Any] = {"origin": origin, "workers": 1, **settings}
    if setup.cache_bytes:
        config["cache"] = {"max_memory": f"{setup.cache_bytes >> 20}MiB"}
    with scratch_folder() as folder:
        if setup.certificate:
            config["listen"] = [{"address": f"127.0.0.1:{port}",
                                 "tls": [{"cert": str(setup.certificate.chain), "key": str(setup.certificate.key)}]}]
        if setup.access_log:
            config["log"] = {"access": str(folder / "access.log"), "format": "combined"}
        with processes.herdless(config, setup.cpu, port, env=env) as server:
            server.access_log = folder / "access.log"
            yield server


def _start(name: str, origin_port: int, setup: Setup, pages: Pages) -> AbstractContextManager[Server]:
    if name == FLOOR:
        port = free_port()
        return running([ROOT / "build" / "bench_floor", port, pages.first_body], port, setup.cpu)
    if name == NEW_OPENSSL and (nginx := peers.current_nginx()):
        libraries = nginx.parent.parent / "lib"
        return herdless(origin_port, setup, {"LD_PRELOAD": f"{libraries}/libssl.so.3 {libraries}/libcrypto.so.3"})
    if name == H2O:
        return peers.h2o(pages.folder.parent, setup)
    return herdless(origin_port, setup) if name == HERDLESS else PEERS[name](origin_port, setup)


@contextmanager
def started(names: Iterable[str], origin_port: int, setup: Setup, pages: Pages) -> Iterator[dict[str, Server]]:
    with ExitStack() as stack:
        yield {name: stack.enter_context(_start(name, origin_port, setup, pages)) for name in names}
