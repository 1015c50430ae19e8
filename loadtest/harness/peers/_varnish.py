"""Varnish, which always collapses requests and has no TLS."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from loadtest.harness.peers.setup import Setup
from loadtest.harness.processes import Server, free_port, running, scratch_folder, wait_until

# A pool for each core at most. With the default queue of 20, a burst of waiters would be dropped.
ONE_CORE = ["thread_pools=1", "thread_pool_min=200", "thread_queue_limit=2000", "listen_depth=4096"]
# The built-in hit-for-miss makes a new marker on every request, and hit-for-pass only one.
HIT_FOR_PASS = 'sub vcl_backend_response { if (beresp.http.Cache-Control ~ "no-store") { return (pass(120s)); } }'


@contextmanager
def varnish(origin_port: int, setup: Setup = Setup(), backend: str = "", vcl: str = "") -> Iterator[Server]:
    port = free_port()
    parameters = [] if setup.cpu is None else [word for parameter in ONE_CORE for word in ("-p", parameter)]
    with scratch_folder() as folder, ExitStack() as stack:
        (folder / "site.vcl").write_text(
            f'vcl 4.1; backend app {{ .host = "127.0.0.1"; .port = "{origin_port}"; {backend} }}\n'
            f'{HIT_FOR_PASS}\n{vcl}\n')
        server = stack.enter_context(running(
            ["varnishd", "-F", "-a", f"127.0.0.1:{port}", "-T", "none", "-j", "none", "-t", "3600", *parameters,
             "-n", folder / "state", "-f", folder / "site.vcl", "-s", f"malloc,{setup.cache_bytes or 1 << 30}"],
            port, setup.cpu))
        wait_until(lambda: b"Child starts" in server.output.read_bytes(), "Varnish to start")
        if setup.access_log:
            server.access_log = folder / "access.log"
            logger = stack.enter_context(
                running(["varnishncsa", "-n", folder / "state", "-w", server.access_log], port, setup.cpu))
            wait_until(server.access_log.exists, "varnishncsa to start")
            server.companions.append(logger.process.pid)
        yield server
