"""A small HTTP/2 client. It does its own framing, since the h2 module reads no further than a GOAWAY."""

import asyncio
import ssl
import struct
import time
from contextlib import suppress

import hpack  # type: ignore[import]

from loadtest.harness.client import Answer

DATA, HEADERS, RST_STREAM, SETTINGS, GOAWAY, WINDOW_UPDATE = 0, 1, 3, 4, 7, 8
END_STREAM, ACK, END_HEADERS = 1, 1, 4
INITIAL_WINDOW_SIZE = 4
WINDOW = 1 << 30  # more than a scenario receives on a connection, so it is never topped up


class NotProcessed(Exception):
    """GOAWAY said that the server never began this request, which a client then sends on another connection."""


class Connection:
    """For GETs whose response head fits in one frame."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.usable = True
        self._writer = writer
        self._encoder, self._decoder = hpack.Encoder(), hpack.Decoder()
        self._next_stream = 1
        self._streams: dict[int, tuple[Answer, "asyncio.Future[bool]"]] = {}
        writer.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self._send(SETTINGS, 0, 0, struct.pack("!HI", INITIAL_WINDOW_SIZE, WINDOW))
        self._send(WINDOW_UPDATE, 0, 0, struct.pack("!I", WINDOW))
        self._reading = asyncio.create_task(self._read(reader))

    @classmethod
    async def open(cls, port: int, tls: ssl.SSLContext) -> "Connection":
        return cls(*await asyncio.open_connection("127.0.0.1", port, ssl=tls))

    async def get(self, target: str, fields: dict[str, str] | None = None) -> Answer:
        if not self.usable:
            raise NotProcessed
        answer, processed = Answer(time.monotonic()), asyncio.get_running_loop().create_future()
        self._streams[self._next_stream] = answer, processed
        self._send(HEADERS, END_STREAM | END_HEADERS, self._next_stream, self._encoder.encode(
            {":method": "GET", ":scheme": "https", ":authority": "site.test", ":path": target, **(fields or {})}))
        self._next_stream += 2
        if not await processed:
            raise NotProcessed
        answer.seconds = time.monotonic() - answer.started
        return answer

    async def close(self) -> None:
        if not self._reading.done():
            self._writer.transport.abort()
        await self._reading

    def _send(self, kind: int, flags: int, stream: int, payload: bytes = b"") -> None:
        self._writer.write(struct.pack("!IBI", len(payload) << 8 | kind, flags, stream) + payload)

    def _end(self, stream: int, processed: bool = True) -> None:
        waiter = self._streams.pop(stream)[1]
        if not waiter.cancelled():
            waiter.set_result(processed)

    async def _read(self, reader: asyncio.StreamReader) -> None:
        with suppress(OSError, EOFError):
            while True:
                size_and_kind, flags, stream = struct.unpack("!IBI", await reader.readexactly(9))
                self._receive(size_and_kind & 0xff, flags, stream, await reader.readexactly(size_and_kind >> 8))
        self.usable = False
        self._writer.close()
        for stream in list(self._streams):
            self._end(stream)

    def _receive(self, kind: int, flags: int, stream: int, payload: bytes) -> None:
        if kind == SETTINGS and not flags & ACK:
            self._send(SETTINGS, ACK, 0)
        elif kind == GOAWAY:
            self.usable = False
            last = int.from_bytes(payload[:4])
            for later in [number for number in self._streams if number > last]:
                self._end(later, processed=False)
        elif kind == RST_STREAM and stream in self._streams:
            self._end(stream)
        elif kind in (HEADERS, DATA):
            answer = self._streams[stream][0]
            if kind == HEADERS:
                answer.headers.update(self._decoder.decode(payload))
                answer.status = int(answer.headers[":status"])
            else:
                answer.body += payload
            if flags & END_STREAM:
                answer.complete = True
                self._end(stream)
