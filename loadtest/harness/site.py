"""An origin whose answers a scenario writes."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from loadtest.harness.client import read_head


@dataclass(frozen=True)
class Request:
    method: str
    target: str
    headers: dict[str, str]


@dataclass(frozen=True)
class Reply:
    status: int = 200
    lines: Sequence[str] = ()
    body: bytes = b""


@asynccontextmanager
async def serving(answer: Callable[[Request], Awaitable[Reply]]) -> AsyncIterator[int]:
    """Gives the port."""
    async def connection(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            while True:
                words, headers = await read_head(reader)
                await reader.readexactly(int(headers.get("content-length", 0)))
                reply = await answer(Request(words[0], words[1], headers))
                writer.write("\r\n".join([f"HTTP/1.1 {reply.status} Status", *reply.lines,
                                          f"Content-Length: {len(reply.body)}", "", ""]).encode())
                whole = memoryview(reply.body)
                for start in range(0, len(whole), 1 << 18):
                    writer.write(whole[start:start + (1 << 18)])
                    await writer.drain()
                if headers.get("connection") == "close":
                    break
        except (OSError, EOFError, asyncio.CancelledError):
            pass
        writer.close()

    server = await asyncio.start_server(connection, "127.0.0.1", 0, backlog=4096)
    try:
        yield server.sockets[0].getsockname()[1]
    finally:
        server.close()
