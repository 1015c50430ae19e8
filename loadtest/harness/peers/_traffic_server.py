"""Traffic Server in a scratch runroot. It runs without traffic_manager, and so opens no management port."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from loadtest.harness.peers.setup import Setup
from loadtest.harness.processes import Server, free_port, running, scratch_folder, wait_until

Records = dict[str, int | float | str]

RECORDS: Records = {
    "admin.user_id": "#-1",  # stay the user who started it
    "crash_log_helper": "NULL",
    "exec_thread.autoconfig": 0,
    "exec_thread.limit": 1,
    "accept_threads": 0,
    "task_threads": 1,
    "http.keep_alive_post_out": 1,
    "net.listen_backlog": 4096,
    "http.wait_for_cache": 2,
    "cache.ram_cache.use_seen_filter": 0,
    "cache.min_average_object_size": 1024,
    "dns.nameservers": "127.0.0.1",  # never asked, since the origin is an address
    "dns.resolv_conf": "NULL",
    "log.rolling_enabled": 0,
    "log.max_secs_per_buffer": 1,
    "log.periodic_tasks_interval": 1,
    "log.log_buffer_size": 64 << 10,
}
# Its guide's "Reducing Origin Server Requests": all but one request retry the cache until the page is there.
COLLAPSE: Records = {
    "cache.enable_read_while_writer": 1,
    "http.background_fill_active_timeout": 0,
    "http.background_fill_completed_threshold": 0.0,
    "http.cache.max_open_read_retries": 1000,
    "http.cache.open_read_retry_time": 10,
    "http.cache.open_write_fail_action": 5,
}
RANGES = " @plugin=cache_range_requests.so"  # Debian does not build its slice plugin
COMBINED_LOG = {
    "formats": [{"name": "combined", "format": '%<chi> - - [%<cqtn>] "%<cqtx>" %<pssc> %<pscl> '
                                               '"%<{Referer}cqh>" "%<{User-Agent}cqh>"'}],
    "logs": [{"filename": "access", "format": "combined", "mode": "ascii"}],
}


def _records_text(records: Records) -> str:
    kinds = {int: "INT", float: "FLOAT", str: "STRING"}
    return "\n".join(f"CONFIG proxy.config.{name} {kinds[type(value)]} {value}" for name, value in records.items())


def _files(folder: Path, port: int, origin_port: int, setup: Setup) -> dict[str, str]:
    tls = setup.certificate
    own_folders = ["sysconfdir", "datadir", "localstatedir", "runtimedir", "logdir", "cachedir"]
    layout = {"prefix": "/usr", "exec_prefix": "/usr", "bindir": "/usr/bin", "sbindir": "/usr/sbin",
              "includedir": "/usr/include", "libdir": "/usr/lib/trafficserver",
              "libexecdir": "/usr/lib/trafficserver/modules", **dict.fromkeys(own_folders, str(folder))}
    return {
        "runroot.yaml": json.dumps(layout),
        "records.config": _records_text({
            **RECORDS, **(COLLAPSE if setup.collapse else {}),
            "http.server_ports": f"{port}:ip-in=127.0.0.1" + (":ssl" if tls else ""),
            "cache.ram_cache.size": setup.memory_bytes,
            "log.logging_enabled": 3 if setup.access_log else 0,
        }),
        "remap.config": f"map {'https' if tls else 'http'}://site.test/ http://127.0.0.1:{origin_port}/"
                        + (RANGES if setup.slices else ""),
        "storage.config": f"{folder} {setup.cache_bytes or 1 << 30}",
        "ssl_multicert.config": f"dest_ip=* ssl_cert_name={tls.chain} ssl_key_name={tls.key}" if tls else "",
        "ip_allow.yaml": json.dumps(
            {"ip_allow": [{"apply": "in", "ip_addrs": "127.0.0.1", "action": "allow", "methods": "ALL"}]}),
        "logging.yaml": json.dumps({"logging": COMBINED_LOG}),
    }


@contextmanager
def traffic_server(origin_port: int, setup: Setup = Setup()) -> Iterator[Server]:
    port = free_port()
    with scratch_folder() as folder:
        for name, text in _files(folder, port, origin_port, setup).items():
            (folder / name).write_text(text + "\n")
        with running(["traffic_server", f"--run-root={folder}/runroot.yaml"], port, setup.cpu) as server:
            wait_until(lambda: b"fully initialized" in (folder / "diags.log").read_bytes().lower(),
                       "Traffic Server to start")
            if setup.cpu is not None:
                server.pin(setup.cpu)
            server.access_log = folder / "access.log"
            yield server
