"""The nodes of a fleet."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from loadtest.harness.processes import Server, herdless, wait_until

NODES = 8


def node_config(origin_port: int, fleet: dict[str, object] | None, ttl: int = 3600) -> dict[str, Any]:
    return {"origin": f"http://127.0.0.1:{origin_port}", "workers": 1, "defaults": {"ttl": ttl, "jitter": 0},
            **({"fleet": fleet} if fleet else {})}


def total(fleet: list[Server], figure: str) -> int:
    return sum(int(node.admin("/stats")[figure]) for node in fleet)


@contextmanager
def nodes(config: dict[str, Any], count: int = NODES) -> Iterator[list[Server]]:
    """Returns once all have reached Redis, if they have one."""
    with ExitStack() as stack:
        fleet = [stack.enter_context(herdless(config)) for _ in range(count)]
        if "fleet" in config:
            wait_until(lambda: total(fleet, "fleet_up") == count, "every node to join", 15)
        yield fleet
