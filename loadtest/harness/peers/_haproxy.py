"""HAProxy with its cache, which cannot collapse requests."""

from collections.abc import Iterator
from contextlib import contextmanager

from loadtest.harness.peers.setup import Setup
from loadtest.harness.processes import Server, free_port, running, scratch_folder

COMBINED_LOG = r"""
    log stdout format raw local0
    capture request header Referer len 128
    capture request header User-Agent len 128
    log-format '%ci - - [%trl] %{+Q}r %ST %B %{+Q}[capture.req.hdr(0)] %{+Q}[capture.req.hdr(1)]'"""

# wrk would wait for a body.
NO_LENGTH_ON_304 = "http-after-response del-header content-length if { status 304 }"


@contextmanager
def haproxy(origin_port: int, setup: Setup = Setup()) -> Iterator[Server]:
    port = free_port()
    # Larger buffers mean fewer writes. Of the sizes from 16 to 272 KiB, 64 was fastest for large bodies.
    buffer = 65536 if setup.large_bodies else 16384
    with scratch_folder() as folder:
        tls = ""
        if setup.certificate:
            (folder / "site.pem").write_text(setup.certificate.chain.read_text() + setup.certificate.key.read_text())
            tls = f"ssl crt {folder}/site.pem" + " alpn h2,http/1.1" * setup.http2
        (folder / "haproxy.cfg").write_text(f"""
            global
                nbthread 1
                maxconn 4000
                tune.bufsize {buffer}
            defaults
                mode http
                option tcp-smart-accept
                timeout connect 5s
                timeout client 60s
                timeout server 60s
            cache pages
                total-max-size {(setup.cache_bytes or 512 << 20) >> 20}
                max-object-size 1048576
                max-age 3600
            listen site
                bind 127.0.0.1:{port} {tls or "defer-accept"}
                {COMBINED_LOG if setup.access_log else ""}
                http-reuse always
                http-request cache-use pages
                http-response cache-store pages
                {NO_LENGTH_ON_304 if setup.conditional else ""}
                server app 127.0.0.1:{origin_port}
            \n""")
        with running(["haproxy", "-db", "-f", folder / "haproxy.cfg"], port, setup.cpu) as server:
            server.access_log = server.output
            yield server
