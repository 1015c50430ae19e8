"""An HTTP/1.1 client that can read slowly, stop reading, and stall an upload."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress

from loadtest.harness.client import read_head, request_bytes
from loadtest.system.bodies import KIB, PIECE
from loadtest.system.messages import HOST, Answer, Request


async def _counted(reader: asyncio.StreamReader, size: int) -> AsyncIterator[bytes]:
    while size:
        piece = await reader.read(min(size, PIECE))
        if not piece:
            raise EOFError
        size -= len(piece)
        yield piece


async def body_pieces(reader: asyncio.StreamReader, fields: dict[str, str]) -> AsyncIterator[bytes]:
    """Raises EOFError if the body is broken off."""
    if "transfer-encoding" in fields:
        while size := int(await reader.readuntil(b"\r\n"), 16):
            async for piece in _counted(reader, size):
                yield piece
            await reader.readexactly(2)
        await reader.readexactly(2)
    else:
        async for piece in _counted(reader, int(fields.get("content-length", 0))):
            yield piece


class Http1:
    max_streams = 1

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, host: str = HOST) -> None:
        self.usable = True
        self._reader, self._writer, self._host = reader, writer, host
        self._reading = asyncio.Event()
        self._reading.set()
        self._slow = False

    def hold_back(self, how: str) -> None:
        if how == "slow":
            self._slow = True
        else:
            self._reading.clear()

    def resume(self) -> None:
        self._slow = False
        self._reading.set()

    def close(self) -> None:
        self.usable = False
        self._writer.transport.abort()

    async def exchange(self, request: Request, answer: Answer) -> bool:
        """Always gives True, since HTTP/1.1 cannot say that a request was not begun."""
        self.usable = False
        with suppress(OSError, EOFError):
            with suppress(OSError):  # An early answer may still be there to read.
                await self._send(request)
            await self._reading.wait()
            words, fields = await read_head(self._reader)
            answer.take_head(int(words[1]), fields)
            tunnelled = answer.check.labels[0].size if answer.status == 101 and answer.check else 0
            async for piece in _counted(self._reader, tunnelled) if tunnelled else body_pieces(self._reader, fields):
                answer.take_data(piece)
                if self._slow:
                    await asyncio.sleep(len(piece) / (512 * KIB))
            answer.complete = True
            self.usable = fields.get("connection") != "close" and not tunnelled
        return True

    async def _send(self, request: Request) -> None:
        lines = [f"{name}: {value}" for name, value in request.all_fields().items()]
        self._writer.write(request_bytes(request.path, lines, self._host, request.method) + request.text)
        if upload := request.upload:
            for piece in upload.pieces(0, upload.size - 1):
                self._writer.write(piece)
                await self._writer.drain()
            if request.finish_upload:
                await request.finish_upload.wait()
            self._writer.writelines(upload.pieces(upload.size - 1, upload.size))
