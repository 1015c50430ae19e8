"""The 99th percentile of hit latency, open-loop, at half of the fastest peer's top rate."""

import statistics

from loadtest.hits import load
from loadtest.hits.load import Traffic
from loadtest.hits.origin import SERVER_CPU, Origin, noise
from loadtest.hits.rates import warm
from loadtest.hits.rounds import Comparison, Plan, Samples, Unit, interleave
from loadtest.hits.servers import H2O, NEW_OPENSSL, PEERS, started
from loadtest.harness.peers import Setup
from loadtest.harness.report import percentile

# One stall of the machine decides a round's percentile. With shorter rounds, most have none.
SPLIT = 3


def compare(origin: Origin, plan: Plan) -> Comparison:
    traffic = Traffic(origin.publish("1k", noise(1024)))
    pooled: Samples = {}

    def top_rate(name: str) -> float:
        outcome = load.run(servers[name], traffic, "closed", seconds=plan.seconds)
        return outcome.requests / (outcome.ended - outcome.started)

    def p99(name: str) -> float:
        latencies = load.run(servers[name], traffic, "open", seconds=plan.seconds / SPLIT, rate=rate).latencies
        pooled.setdefault(name, []).extend(latencies)
        return percentile(latencies, 0.99) * 1000

    setup = Setup(SERVER_CPU, collapse=False)
    with started(plan.without(H2O, NEW_OPENSSL), origin.port, setup, traffic.pages) as servers:
        for server in servers.values():
            warm(server, traffic)
        with origin.left_alone("latency"):
            tops = interleave([name for name in servers if name in PEERS] or servers, min(plan.rounds, 5), top_rate)
            top, fastest = max((statistics.median(rates), name) for name, rates in tops.items())
            rate = top / 2
            samples = interleave(servers, plan.rounds * SPLIT, p99)
    overall = ", ".join(f"{name} {percentile(own, 0.99) * 1000:.2f}" for name, own in pooled.items())
    return Comparison("99th-percentile hit latency", Unit.TIME, samples, 1.0,
                      f"Latency is at {rate:,.0f} requests a second for all, half of {fastest}'s top rate, "
                      f"in {plan.rounds * SPLIT} shorter rounds. "
                      f"Over all rounds together, stalls included: {overall} ms.")
