"""nginx, as an origin and as a cache."""

import resource
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from loadtest.harness.peers.setup import Setup
from loadtest.harness.processes import ROOT, Server, free_port, running, scratch_folder

SPARE_DESCRIPTORS = 2000


def _descriptor_limit() -> int:
    return resource.getrlimit(resource.RLIMIT_NOFILE)[1]


def open_files_for(keys: int) -> int:
    """A descriptor for each key, as far as the hard limit allows."""
    return min(max(keys, 10_000), _descriptor_limit() - SPARE_DESCRIPTORS)


@cache
def current_nginx() -> Path | None:
    """conda-forge's, where micromamba is at hand to install it."""
    folder = ROOT / "build" / "current-nginx"
    if not folder.exists() and shutil.which("micromamba"):
        subprocess.run(["micromamba", "create", "-y", "-q", "-p", folder, "-c", "conda-forge", "nginx"])
    return folder / "sbin" / "nginx" if folder.exists() else None


@contextmanager
def nginx_with(http: str, location: str, cpu: int | None = None, listen: str = "",
               program: Path | None = None) -> Iterator[Server]:
    """FOLDER in either text stands for a scratch folder."""
    port = free_port()
    temp_paths = "".join(f"{kind}_temp_path FOLDER/{kind};"
                         for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    with scratch_folder() as folder:
        (folder / "nginx.conf").write_text(f"""
            daemon off; user nobody nogroup; worker_processes 1; pid FOLDER/pid;
            worker_rlimit_nofile {_descriptor_limit()};
            events {{ worker_connections 16000; }}
            http {{
                access_log off; keepalive_requests 1000000000; {temp_paths} {http}
                server {{ listen 127.0.0.1:{port} backlog=4096 {listen}; {location} }}
            }}""".replace("FOLDER", str(folder)))
        with running([program or "nginx", "-e", "stderr", "-c", folder / "nginx.conf"], port, cpu) as server:
            server.access_log = folder / "access.log"
            yield server


@contextmanager
def nginx(origin_port: int, setup: Setup = Setup(), upstream: str = "", location: str = "",
          http: str = "", program: Path | None = None) -> Iterator[Server]:
    tuning = []
    if setup.collapse:
        tuning.append("proxy_cache_lock on;")
    if setup.large_bodies:
        tuning.append("sendfile on; tcp_nopush on;")
    if setup.slices:
        location += """slice 1m; proxy_cache_key $uri$slice_range; proxy_set_header Range $slice_range;
                       proxy_cache_valid 206 1h;"""
    if setup.access_log:
        tuning.append("access_log FOLDER/access.log combined buffer=64k flush=1s;")
    if setup.certificate:
        tuning.append(f"""ssl_certificate {setup.certificate.chain}; ssl_certificate_key {setup.certificate.key};
                          ssl_protocols TLSv1.3; ssl_session_cache shared:tls:10m; ssl_session_timeout 10m;""")
    size = f"max_size={setup.cache_bytes}" if setup.cache_bytes else ""
    listen = ("ssl" if setup.certificate else "deferred") + " http2" * setup.http2
    with nginx_with(f"""
            proxy_cache_path FOLDER/cache levels=1:2 keys_zone=pages:64m inactive=1h use_temp_path=off {size};
            open_file_cache max={open_files_for(setup.keys)} inactive=1h; open_file_cache_valid 1h; {http}
            upstream app {{
                server 127.0.0.1:{origin_port} {upstream}; keepalive 64; keepalive_requests 1000000000;
            }}""", f"""
            {" ".join(tuning)}
            location / {{
                proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";
                proxy_cache pages; proxy_cache_valid 200 1h; {location}
            }}""", setup.cpu, listen, program) as server:
        yield server
