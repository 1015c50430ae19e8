"""What a scenario reports when herdless breaks an invariant."""

from dataclasses import dataclass
from enum import StrEnum


class Kind(StrEnum):
    FOREIGN = "foreign body"
    MIXED = "mixed body"
    CUT = "cut body"
    PURGED = "purged body"
    LOST = "lost pages"
    MEMORY = "memory"
    STARVATION = "starvation"
    WORSE = "worse than the origin"
    CRASH = "crash"
    REFUSED = "settings refused"


@dataclass
class Failure(Exception):
    kind: Kind
    message: str
    certain: bool = False  # False if a slow machine could cause it. It then counts only if it is seen again.
    step: int = -1

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"
