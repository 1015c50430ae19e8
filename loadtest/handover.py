"""SIGUSR2 replaces the process again and again, under visits, writes, slow renders and purges."""

import argparse
import asyncio
import os
import random
import re
import select
import signal
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress

from loadtest.harness import http2
from loadtest.harness.client import Answer, get, read_answer, request_bytes
from loadtest.harness.processes import Server, free_port, herdless, raise_descriptor_limit, scratch_folder
from loadtest.harness.report import Targets, duration, percentile, print_table
from loadtest.harness.site import Reply, Request, serving
from loadtest.harness.tls import Certificate, self_signed

STABLE = [f"/stable/{number}" for number in range(500)]
EDITED = [f"/edited/{number}" for number in range(20)]
SLOW_RENDER = 1.5
PURGES_A_SECOND = 20
PATIENCE = 20


class Site:
    """Each page is its own target and its version."""

    def __init__(self) -> None:
        self.versions: Counter[str] = Counter()
        self.renders: Counter[tuple[str, str]] = Counter()  # by scheme and target
        self.writes: Counter[str] = Counter()

    async def answer(self, request: Request) -> Reply:
        body = f"{request.target} {self.versions[request.target]}".encode()
        if request.method == "POST":
            self.writes[request.target] += 1
        else:
            self.renders[request.headers["x-forwarded-proto"], request.target] += 1
        await asyncio.sleep(SLOW_RENDER if request.target.startswith("/slow/") else 0.02)
        return Reply(lines=[f"Surrogate-Key: {request.target}"], body=body)


class Clients:
    """None of them tries again, except where GOAWAY says that a request was never begun."""

    def __init__(self, port: int, tls_port: int, certificate: Certificate) -> None:
        self.sent_again = 0
        self._port, self._tls_port, self._tls = port, tls_port, certificate.trusted("h2")
        self._idle: list[tuple[asyncio.StreamReader, asyncio.StreamWriter]] = []
        self._multiplexed: list[http2.Connection] = []
        self._connecting = asyncio.Lock()

    async def new_connection(self, target: str) -> Answer:
        return await get(self._port, target)

    async def kept_alive(self, target: str, body: bytes = b"") -> Answer:
        while self._idle and self._idle[0][0].at_eof():
            self._idle.pop(0)[1].close()
        reader, writer = self._idle.pop(0) if self._idle else await asyncio.open_connection("127.0.0.1", self._port)
        answer = Answer(time.monotonic())
        writer.write(request_bytes(target, [f"Content-Length: {len(body)}"], method="POST") + body if body
                     else request_bytes(target))
        await read_answer(reader, answer)
        if answer.headers.get("connection") == "close":
            writer.close()
        else:
            self._idle.append((reader, writer))
        return answer

    async def post(self, target: str) -> Answer:
        return await self.kept_alive(target, bytes(2000))

    async def stream(self, target: str) -> Answer:
        while True:
            async with self._connecting:
                if not self._multiplexed or not self._multiplexed[-1].usable:
                    self._multiplexed.append(await http2.Connection.open(self._tls_port, self._tls))
            with suppress(http2.NotProcessed):
                return await self._multiplexed[-1].get(target)
            self.sent_again += 1

    async def close(self) -> None:
        for _, writer in self._idle:
            writer.close()
        for connection in self._multiplexed:
            await connection.close()


class Traffic:
    def __init__(self, site: Site, clients: Clients, proxy: Server) -> None:
        self.kinds: dict[str, Callable[[str], Awaitable[Answer]]] = {
            "a new connection": clients.new_connection, "kept alive": clients.kept_alive,
            "HTTP/2": clients.stream, "POST": clients.post}
        self.seconds: dict[str, list[float]] = {kind: [] for kind in self.kinds}
        self.failed: list[str] = []
        self.outdated: list[str] = []
        self.purges = 0
        self.stopping = False
        self._site, self._proxy = site, proxy
        self._purged: Counter[str] = Counter()  # the version that each page had at its last acknowledged purge

    async def visit(self, kind: str, target: str) -> None:
        oldest, start = self._purged[target], time.monotonic()
        try:
            answer = await asyncio.wait_for(self.kinds[kind](target), PATIENCE)
            name, _, version = answer.body.decode().partition(" ")
            if not answer.ok or name != target:
                self.failed.append(f"{kind}, {target}: status {answer.status}, {answer.body[:80]!r}")
            elif int(version) < oldest:
                self.outdated.append(f"{kind}, {target}: {answer.outcome} of version {version}, not {oldest}")
        except (OSError, EOFError) as error:
            self.failed.append(f"{kind}, {target}: {error!r}")
        self.seconds[kind].append(time.monotonic() - start)

    async def visits(self, rate: float) -> None:
        """Open-loop. A new slow page is in demand every half second, so some are always being rendered."""
        chance, due, writes = random.Random(1), time.monotonic(), 0
        async with asyncio.TaskGroup() as visits:
            while not self.stopping:
                due += chance.expovariate(rate)
                await asyncio.sleep(due - time.monotonic())
                kind = chance.choices(list(self.kinds), [3, 3, 3, 1])[0]
                if kind == "POST":
                    writes += 1
                    target = f"/write/{writes}"
                else:
                    slow = f"/slow/{int(due * 2) - chance.randrange(4)}"
                    target = chance.choices([chance.choice(STABLE), chance.choice(EDITED), slow], [70, 27, 3])[0]
                visits.create_task(self.visit(kind, target))

    async def edits(self) -> None:
        chance = random.Random(2)
        while not self.stopping:
            target = chance.choice(EDITED)
            self._site.versions[target] += 1
            self.purges += 1
            try:
                await asyncio.to_thread(self._proxy.admin, "/purge", {"tag": target})
                self._purged[target] = self._site.versions[target]
            except OSError as error:
                self.failed.append(f"the purge of {target}: {error!r}")
            await asyncio.sleep(1 / PURGES_A_SECOND)


async def until(condition: Callable[[], object], what: str, proxy: Server) -> None:
    deadline = time.monotonic() + 40
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}:\n{proxy.output.read_text()}")
        await asyncio.sleep(0.01)


async def end(pid: int, number: signal.Signals, proxy: Server) -> None:
    """Signals a process, which need not be our child, and waits for it to exit."""
    process = os.pidfd_open(pid)
    signal.pidfd_send_signal(process, number)
    await until(lambda: select.select([process], [], [], 0)[0], f"process {pid} to exit", proxy)
    os.close(process)


def newest_process(proxy: Server) -> int:
    return int([proxy.process.pid, *re.findall(r"handed over to process (\d+)", proxy.output.read_text())][-1])


async def hand_over(proxy: Server, traffic: Traffic, times: int, rate: float) -> float:
    """Gives the seconds that the load lasted."""
    start = time.monotonic()
    load = asyncio.gather(traffic.visits(rate), traffic.edits())
    for _ in range(times):
        await asyncio.sleep(2)
        await end(newest_process(proxy), signal.SIGUSR2, proxy)
    await asyncio.sleep(2)
    traffic.stopping = True
    seconds = time.monotonic() - start
    await load
    return seconds


def judge(site: Site, traffic: Traffic, times: int, seconds: float) -> Targets:
    print_table(f"{times} handovers in {seconds:.0f} s", ["Requests", "Count", "p50", "p99", "Slowest"],
                ([kind, len(taken), *(duration(percentile(taken, share)) for share in (0.5, 0.99, 1))]
                 for kind, taken in traffic.seconds.items()))
    fresh = {page: count for page, count in site.renders.items() if page[1] not in EDITED}
    again = [f"{scheme} {target}: {count} renders" for (scheme, target), count in fresh.items() if count > 1]
    for line in traffic.failed[:10] + traffic.outdated[:10] + again[:10]:
        print(line)
    requests = sum(map(len, traffic.seconds.values()))
    slow = sum(target.startswith("/slow/") for _, target in fresh)
    twice = sum(count > 1 for count in site.writes.values())
    targets = Targets()
    targets.check(not traffic.failed, f"{requests} requests, {requests / seconds:.0f}/s: {len(traffic.failed)} failed")
    targets.check(not again, f"{len(fresh)} fresh pages, {slow} of them slow: {len(again)} rendered again")
    targets.check(not traffic.outdated, f"{traffic.purges} purges: {len(traffic.outdated)} requests got a purged page")
    targets.check(not twice, f"{len(site.writes)} POSTs: {twice} reached the origin twice")
    return targets


async def main(times: int, rate: float) -> Targets:
    site, port, tls_port = Site(), free_port(), free_port()
    with scratch_folder() as folder:
        certificate = self_signed(folder)
        async with serving(site.answer) as origin_port:
            with herdless({"origin": f"http://127.0.0.1:{origin_port}", "defaults": {"ttl": "1h", "beta": 0},
                           "listen": [f"127.0.0.1:{port}", certificate.listener(tls_port)],
                           "cache": {"snapshot": str(folder / "cache.db"), "snapshot_interval": "1s"}},
                          port=port) as proxy:
                clients = Clients(port, tls_port, certificate)
                for first in range(0, len(STABLE), 50):
                    await asyncio.gather(*(fetch(target) for target in STABLE[first:first + 50]
                                           for fetch in (clients.new_connection, clients.stream)))
                traffic = Traffic(site, clients, proxy)
                seconds = await hand_over(proxy, traffic, times, rate)
                await clients.close()
                await end(newest_process(proxy), signal.SIGTERM, proxy)
                log = proxy.output.read_text()
    targets = judge(site, traffic, times, seconds)
    print(f"\n{clients.sent_again} HTTP/2 requests crossed a GOAWAY, and went on a new connection.")
    handovers = log.count("handed over to process")
    targets.check(handovers == times, f"{times} signals: {handovers} handovers")
    if traffic.failed or handovers != times:
        print(log)
    return targets


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="loadtest/run handover", description=__doc__)
    parser.add_argument("--times", type=int, default=10, help="handovers (default: %(default)s)")
    parser.add_argument("--rate", type=float, default=1000, help="requests a second (default: %(default)s)")
    options = parser.parse_args()
    raise_descriptor_limit()
    asyncio.run(main(options.times, options.rate)).finish()
