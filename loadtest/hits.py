"""Hits per second of server CPU, beside Debian's nginx and HAProxy."""

import argparse
import asyncio
import os
import random
import re
import statistics
import subprocess
from contextlib import ExitStack

from loadtest.harness import peers
from loadtest.harness.client import get
from loadtest.harness.processes import Server, herdless, scratch_folder
from loadtest.harness.report import Targets, print_table

SIZES_KIB = (1, 32, 256)
BROWSER = [
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Language: en-US,en;q=0.5",
    "Accept-Encoding: gzip, deflate, br",
    "Referer: http://site.test/",
    "Sec-Fetch-Dest: document",
    "Sec-Fetch-Mode: navigate",
    "Sec-Fetch-Site: same-origin",
    "Connection: keep-alive",
]


def hits_per_cpu_second(server: Server, target: str, seconds: int, cpu: int) -> float:
    headers = [word for line in ["Host: site.test", *BROWSER] for word in ("-H", line)]
    before = server.cpu_seconds()
    text = subprocess.run(["taskset", "-c", str(cpu), "wrk", "-t1", "-c64", f"-d{seconds}s", *headers,
                           f"http://127.0.0.1:{server.port}{target}"],
                          check=True, capture_output=True, text=True).stdout
    count = re.search(r"(\d+) requests in", text)
    if not count or "Non-2xx" in text or "Socket errors" in text:
        raise SystemExit(text)
    return int(count[1]) / (server.cpu_seconds() - before)


def main(rounds: int, seconds: int) -> Targets:
    server_cpu, load_cpu = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
    targets = Targets()
    rows = []
    with scratch_folder() as folder, peers.nginx_with(
            "", f"root {folder}; expires 1h; access_log {folder}/renders;") as origin:
        for kib in SIZES_KIB:
            page = random.Random(kib).randbytes(kib * 1024)
            target = f"/{kib}.bin"
            (folder / target[1:]).write_bytes(page)
            with ExitStack() as stack:
                servers = {name: stack.enter_context(server) for name, server in {
                    "herdless": herdless({"origin": f"http://127.0.0.1:{origin.port}", "workers": 1}, server_cpu),
                    "nginx": peers.nginx(origin.port, server_cpu,
                                         location="sendfile on; tcp_nopush on;" if kib >= 32 else ""),
                    "HAProxy": peers.haproxy(origin.port, server_cpu),
                }.items()}
                for server in list(servers.values()) * 2:
                    if asyncio.run(get(server.port, target, BROWSER[:-1])).body != page:
                        raise SystemExit("a wrong body")
                renders = (folder / "renders").stat().st_size
                rates: dict[str, list[float]] = {name: [] for name in servers}
                for name in list(servers) * rounds:
                    rates[name].append(hits_per_cpu_second(servers[name], target, seconds, load_cpu) / 1000)
                if (folder / "renders").stat().st_size != renders:
                    raise SystemExit("some requests were not hits")
            ours, *theirs = (statistics.median(own) for own in rates.values())
            rows.append([f"{kib} KiB", *(f"{statistics.median(own):.1f} ({min(own):.1f} to {max(own):.1f})"
                                         for own in rates.values()), f"{ours / max(theirs):.2f}x"])
            targets.check(ours >= max(theirs), f"{kib} KiB: at least the faster peer")
    print_table(f"Thousands of hits per server CPU-second: median (range) of {rounds}",
                ["Body", *rates, "To the faster peer"], rows)
    return targets


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="loadtest/run hits", description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=int, default=2, help="of each measurement (2)")
    options = parser.parse_args()
    main(options.rounds, options.seconds).finish()
