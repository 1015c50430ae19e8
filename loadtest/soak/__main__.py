"""Mixed traffic against an origin that stalls, resets, truncates and restarts, from clients that stall and vanish."""

import argparse
import asyncio
import random
import ssl
import sys
import time
from collections import Counter
from pathlib import Path

from loadtest.harness.processes import Server, free_port, herdless, raise_descriptor_limit, running, scratch_folder
from loadtest.harness.report import Targets, print_table
from loadtest.harness.tls import self_signed
from loadtest.soak.visitors import Http2Visitor, Visitor

CLIENTS = 100


async def keep_restarting(port: int, until: float, counts: Counter[str]) -> None:
    chance = random.Random(0)
    while time.monotonic() < until:
        with running([sys.executable, "-m", "loadtest.soak.origin", port], port) as origin:
            await asyncio.sleep(min(chance.uniform(10, 40), until - time.monotonic()))
            origin.process.kill()
        counts["origin restarts"] += 1
        await asyncio.sleep(chance.uniform(0, 2))


async def soak(proxy: Server, tls_port: int, tls: ssl.SSLContext, origin_port: int, seconds: float) -> Counter[str]:
    counts: Counter[str] = Counter()
    until = time.monotonic() + seconds
    visitors = [Http2Visitor(number, tls_port, counts, tls) if number % 3 == 0 else Visitor(number, proxy.port, counts)
                for number in range(CLIENTS)]
    await asyncio.gather(keep_restarting(origin_port, until, counts), *(visitor.run(until) for visitor in visitors))
    return counts


def descriptors_beside(folder: Path, proxy: Server) -> int:
    return sum(folder not in link.readlink().parents for link in Path(f"/proc/{proxy.process.pid}/fd").iterdir())


def main(seconds: float, folder: Path) -> Targets:
    origin_port, port, tls_port, certificate = free_port(), free_port(), free_port(), self_signed(folder)
    with herdless({"origin": {"url": f"http://127.0.0.1:{origin_port}", "response_timeout": 3}, "workers": 2,
                   "listen": [f"127.0.0.1:{port}", certificate.listener(tls_port)],
                   "cache": {"max_memory": "16MiB", "max_object": "1MiB",
                             "disk": {"path": str(folder / "disk"), "max_size": "64MiB"}},
                   "log": {"access": "/dev/null"}, "limits": {"head_timeout": 5, "body_timeout": 5, "send_timeout": 6},
                   "defaults": {"ttl": 1, "stale_if_error": 5, "wait_timeout": 2, "esi": True,
                                "headers": {"ignore": ["X-Request"]}},  # only answers that refuse to be shared read it
                   "routes": [{"path": "*1", "stale_while_revalidate": 2}, {"path": "*3", "on_busy": "fetch"},
                              {"path": "*5", "on_busy": "reject"}, {"path": "*6", "ttl": 60},
                              {"path": "*8", "ttl": 60}]}, port=port) as proxy:
        time.sleep(0.5)
        before = descriptors_beside(folder, proxy)
        counts = asyncio.run(soak(proxy, tls_port, certificate.trusted("h2"), origin_port, seconds))
        time.sleep(8)  # idle connections to the origin are kept for 4 s
        print_table(f"{seconds:.0f} s, {CLIENTS} clients", ["What", "Count"], sorted(counts.items()))
        targets = Targets()
        targets.check(proxy.process.poll() is None and b"internal error" not in proxy.output.read_bytes(), "no crash")
        for fault in ("wrong", "foreign", "hung"):
            targets.check(counts[fault] == 0, f"{counts[fault]} {fault}")
        after = descriptors_beside(folder, proxy)
        targets.check(after == before, f"descriptors, without the disk's: {before} before, {after} after")
        targets.check(proxy.admin("/stats")["flights"] == 0, "no flight is left")
    return targets


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="loadtest/run soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    raise_descriptor_limit()
    with scratch_folder() as scratch:
        main(parser.parse_args().seconds, scratch).finish()
