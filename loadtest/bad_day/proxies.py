"""herdless with a TTL and the number of workers, and its peers with all that helps on any site."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from loadtest.bad_day.site import WORKERS
from loadtest.bad_day.troubles import Door
from loadtest.harness import peers, processes

# Neither peer can queue, so they leave that to the app's backlog, as far as it still answers within 0.5 s.
CONNECTIONS = 4 * WORKERS


@contextmanager
def herdless(origin_port: int) -> Iterator[Door]:
    with processes.herdless({"origin": {"url": f"http://127.0.0.1:{origin_port}", "max_concurrency": WORKERS},
                             "defaults": {"ttl": "1h"}}) as server:
        yield Door(server.port, server.admin_port, True)


@contextmanager
def nginx(origin_port: int) -> Iterator[Door]:
    with peers.nginx(origin_port, upstream=f"max_conns={CONNECTIONS} max_fails=0",
                     http="limit_req_zone $binary_remote_addr zone=clients:10m rate=10r/s; error_log /dev/null;",
                     location="""limit_req zone=clients burst=50 nodelay; proxy_cache_background_update on;
                                 proxy_cache_use_stale updating error timeout http_500 http_429;""") as server:
        yield Door(server.port, 0, False)


@contextmanager
def varnish(origin_port: int) -> Iterator[Door]:
    with peers.varnish(origin_port, backend=f".max_connections = {CONNECTIONS};", vcl="""
            import vsthrottle; import xkey;
            sub vcl_recv {
                if (req.method == "PURGE") { return (synth(200, "Purged " + xkey.purge(req.http.xkey))); }
                if (vsthrottle.is_denied(client.identity, 50, 5s)) { return (synth(429)); }
            }""") as server:
        yield Door(server.port, server.port, False)


PROXIES: dict[str, Callable[[int], AbstractContextManager[Door]]] = {
    "herdless": herdless, "nginx": nginx, "Varnish": varnish}
