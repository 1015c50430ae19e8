"""The origin: it serves the pages that the steps describe, as slowly or as badly as they ask."""

import asyncio
import re
import socket
import ssl
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from loadtest.harness.client import read_head
from loadtest.system.bodies import KIB, NOBODY, PIECE, BodyCheck, Label
from loadtest.system.failure import Failure, Kind
from loadtest.system.http1 import body_pieces

SESSION_COOKIE = "SESSsessionid"  # Every preset takes this name for a session's.
HTML, JSON, PICTURE, VIDEO = "text/html", "application/json", "image/jpeg", "video/mp4"
_CACHE_CONTROL = {"public": "public, max-age=3600", "brief": "public, max-age=1", "private": "private"}


@dataclass
class Page:
    """A step may change any of this at any time."""

    size: int = 2 * KIB
    sharing: str = "public"  # or brief, private or undeclared; the last two are made for whoever asks
    type: str = HTML
    tags: Sequence[str] = ()
    fragments: Sequence[str] = ()  # left out unless herdless offers to fill them in
    gzip: bool = False  # for requests that accept it
    chunked: bool = False
    text: bytes = b""  # in place of a body with a label
    version: int = 1
    etag_by_replica: bool = False
    status: int = 200
    seconds: float = 0  # to render
    rate: int = 0  # bytes a second; 0 is no limit
    head_gate: asyncio.Event | None = None
    body_gate: asyncio.Event | None = None  # halfway through the body
    breaks_off: bool = False
    renders: int = 0

    @property
    def personal(self) -> bool:
        return self.sharing in ("private", "undeclared")


class Origin:
    def __init__(self, address: str, ports: Sequence[int], tls: ssl.SSLContext | None,
                 report: Callable[[Failure], None]) -> None:
        self.pages: dict[str, Page] = {}
        self.activity = 0  # It grows with each request and each piece of a body.
        self.connections: set[asyncio.StreamWriter] = set()
        self._address, self._ports, self._tls, self._report = address, ports, tls, report
        self._servers: list[asyncio.Server] = []

    async def start(self) -> None:
        self._servers = [await asyncio.start_server(self._serve, self._address, port, ssl=self._tls, backlog=4096,
                                                    limit=PIECE) for port in self._ports]

    def stop(self) -> None:
        for server in self._servers:
            server.close()
        for writer in self.connections:
            writer.transport.abort()

    def shareable_bytes(self) -> int:
        """The most that a cache needs for the latest version of all that was fetched, with heads and indexes."""
        return sum(page.size + len(page.text) + KIB + 200 * (len(page.tags) + len(page.fragments))
                   for page in self.pages.values() if page.renders and page.sharing != "private")

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self.connections.add(writer)
        try:
            with suppress(OSError, EOFError, asyncio.CancelledError):
                if writer.is_closing():
                    return
                # With a small buffer, the origin soon notices when herdless stops reading.
                writer.get_extra_info("socket").setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, PIECE)
                fields: dict[str, str] = {}
                while fields.get("connection") != "close":
                    (method, target, _), fields = await read_head(reader)
                    self.activity += 1
                    await self._read_upload(reader, fields)
                    await self._answer(method, target, fields, writer)
        finally:
            self.connections.discard(writer)
            writer.close()

    async def _read_upload(self, reader: asyncio.StreamReader, fields: dict[str, str]) -> None:
        check = BodyCheck(Label.parse(fields["x-label"])) if "x-label" in fields else None
        async for piece in body_pieces(reader, fields):
            self.activity += 1
            if check:
                check.feed(piece)
        if check and check.mismatch:
            self._report(Failure(Kind.MIXED, f"in an upload, {check.mismatch}", certain=True))
        elif check and not check.whole:
            self._report(Failure(Kind.CUT, f"the origin got part of [{check.labels[0]}] as the whole", certain=True))

    async def _answer(self, method: str, path: str, fields: dict[str, str], writer: asyncio.StreamWriter) -> None:
        page = self.pages.get(path) if method == "GET" else Page(200, "private")
        page = page or Page(status=404)
        page.renders += 1
        session = re.search(SESSION_COOKIE + r"=(\w+)", fields.get("cookie", ""))
        label = Label(path, page.version, session[1] if session and page.personal else NOBODY, page.size,
                      len(page.fragments) if "surrogate-capability" in fields else 0)
        if page.head_gate:
            await page.head_gate.wait()
        if page.seconds:
            await asyncio.sleep(page.seconds)
        if page.status != 200:
            writer.write(_head(page.status, {"Content-Length": "3", "Content-Type": "text/plain"}) + b"no\n")
            return
        head = _describe(page, label, writer.get_extra_info("sockname")[1])
        if "x-invalidate" in fields:
            head["X-Cache-Invalidate"] = fields["x-invalidate"]
        if "ETag" in head and fields.get("if-none-match") == head["ETag"]:
            writer.write(_head(304, head))
            return
        status, size, pieces = _select_body(page, label, fields, head)
        if "upgrade" in fields:
            status, head = 101, {"Connection": "Upgrade", "Upgrade": fields["upgrade"], "X-Label": str(label)}
        else:
            head.update({"Transfer-Encoding": "chunked"} if page.chunked else {"Content-Length": str(size)})
        writer.write(_head(status, head))
        await self._send_body(page, size, pieces, writer)

    async def _send_body(self, page: Page, size: int, pieces: Iterable[bytes], writer: asyncio.StreamWriter) -> None:
        sent = 0
        for piece in pieces:
            sent += len(piece)
            if page.body_gate and sent > size // 2:
                await page.body_gate.wait()
            if page.breaks_off and (page.rate or sent > size // 2):
                raise ConnectionAbortedError
            writer.write(b"%x\r\n%b\r\n" % (len(piece), piece) if page.chunked else piece)
            self.activity += 1
            await writer.drain()
            await asyncio.sleep(len(piece) / page.rate if page.rate else 0)
        if page.chunked:
            writer.write(b"0\r\n\r\n")


def _head(status: int, fields: dict[str, str]) -> bytes:
    return "".join([f"HTTP/1.1 {status} Status\r\n", *(f"{name}: {value}\r\n" for name, value in fields.items()),
                    "\r\n"]).encode()


def _describe(page: Page, label: Label, port: int) -> dict[str, str]:
    head = {"Content-Type": page.type, "Accept-Ranges": "bytes"}
    if not page.text:
        head["X-Label"] = str(label)
    if page.sharing in _CACHE_CONTROL:
        head["Cache-Control"] = _CACHE_CONTROL[page.sharing]
    if label.fragments:
        head["Surrogate-Control"] = 'content="ESI/1.0"'
    else:
        head["ETag"] = f'"{label.version}{label.owner}{port if page.etag_by_replica else ""}"'
    if page.tags:
        head["Surrogate-Key"] = " ".join(page.tags)
    if page.gzip:
        head["Vary"] = "Accept-Encoding"
    return head


def _select_body(page: Page, label: Label, fields: dict[str, str],
                 head: dict[str, str]) -> tuple[int, int, Iterable[bytes]]:
    """Gives the status, the length and the body, and adds the range or the encoding to `head`."""
    text = page.text
    if label.fragments:
        text = b"".join([*label.pieces(0, label.size), *(b'<esi:include src="%b"/>' % fragment.encode()
                                                         for fragment in page.fragments)])
    status, size = 200, len(text) or label.size
    start, end = 0, size
    wanted = re.fullmatch(r"bytes=(\d+)-(\d*)", fields.get("range", ""))
    if wanted and int(wanted[1]) < size and fields.get("if-range") in (None, head.get("ETag")):
        status, start, end = 206, int(wanted[1]), min(size, int(wanted[2] or size) + 1)
        head["Content-Range"] = f"bytes {start}-{end - 1}/{size}"
    elif page.gzip and "gzip" in fields.get("accept-encoding", ""):
        text = zlib.compress(text or b"".join(label.pieces(0, size)), level=1, wbits=31)
        end = len(text)
        head["Content-Encoding"] = "gzip"
    most = 64 * KIB if page.rate else PIECE
    if page.body_gate or page.breaks_off:
        most = min(most, (end - start) // 2 or 1)
    if text:
        return status, end - start, (text[at:min(end, at + most)] for at in range(start, end, most))
    return status, end - start, label.pieces(start, end, most)
