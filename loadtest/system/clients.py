"""Visitors, whose every answer is judged."""

import asyncio
import time
from collections.abc import Collection, Sequence
from types import TracebackType

from loadtest.system.bodies import NOBODY
from loadtest.system.http1 import Http1
from loadtest.system.http2 import Http2
from loadtest.system.judge import Visit, judge_body, judge_outcome
from loadtest.system.messages import Answer, Request
from loadtest.system.network import APP, client_address, connect
from loadtest.system.origin import SESSION_COOKIE
from loadtest.system.world import World

CHROME_ACCEPT = ("text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,image/apng,*/*;q=0.8,"
                 "application/signed-exchange;v=b3;q=0.7")


class Clients:
    def __init__(self, world: World) -> None:
        self.world = world
        self.connections = 0
        self.tls = {protocol: world.around.certificate.trusted(protocol) for protocol in ("http/1.1", "h2")}
        self._addresses_given = 0

    def new(self, node: int = 0, http2: bool = False, member: bool = False, gzip: bool = False,
            address: str = "") -> "Client":
        """The client has an address of its own. It uses HTTP/2 only if the listener offers that."""
        self._addresses_given += 1
        fields = {"user-agent": f"Visitor/{self._addresses_given % 16}", "accept": CHROME_ACCEPT}
        name = f"member{self._addresses_given}" if member else NOBODY
        if member:
            fields["cookie"] = f"{SESSION_COOKIE}={name}"
        if gzip:
            fields["accept-encoding"] = "gzip"
        return Client(self, node % len(self.world.nodes), address or client_address(self._addresses_given),
                      http2 and "listen.http2" in self.world.settings, name, fields)

    def app(self, node: int = 0) -> "Client":
        return self.new(node, address=APP)

    async def get(self, path: str, node: int = 0, gzip: bool = False, span: range | None = None,
                  allowed: Collection[int] = ()) -> Answer:
        with self.new(node, gzip=gzip) as client:
            return await client.get(path, span, allowed)

    async def get_all(self, paths: Sequence[str], node: int = 0, together: int = 4) -> list[Answer]:
        answers: dict[int, Answer] = {}

        async def share(first: int) -> None:
            with self.new(node) as client:
                for number in range(first, len(paths), together):
                    answers[number] = await client.get(paths[number])

        await asyncio.gather(*map(share, range(together)))
        return [answers[number] for number in range(len(paths))]


class Client:
    """One connection, which is opened again when herdless has closed it."""

    def __init__(self, clients: Clients, node: int, address: str, http2: bool, member: str,
                 fields: dict[str, str]) -> None:
        self.http2, self.member = http2, member
        self._clients, self._world = clients, clients.world
        self._node, self._address, self._fields = node, address, fields
        self._connections: list[Http1 | Http2] = []  # After a GOAWAY, the earlier ones may still have streams.
        self._opening = asyncio.Lock()
        self._holding_back = ""

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None,
                 trace: TracebackType | None) -> None:
        self.close()

    async def open(self) -> Http1 | Http2 | None:
        async with self._opening:
            if not self._connections or not self._connections[-1].usable:
                if not self.http2:
                    self.close()
                try:
                    await self._connect()
                except OSError:
                    return None
            return self._connections[-1] if self._connections else None

    async def _connect(self) -> None:
        world = self._world
        tls = self._clients.tls["h2" if self.http2 else "http/1.1"] if world.scheme == "https" else None
        streams = await connect(world.around.address, world.nodes[self._node].port, self._address, tls,
                                "listen.proxy_protocol" in world.settings)
        connection: Http1 | Http2 = Http2(*streams, world.scheme) if self.http2 else Http1(*streams)
        self._connections.append(connection)
        self._clients.connections += 1
        if isinstance(connection, Http2):
            await connection.greeted.wait()
        if self._holding_back:
            connection.hold_back(self._holding_back)

    def hold_back(self, how: str) -> None:
        """Call it before the first request, with `slow`, `socket` or `window`."""
        self._holding_back = how

    def resume(self) -> None:
        self._holding_back = ""
        for connection in self._connections:
            connection.resume()

    def close(self) -> None:
        while self._connections:
            self._connections.pop().close()
            self._clients.connections -= 1

    async def get(self, path: str, span: range | None = None, allowed: Collection[int] = ()) -> Answer:
        fields = {"range": f"bytes={span.start}-{span.stop - 1}"} if span else {}
        return await self.send(Request(path, fields=fields), span, allowed)

    async def send(self, request: Request, span: range | None = None, allowed: Collection[int] = ()) -> Answer:
        request.fields.update(self._fields)
        visit, answer = Visit(request, self._node, self.member, time.monotonic(), span, allowed), Answer()
        try:
            while (connection := await self.open()) and not await connection.exchange(request, answer):
                pass
        finally:
            judge_body(self._world, visit, answer)
        judge_outcome(self._world, visit, answer)
        return answer
