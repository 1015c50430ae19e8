"""An HTTP/2 client that can read slowly, stop reading, keep its windows shut, and stall an upload."""

import asyncio
import struct
from contextlib import suppress
from dataclasses import dataclass, field

import hpack  # type: ignore[import]

from loadtest.harness.http2 import (ACK, DATA, END_HEADERS, END_STREAM, GOAWAY, HEADERS, INITIAL_WINDOW_SIZE,
                                    RST_STREAM, SETTINGS, WINDOW, WINDOW_UPDATE)
from loadtest.system.bodies import KIB
from loadtest.system.messages import HOST, Answer, Request

PING, CONTINUATION = 6, 9
MAX_CONCURRENT_STREAMS = 3
REFUSED_STREAM, CANCEL = 7, 8
FRAME_SIZE = 16 * KIB
FIRST_WINDOW = 65535


@dataclass
class _Stream:
    answer: Answer
    credit: int = 0  # What may be sent is this plus the server's initial window.
    refused: bool = False  # The server says that it has not begun the request.
    ended: asyncio.Event = field(default_factory=asyncio.Event)
    changed: asyncio.Event = field(default_factory=asyncio.Event)


class Http2:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, scheme: str) -> None:
        self.usable = True
        self.max_streams = 1
        self.greeted = asyncio.Event()  # The server's settings have come, or the connection has ended.
        self._writer, self._scheme = writer, scheme
        self._encoder, self._decoder = hpack.Encoder(), hpack.Decoder(max_header_list_size=1 << 20)
        self._streams: dict[int, _Stream] = {}
        self._next_stream = 1
        self._credit = self._initial_window = FIRST_WINDOW
        self._head, self._head_flags = b"", 0
        self._reading, self._has_room = asyncio.Event(), asyncio.Event()
        self._slow = False
        writer.write(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self.resume()
        self._send(WINDOW_UPDATE, 0, 0, struct.pack("!I", WINDOW))
        self._task = asyncio.create_task(self._read(reader))

    def hold_back(self, how: str) -> None:
        if how == "slow":
            self._slow = True
        elif how == "window":
            self._send(SETTINGS, 0, 0, struct.pack("!HI", INITIAL_WINDOW_SIZE, 0))
        else:
            self._reading.clear()

    def resume(self) -> None:
        self._slow = False
        self._reading.set()
        self._send(SETTINGS, 0, 0, struct.pack("!HI", INITIAL_WINDOW_SIZE, WINDOW))

    def close(self) -> None:
        self.usable = False
        self.greeted.set()
        self._task.cancel()
        self._writer.transport.abort()

    async def exchange(self, request: Request, answer: Answer) -> bool:
        """Gives False if the request was not begun, and should be sent again."""
        while self.usable and len(self._streams) >= self.max_streams:
            self._has_room.clear()
            await self._has_room.wait()
        if not self.usable:
            return self._next_stream == 1  # A connection that served nothing is not tried again.
        number, stream = self._next_stream, _Stream(answer)
        self._next_stream += 2
        self._streams[number] = stream
        fields = {":method": request.method, ":scheme": self._scheme, ":authority": HOST, ":path": request.path,
                  **request.all_fields()}
        self._send(HEADERS, END_HEADERS | (0 if request.upload else END_STREAM), number,
                   self._encoder.encode(fields, huffman=False))
        try:
            if upload := request.upload:
                for piece in upload.pieces(0, upload.size - 1, FRAME_SIZE):
                    await self._send_data(number, stream, piece, 0)
                if request.finish_upload:
                    await request.finish_upload.wait()
                await self._send_data(number, stream, next(upload.pieces(upload.size - 1, upload.size)), END_STREAM)
            await stream.ended.wait()
            return not stream.refused
        finally:
            if number in self._streams:
                self._end(number)
                self._send(RST_STREAM, 0, number, struct.pack("!I", CANCEL))

    async def _send_data(self, number: int, stream: _Stream, data: bytes, flags: int) -> None:
        while data and not stream.ended.is_set():
            room = min(self._credit, self._initial_window + stream.credit, len(data))
            if room <= 0:
                stream.changed.clear()
                await stream.changed.wait()
                continue
            self._credit -= room
            stream.credit -= room
            self._send(DATA, flags, number, data[:room])
            data = data[room:]
            with suppress(OSError):
                await self._writer.drain()

    def _send(self, kind: int, flags: int, number: int, payload: bytes = b"") -> None:
        if not self._writer.is_closing():
            self._writer.write(struct.pack("!IBI", len(payload) << 8 | kind, flags, number) + payload)

    def _end(self, number: int, refused: bool = False) -> None:
        self._has_room.set()
        if stream := self._streams.pop(number, None):
            stream.refused = refused
            stream.ended.set()
            stream.changed.set()

    async def _read(self, reader: asyncio.StreamReader) -> None:
        try:
            with suppress(OSError, EOFError):
                while True:
                    size_and_kind, flags, number = struct.unpack("!IBI", await reader.readexactly(9))
                    payload = await reader.readexactly(size_and_kind >> 8)
                    self._receive(size_and_kind & 0xff, flags, number, payload)
                    await self._reading.wait()
                    if self._slow:
                        await asyncio.sleep(len(payload) / (512 * KIB))
        finally:
            self.usable = False
            self.greeted.set()
            self._has_room.set()
            for number in list(self._streams):
                self._end(number)

    def _receive(self, kind: int, flags: int, number: int, payload: bytes) -> None:
        stream = self._streams.get(number)
        if kind == DATA and stream:
            stream.answer.take_data(payload)
            self._end_if_last(number, flags)
        elif kind in (HEADERS, CONTINUATION):
            self._head += payload
            self._head_flags |= flags
            if flags & END_HEADERS:
                fields = dict(self._decoder.decode(self._head))
                if stream and ":status" in fields:
                    stream.answer.take_head(int(fields[":status"]), fields)
                self._end_if_last(number, self._head_flags)
                self._head, self._head_flags = b"", 0
        elif kind == RST_STREAM:
            self._end(number, refused=int.from_bytes(payload) == REFUSED_STREAM)
        elif kind == WINDOW_UPDATE and stream:
            stream.credit += int.from_bytes(payload)
            stream.changed.set()
        elif number == 0:
            self._receive_control(kind, flags, payload)

    def _end_if_last(self, number: int, flags: int) -> None:
        if flags & END_STREAM and number in self._streams:
            self._streams[number].answer.complete = True
            self._end(number)

    def _receive_control(self, kind: int, flags: int, payload: bytes) -> None:
        if kind == WINDOW_UPDATE:
            self._credit += int.from_bytes(payload)
        elif kind == SETTINGS and not flags & ACK:
            settings = {name: value for name, value in struct.iter_unpack("!HI", payload)}
            self._initial_window = settings.get(INITIAL_WINDOW_SIZE, self._initial_window)
            self.max_streams = settings.get(MAX_CONCURRENT_STREAMS, self.max_streams)
            self._send(SETTINGS, ACK, 0)
            self.greeted.set()
            self._has_room.set()
        elif kind == PING and not flags & ACK:
            self._send(PING, ACK, 0, payload)
        elif kind == GOAWAY:
            self.usable = False
            for number in [number for number in self._streams if number > int.from_bytes(payload[:4])]:
                self._end(number, refused=True)
        for stream in self._streams.values():
            stream.changed.set()
