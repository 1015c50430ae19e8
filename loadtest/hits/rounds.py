"""Interleaved rounds, and what a row of the benchmark makes of them."""

import statistics
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import Enum

from loadtest.hits.servers import CURRENT_NGINX, HERDLESS, NEW_OPENSSL, PEERS

Samples = dict[str, list[float]]


@dataclass(frozen=True)
class Plan:
    rounds: int
    seconds: float
    servers: list[str]

    def without(self, *names: str) -> list[str]:
        return [name for name in self.servers if name not in names]


def interleave(names: Iterable[str], rounds: int, measure: Callable[[str], float]) -> Samples:
    """Every other round runs backwards, so that a drift in the machine's speed favours nobody."""
    samples: Samples = {name: [] for name in names}
    for number in range(rounds):
        for name in reversed(samples) if number % 2 else samples:
            samples[name].append(measure(name))
    return samples


def paired_ratio(ours: list[float], theirs: list[float]) -> float:
    """Figures from the same round share the machine's mood, which their ratio cancels."""
    return statistics.median(one / other for one, other in zip(ours, theirs))


class Unit(Enum):
    RATE = "Thousands of requests per server CPU-second"
    TIME = "Milliseconds"


@dataclass(frozen=True)
class Comparison:
    """A row with peers."""
    title: str
    unit: Unit
    samples: Samples
    target: float
    note: str = ""

    def lead(self) -> tuple[float, str] | None:
        """How many times better herdless is than the peer that does best against it, and that peer."""
        if HERDLESS not in self.samples:
            return None
        return min(((self._times_better_than(name), name) for name in PEERS if name in self.samples), default=None)

    def _times_better_than(self, peer: str) -> float:
        like_for_like = peer == CURRENT_NGINX and NEW_OPENSSL in self.samples
        ours, theirs = self.samples[NEW_OPENSSL if like_for_like else HERDLESS], self.samples[peer]
        return paired_ratio(ours, theirs) if self.unit is Unit.RATE else paired_ratio(theirs, ours)


@dataclass(frozen=True)
class Finding:
    """A row about herdless alone."""
    title: str
    figure: str
    target: str
    met: bool
    note: str = ""


Result = Comparison | Finding
