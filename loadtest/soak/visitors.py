"""Clients that check every body, and now and then stall or vanish."""

import asyncio
import gzip
import random
import ssl
import time
import zlib
from collections import Counter
from dataclasses import dataclass

from loadtest.harness import http2
from loadtest.harness.client import Answer, read_answer, request_bytes
from loadtest.soak.origin import FRAGMENTS, SEAM, describe, reset

HUNG_SECONDS = 60  # several times what all the timeouts of one request add up to
KINDS = {"small": 40, "large": 10, "huge": 1, "vary": 15, "public": 15, "private": 8, "cookie": 4, "echo": 4,
         "assembled": 10}


@dataclass(frozen=True)
class Request:
    kind: str
    number: int
    fields: dict[str, str]
    upload: bytes

    @property
    def target(self) -> str:
        return f"/{self.kind}/{self.number}"


class Visitor:
    """Over HTTP/1.1."""

    def __init__(self, number: int, port: int, counts: Counter[str]) -> None:
        self.chance = random.Random(number)
        self.user = f"user{number}" if number % 4 == 0 else "stranger"
        self.port = port
        self.counts = counts

    async def run(self, until: float) -> None:
        while time.monotonic() < until:
            try:
                await self.use_a_connection(until)
            except TimeoutError:
                self.counts["hung"] += 1
            except (OSError, EOFError, http2.NotProcessed):
                self.counts["visibly cut short"] += 1

    async def use_a_connection(self, until: float) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        try:
            while time.monotonic() < until and await asyncio.wait_for(self._visit(reader, writer), HUNG_SECONDS):
                await asyncio.sleep(self.chance.random() * 0.02)
        finally:
            reset(writer)

    def make_request(self, may_upload: bool = True) -> Request:
        chance = self.chance
        kind = chance.choices(list(KINDS), list(KINDS.values()))[0]
        fields = {"accept-language": chance.choice(["de", "en", "fr"]), "x-request": f"r{chance.getrandbits(64)}",
                  "accept-encoding": chance.choice(["gzip", "identity"])}
        if self.user != "stranger":
            fields["cookie"] = f"_ga=1; user={self.user}"
        upload = chance.randbytes(chance.randrange(1, 100_000)) if kind == "echo" and may_upload else b""
        if upload:
            fields["content-length"] = str(len(upload))
        self.counts["requests"] += 1
        return Request(kind, int(chance.paretovariate(0.5)) % 500, fields, upload)

    def check(self, request: Request, answer: Answer) -> None:
        self.counts[f"{answer.status} {answer.outcome}"] += 1
        if not answer.ok:
            return
        self.counts["whole, from the disk"] += "disk" in answer.headers.get("cache-status", "")
        self.counts["whole, with fragments"] += request.kind == "assembled"
        try:
            body = gzip.decompress(answer.body) if "content-encoding" in answer.headers else answer.body
        except (OSError, EOFError, zlib.error):
            body = b""
        kinds, parts = (FRAGMENTS, body.split(SEAM)) if request.kind == "assembled" else ([request.kind], [body])
        if len(parts) != len(kinds) or not all(map(describe, parts)) or not body.endswith(request.upload):
            self.counts["wrong"] += 1
        elif list(map(describe, parts)) != [self._expected(request, kind) for kind in kinds]:
            self.counts["foreign"] += 1

    def _expected(self, request: Request, kind: str) -> list[str]:
        own = request.fields["x-request"]
        return [f"/{kind}/{request.number}", {"public": "anyone", "private": own, "cookie": own}.get(kind, self.user),
                request.fields["accept-language"] if kind == "vary" else "any"]

    async def _visit(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> bool:
        """False if the connection is not to be used again."""
        chance, request = self.chance, self.make_request()
        wire = request_bytes(request.target, [": ".join(field) for field in request.fields.items()],
                             method="POST" if request.upload else "GET") + request.upload
        habit = chance.choices(["plain", "stalled sending", "stalled reading", "vanished"], [96, 0.5, 0.5, 3])[0]
        cut = len(wire) if habit == "plain" else chance.choice([len(wire), chance.randrange(len(wire))])
        writer.write(wire[:cut])
        if habit != "plain":
            self.counts[f"clients {habit}"] += 1
            await asyncio.sleep(chance.random() * (0.05 if habit == "vanished" else 7))
        if habit == "vanished":
            return False
        writer.write(wire[cut:])
        answer = Answer(0)
        await read_answer(reader, answer)
        self.check(request, answer)
        return answer.headers.get("connection") != "close"


class Http2Visitor(Visitor):
    """It asks for four things at once, and leaves in the middle of the last four."""

    def __init__(self, number: int, port: int, counts: Counter[str], tls: ssl.SSLContext) -> None:
        super().__init__(number, port, counts)
        self._tls = tls

    async def use_a_connection(self, until: float) -> None:
        connection = await http2.Connection.open(self.port, self._tls)

        async def ask() -> None:
            request = self.make_request(may_upload=False)
            self.counts["requests over HTTP/2"] += 1
            self.check(request, await asyncio.wait_for(connection.get(request.target, request.fields), HUNG_SECONDS))

        try:
            while time.monotonic() < until and self.chance.random() > 0.05:
                await asyncio.gather(*(ask() for _ in range(4)))
            unfinished = asyncio.gather(*(ask() for _ in range(4)))
            await asyncio.sleep(0.001 + self.chance.random() * 0.02)
        finally:
            await connection.close()
        await unfinished
