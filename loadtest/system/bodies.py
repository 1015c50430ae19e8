"""Bodies that say what they are, and whose every byte can be checked without keeping a copy.

A body is one part, followed by one part for each of its fragments. A part is a label and then filler, which is cut from
one buffer at a position that depends on the label.
"""

import random
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

KIB, MIB = 1 << 10, 1 << 20
LABEL_SIZE = 96
PIECE = 256 * KIB
NOBODY = "-"
_PERIOD = 8191  # It is a prime, so that a slice in the wrong place never matches.
_FILLER = bytes(random.Random(0).choices(b"abcdefghijklmnopqrstuvwxyz ", k=_PERIOD)) * (PIECE // _PERIOD + 2)


@dataclass(frozen=True)
class Label:
    path: str
    version: int
    owner: str
    size: int  # of this part, with its label
    fragments: int = 0

    @classmethod
    def parse(cls, text: str) -> "Label":
        """Raises ValueError for anything but a label."""
        path, version, owner, size, fragments = text.split()
        return cls(path, int(version), owner, int(size), int(fragments))

    def __str__(self) -> str:
        return f"{self.path} {self.version} {self.owner} {self.size} {self.fragments}"

    @cached_property
    def _encoded(self) -> bytes:
        return str(self).encode().ljust(LABEL_SIZE)

    @cached_property
    def _shift(self) -> int:
        return zlib.crc32(f"{self.path} {self.owner}".encode()) + 101 * self.version

    def pieces(self, start: int, end: int, most: int = PIECE) -> Iterator[bytes]:
        while start < end:
            stop = min(end, start + most)
            position = (self._shift + max(start, LABEL_SIZE)) % _PERIOD
            filler = _FILLER[position:position + max(0, stop - max(start, LABEL_SIZE))]
            yield self._encoded[start:stop] + filler if start < LABEL_SIZE else filler
            start = stop

    def has(self, start: int, data: bytes) -> bool:
        return all(data.startswith(piece, number * PIECE)
                   for number, piece in enumerate(self.pieces(start, start + len(data))))


class BodyCheck:
    """Compares a body, as it arrives, with the label in its head."""

    def __init__(self, label: Label, span: range | None = None) -> None:
        self.labels = [label]
        self.mismatch = ""
        self._position, self._end = (span.start, span.stop) if span else (0, label.size)
        self._fragments_left = 0 if span else label.fragments
        self._next_label = b""

    @property
    def whole(self) -> bool:
        return self._position == self._end and not self._fragments_left

    def feed(self, data: bytes) -> None:
        used = 0
        while used < len(data) and not self.mismatch:
            if self._position < self._end:
                piece = data[used:used + self._end - self._position]
                if not self.labels[-1].has(self._position, piece):
                    self.mismatch = (f"{len(piece)} bytes at {self._position} are not those of [{self.labels[-1]}]; "
                                     f"they begin {piece[:LABEL_SIZE]!r}")
                self._position += len(piece)
            else:
                piece = data[used:used + LABEL_SIZE - len(self._next_label)]
                self._read_label(piece)
            used += len(piece)

    def _read_label(self, piece: bytes) -> None:
        self._next_label += piece
        if not self._fragments_left:
            self.mismatch = f"{piece!r} follows the end"
        elif len(self._next_label) == LABEL_SIZE:
            try:
                self.labels.append(Label.parse(self._next_label.decode()))
            except ValueError:
                self.mismatch = f"{self._next_label!r} is where a fragment should be"
            self._position, self._end, self._next_label = LABEL_SIZE, self.labels[-1].size, b""
            self._fragments_left -= 1
