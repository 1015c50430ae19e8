"""A request and its answer, for either version of HTTP."""

import asyncio
import re
import zlib
from dataclasses import dataclass, field

from loadtest.system.bodies import BodyCheck, Label

HOST = "site.test"
SUCCESSES = (101, 200, 206)


@dataclass
class Request:
    path: str
    method: str = "GET"
    fields: dict[str, str] = field(default_factory=dict)
    text: bytes = b""  # a small body
    upload: Label | None = None  # a body of any size
    finish_upload: asyncio.Event | None = None  # The last byte of the upload waits for this.

    def all_fields(self) -> dict[str, str]:
        if self.upload:
            return {**self.fields, "content-length": str(self.upload.size), "x-label": str(self.upload)}
        return {**self.fields, "content-length": str(len(self.text))} if self.method == "POST" else self.fields


@dataclass
class Answer:
    status: int = 0  # 0 if no head came
    fields: dict[str, str] = field(default_factory=dict)
    complete: bool = False  # The framing said that the body had ended.
    wire_bytes: int = 0
    span: range | None = None  # of a 206
    check: BodyCheck | None = None  # for a body with a label
    text: bytes = b""  # any other body
    _inflater: "zlib._Decompress | None" = None

    @property
    def ok(self) -> bool:
        return self.complete and self.status in SUCCESSES

    @property
    def from_memory(self) -> bool:
        return self.fields.get("x-cache") == "HIT" and "tier=" not in self.fields.get("cache-status", "")

    @property
    def version(self) -> int:
        return self.check.labels[0].version if self.check else 0

    @property
    def whole(self) -> bool:
        return self.check is not None and self.check.whole and (self._inflater is None or self._inflater.eof)

    def __str__(self) -> str:
        ending = "" if self.complete else f", broken off after {self.wire_bytes} bytes"
        return f"{self.status} ({self.fields.get('cache-status')}){ending}" if self.status else "no answer"

    def take_head(self, status: int, fields: dict[str, str]) -> None:
        self.status, self.fields = status, fields
        if status == 206 and (found := re.match(r"bytes (\d+)-(\d+)/", fields.get("content-range", ""))):
            self.span = range(int(found[1]), int(found[2]) + 1)
        if status in SUCCESSES and "x-label" in fields:
            self.check = BodyCheck(Label.parse(fields["x-label"]), self.span)
        if fields.get("content-encoding") == "gzip":
            self._inflater = zlib.decompressobj(wbits=31)

    def take_data(self, data: bytes) -> None:
        self.wire_bytes += len(data)
        if self.check is None:
            self.text += data
            return
        try:
            self.check.feed(self._inflater.decompress(data) if self._inflater else data)
        except zlib.error as error:
            self.check.mismatch = f"its gzip is damaged: {error}"
