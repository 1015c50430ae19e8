"""Interleaved rounds, and what a row of the benchmark makes of them."""

import math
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


def race(names: Iterable[str], rounds: int, measure: Callable[[str], float]) -> Samples:
    """For rates. After the first fifth of the rounds, the time goes to those who decide the lead."""
    samples = interleave(names, math.ceil(rounds / 5), measure)
    peers = {name: statistics.median(own) for name, own in samples.items() if name in PEERS}
    close = [name for name in samples if name not in peers or peers[name] >= 0.65 * max(peers.values())]
    for name, more in interleave(close, rounds - math.ceil(rounds / 5), measure).items():
        samples[name] += more
    return samples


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
        return min(((statistics.median(self._ratios_to(name)), name) for name in PEERS if name in self.samples),
                   default=None)

    def likely_leads(self, peer: str) -> tuple[float, float]:
        """The median's 95% interval, by the order of the rounds' ratios."""
        ratios = sorted(self._ratios_to(peer))
        beyond = max(int(len(ratios) / 2 - math.sqrt(len(ratios))), 0)
        return ratios[beyond], ratios[-1 - beyond]

    def _ratios_to(self, peer: str) -> list[float]:
        like_for_like = peer == CURRENT_NGINX and NEW_OPENSSL in self.samples
        pairs = zip(self.samples[NEW_OPENSSL if like_for_like else HERDLESS], self.samples[peer])
        return [ours / theirs if self.unit is Unit.RATE else theirs / ours for ours, theirs in pairs]


@dataclass(frozen=True)
class Finding:
    """A row about herdless alone."""
    title: str
    figure: str
    target: str
    met: bool
    note: str = ""


Result = Comparison | Finding
