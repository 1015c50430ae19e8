"""Debian's proxies, each set up as its own documentation advises."""

from collections.abc import Iterator
from contextlib import contextmanager

from loadtest.harness.processes import Server, free_port, running, scratch_folder, wait_until


@contextmanager
def nginx_with(http: str, location: str, cpu: int | None = None) -> Iterator[Server]:
    """FOLDER in either text stands for a scratch folder."""
    port = free_port()
    temp_paths = "".join(f"{kind}_temp_path FOLDER/{kind};"
                         for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    with scratch_folder() as folder:
        (folder / "nginx.conf").write_text(f"""
            daemon off; worker_processes 1; pid FOLDER/pid; worker_rlimit_nofile 20000;
            events {{ worker_connections 16000; }}
            http {{
                access_log off; keepalive_requests 1000000000; {temp_paths} {http}
                server {{ listen 127.0.0.1:{port} backlog=4096; {location} }}
            }}""".replace("FOLDER", str(folder)))
        with running(["nginx", "-e", "stderr", "-c", folder / "nginx.conf"], port, cpu) as server:
            yield server


@contextmanager
def nginx(origin_port: int, cpu: int | None = None, upstream: str = "", location: str = "") -> Iterator[Server]:
    with nginx_with(f"""
            proxy_cache_path FOLDER/cache levels=1:2 keys_zone=pages:64m use_temp_path=off;
            open_file_cache max=10000;
            upstream app {{ server 127.0.0.1:{origin_port} {upstream}; keepalive 64; }}""", f"""
            location / {{
                proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";
                proxy_cache pages; proxy_cache_valid 200 1h; proxy_cache_lock on; {location}
            }}""", cpu) as server:
        yield server


@contextmanager
def haproxy(origin_port: int, cpu: int | None = None) -> Iterator[Server]:
    port = free_port()
    with scratch_folder() as folder:
        (folder / "haproxy.cfg").write_text(f"""
            global
                nbthread 1
                maxconn 4000
            defaults
                mode http
                timeout connect 5s
                timeout client 60s
                timeout server 60s
            cache pages
                total-max-size 512
                max-object-size 1048576
                max-age 3600
            listen site
                bind 127.0.0.1:{port}
                http-reuse always
                http-request cache-use pages
                http-response cache-store pages
                server app 127.0.0.1:{origin_port}
            \n""")
        with running(["haproxy", "-db", "-f", folder / "haproxy.cfg"], port, cpu) as server:
            yield server


@contextmanager
def varnish(origin_port: int, cpu: int | None = None, backend: str = "") -> Iterator[Server]:
    port = free_port()
    with scratch_folder() as folder:
        (folder / "site.vcl").write_text(
            f'vcl 4.1; backend app {{ .host = "127.0.0.1"; .port = "{origin_port}"; {backend} }}\n')
        with running(["varnishd", "-F", "-a", f"127.0.0.1:{port}", "-T", "none", "-j", "none", "-t", "3600",
                      "-n", folder / "state", "-f", folder / "site.vcl", "-s", "malloc,1g"], port, cpu) as server:
            wait_until(lambda: b"Child starts" in server.output.read_bytes(), "Varnish to start")
            yield server
