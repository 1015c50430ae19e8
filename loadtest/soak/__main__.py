"""Mixed traffic against an origin that stalls, resets, truncates and restarts, from clients that stall and vanish."""

import argparse
import asyncio
import random
import sys
import time
from collections import Counter

from loadtest.harness.client import Answer, read_answer, request_bytes
from loadtest.harness.processes import Server, free_port, herdless, raise_descriptor_limit, running
from loadtest.harness.report import Targets, print_table
from loadtest.soak.origin import describe, reset

CLIENTS = 100
HUNG_SECONDS = 60  # several times what all the timeouts of one request add up to
KINDS = {"small": 40, "large": 10, "huge": 1, "vary": 15, "public": 15, "private": 8, "cookie": 4, "echo": 4}


class Visitor:
    def __init__(self, number: int, port: int, counts: Counter[str]) -> None:
        self.chance = random.Random(number)
        self.user = f"user{number}" if number % 4 == 0 else "stranger"
        self.port = port
        self.counts = counts

    async def run(self, until: float) -> None:
        while time.monotonic() < until:
            reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
            try:
                while time.monotonic() < until and await asyncio.wait_for(self.visit(reader, writer), HUNG_SECONDS):
                    await asyncio.sleep(self.chance.random() * 0.02)
            except TimeoutError:
                self.counts["hung"] += 1
            except (OSError, EOFError):
                self.counts["visibly cut short"] += 1
            reset(writer)

    async def visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """False if the connection is not to be used again."""
        chance = self.chance
        kind = chance.choices(list(KINDS), list(KINDS.values()))[0]
        target = f"/{kind}/{int(chance.paretovariate(0.5)) % 500}"
        language, request_id = chance.choice(["de", "en", "fr"]), f"r{chance.getrandbits(64)}"
        lines = [f"Accept-Language: {language}", f"X-Request: {request_id}"]
        if self.user != "stranger":
            lines.append(f"Cookie: _ga=1; user={self.user}")
        upload = chance.randbytes(chance.randrange(1, 100_000)) if kind == "echo" else b""
        if upload:
            lines.append(f"Content-Length: {len(upload)}")
        request = request_bytes(target, lines, method="POST" if upload else "GET") + upload

        habit = chance.choices(["plain", "stalled sending", "stalled reading", "vanished"], [96, 0.5, 0.5, 3])[0]
        cut = len(request) if habit == "plain" else chance.choice([len(request), chance.randrange(len(request))])
        self.counts["requests"] += 1
        writer.write(request[:cut])
        if habit != "plain":
            self.counts[f"clients {habit}"] += 1
            await asyncio.sleep(chance.random() * (0.05 if habit == "vanished" else 7))
        if habit == "vanished":
            return False
        writer.write(request[cut:])
        answer = Answer(0)
        await read_answer(reader, answer)
        self.counts[f"{answer.status} {answer.outcome}"] += 1
        if answer.ok:
            owner = {"public": "anyone", "private": request_id, "cookie": request_id}.get(kind, self.user)
            described = describe(answer.body)
            if not described or not answer.body.endswith(upload):
                self.counts["wrong"] += 1
            elif described != [target, owner, language if kind == "vary" else "any"]:
                self.counts["foreign"] += 1
        return answer.headers.get("connection") != "close"


async def keep_restarting(port: int, until: float, counts: Counter[str]) -> None:
    chance = random.Random(0)
    while time.monotonic() < until:
        with running([sys.executable, "-m", "loadtest.soak.origin", port], port) as origin:
            await asyncio.sleep(min(chance.uniform(10, 40), until - time.monotonic()))
            origin.process.kill()
        counts["origin restarts"] += 1
        await asyncio.sleep(chance.uniform(0, 2))


async def soak(proxy: Server, origin_port: int, seconds: float) -> Counter[str]:
    counts: Counter[str] = Counter()
    until = time.monotonic() + seconds
    await asyncio.gather(keep_restarting(origin_port, until, counts),
                         *(Visitor(number, proxy.port, counts).run(until) for number in range(CLIENTS)))
    return counts


def main(seconds: float) -> Targets:
    origin_port = free_port()
    with herdless({"origin": {"url": f"http://127.0.0.1:{origin_port}", "response_timeout": 3}, "workers": 2,
                   "cache": {"max_memory": "16MiB", "max_object": "1MiB"}, "log": {"access": "/dev/null"},
                   "limits": {"head_timeout": 5, "body_timeout": 5, "send_timeout": 6},
                   "defaults": {"ttl": 1, "stale_if_error": 5, "wait_timeout": 2},
                   "routes": [{"path": "*1", "stale_while_revalidate": 2}, {"path": "*3", "on_busy": "fetch"},
                              {"path": "*5", "on_busy": "reject"}]}) as proxy:
        time.sleep(0.5)
        before = proxy.descriptors()
        counts = asyncio.run(soak(proxy, origin_port, seconds))
        time.sleep(8)  # idle connections to the origin are kept for 4 s
        print_table(f"{seconds:.0f} s, {CLIENTS} clients", ["What", "Count"], sorted(counts.items()))
        targets = Targets()
        targets.check(proxy.process.poll() is None and b"internal error" not in proxy.output.read_bytes(), "no crash")
        for fault in ("wrong", "foreign", "hung"):
            targets.check(counts[fault] == 0, f"{counts[fault]} {fault}")
        targets.check(proxy.descriptors() == before, f"descriptors: {before} before, {proxy.descriptors()} after")
        targets.check(proxy.admin("/stats")["flights"] == 0, "no flight is left")
    return targets


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="loadtest/run soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    raise_descriptor_limit()
    main(parser.parse_args().seconds).finish()
