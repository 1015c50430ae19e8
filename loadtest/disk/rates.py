"""Pages of 32 KiB, ten times as many as memory holds."""

import statistics
from collections import Counter
from contextlib import ExitStack
from functools import partial

from loadtest.disk import tier
from loadtest.harness import peers
from loadtest.harness.peers import Setup
from loadtest.harness.processes import Server, scratch_folder
from loadtest.harness.report import Targets, print_table
from loadtest.hits import load
from loadtest.hits.load import Traffic
from loadtest.hits.origin import SERVER_CPU, Origin, noise, serving
from loadtest.hits.rounds import Comparison, Unit, interleave
from loadtest.hits.servers import HERDLESS

BODY, MEMORY, ROUNDS = 32 << 10, 32 * tier.MIB, 9
PAGES = 10 * MEMORY // BODY
WORK = {"Zipf": (0.9, 1.2), "Uniform": (0, 1.0)}  # the exponent and the target


def _rate(servers: dict[str, Server], origin: Origin, traffic: Traffic, renders: Counter[str], name: str) -> float:
    before = origin.counts()[1]
    # The first brings every file into the page cache, and the second lets the popular ones move up.
    load.run(servers[name], traffic, "fill")
    load.run(servers[name], traffic, "closed", seconds=0.5)
    requests, cpu_seconds = load.cost(servers[name], traffic, 0.5)
    renders[name] += origin.counts()[1] - before
    return requests / cpu_seconds / 1000


def _settle(server: Server, traffic: Traffic, origin: Origin, renders: Counter[str]) -> None:
    """Until it has tried once to compress each page, which the peers are not asked to."""
    before = origin.counts()[1]
    for _ in range(100):
        tried = server.admin("/stats")["compressions_total"]
        load.run(server, traffic, "fill")
        if server.admin("/stats")["compressions_total"] == tried:
            break
    renders[HERDLESS] += origin.counts()[1] - before


def run(targets: Targets) -> None:
    setup = Setup(SERVER_CPU, BODY, PAGES, collapse=False, memory_bytes=MEMORY)
    renders: Counter[str] = Counter()
    rows = []
    with serving() as origin, scratch_folder() as folder, ExitStack() as stack:
        pages = origin.publish("32k", noise(BODY, PAGES), PAGES)
        servers = {HERDLESS: stack.enter_context(tier.herdless(origin.port, folder, MEMORY)),
                   "nginx": stack.enter_context(peers.nginx(origin.port, setup)),
                   "Traffic Server": stack.enter_context(peers.traffic_server(origin.port, setup))}
        _settle(servers[HERDLESS], Traffic(pages), origin, renders)
        for title, (exponent, target) in WORK.items():
            measure = partial(_rate, servers, origin, Traffic(pages, zipf=exponent), renders)
            samples = interleave(servers, ROUNDS, measure)
            lead, peer = Comparison(title, Unit.RATE, samples, target).lead() or (0, "")
            rows.append([title, *(f"{statistics.median(samples[name]):.1f}" for name in servers)])
            targets.check(lead >= target, f"{title} traffic: {lead:.2f}x {peer}, for a target of {target}x")
    print_table(Unit.RATE.value, ["Traffic", *servers], [*rows, ["Renders", *(renders[name] for name in servers)]])
    targets.check(renders[HERDLESS] == PAGES, f"{renders[HERDLESS]} renders of {PAGES} pages")
