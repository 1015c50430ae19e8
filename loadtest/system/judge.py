"""The invariants that hold for every answer."""

from collections.abc import Collection
from dataclasses import dataclass

from loadtest.system.bodies import NOBODY
from loadtest.system.failure import Failure, Kind
from loadtest.system.messages import SUCCESSES, Answer, Request
from loadtest.system.purge_record import Promise
from loadtest.system.settings import sheds
from loadtest.system.world import World

BROKEN_OFF = -1  # stands among the statuses that a step allows
_DRAIN_SECONDS = 30


@dataclass
class Visit:
    request: Request
    node: int
    member: str
    asked_at: float
    span: range | None
    allowed: Collection[int]  # what the step's own faults may cause

    def __str__(self) -> str:
        who = "" if self.member == NOBODY else f" for {self.member}"
        span = f" (bytes {self.span.start}-{self.span.stop - 1})" if self.span else ""
        return f"{self.request.method} {self.request.path}{span}{who} at node {self.node}"


def _is_local(world: World, visit: Visit, promises: list[Promise]) -> bool:
    """A purge that must travel through Redis, or between the processes of an upgrade, is late on a stalled machine."""
    history = world.history
    return not history.upgrades.since(visit.asked_at - _DRAIN_SECONDS) and any(
        not promise.relayed and not (world.redis and history.outages.since(promise.since)) for promise in promises)


def judge_body(world: World, visit: Visit, answer: Answer) -> None:
    """Holds for as much as has arrived, whatever else has gone wrong."""
    if answer.check is None:
        return
    if answer.check.mismatch:
        raise Failure(Kind.MIXED, f"{visit} got {answer}: {answer.check.mismatch}", certain=True)
    if answer.complete and not answer.whole:
        raise Failure(Kind.CUT, f"{visit} got {answer}, which ended early as if it were whole", certain=True)
    if answer.status == 206 and (answer.span != visit.span or answer.check.labels[0].fragments):
        raise Failure(Kind.MIXED, f"{visit} got {answer.fields.get('content-range')} of [{answer.check.labels[0]}]",
                      certain=True)
    pages, is_write = world.origin.pages, visit.request.method != "GET"
    paths = [visit.request.path, *([] if is_write else pages[visit.request.path].fragments)]
    for label, path in zip(answer.check.labels, paths):
        if (label.path, label.owner) != (path, visit.member if is_write or pages[path].personal else NOBODY):
            raise Failure(Kind.FOREIGN, f"{visit} got {answer} with [{label}]", certain=True)
        broken = world.history.purges.broken_by(path, visit.node, label.version, visit.asked_at)
        if broken and not is_write:
            raise Failure(Kind.PURGED, f"{visit} got {answer} with version {label.version} of {path}, "
                          f"after a purge for version {broken[-1].version}", certain=_is_local(world, visit, broken))


def judge_outcome(world: World, visit: Visit, answer: Answer) -> None:
    """The origin answers in full, so herdless must too, unless the scenario has given it a reason."""
    history = world.history
    if answer.ok and (answer.check or visit.request.method != "GET"):
        return
    outcome = BROKEN_OFF if answer.status in (0, *SUCCESSES) and not answer.complete else answer.status
    if outcome in visit.allowed or history.outages.since(visit.asked_at):
        return
    if answer.status == 0 and history.upgrades.since(visit.asked_at):
        return  # The old process may close a connection before it has read the request, which a browser sends again.
    if any(map(sheds, history.settings)):
        page = world.origin.pages.get(visit.request.path)
        if outcome == 503 or outcome == BROKEN_OFF and (visit.request.upload or page and page.fragments):
            return
    raise Failure(Kind.WORSE, f"{visit} got {answer} {answer.text[:100]!r}")
