"""A Brotli hit against a plain hit of the same size."""

import asyncio
import random
import statistics
import string
import subprocess
import time
from dataclasses import replace

from loadtest.hits import load
from loadtest.hits.load import Traffic
from loadtest.hits.origin import SERVER_CPU, Origin, noise
from loadtest.hits.rates import warm
from loadtest.hits.rounds import Finding, Plan, interleave, paired_ratio
from loadtest.hits.servers import herdless
from loadtest.harness.client import BROWSER, get
from loadtest.harness.peers import Setup

TITLE = "CPU time of a compressed hit to a plain one"
ALLOWED = 1.03
TARGET = f"{ALLOWED}x at most"
PATIENCE = 5


def _article() -> bytes:
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(2, 9))) for _ in range(300)]
    paragraphs = (f'<p class="text">{" ".join(chance.choices(words, k=40))}</p>\n' for _ in range(100))
    return f"<!doctype html>\n<title>An article</title>\n{''.join(paragraphs)}".encode()


def _brotli_form(port: int, target: str) -> bytes | None:
    """It is made in the background, after the first request that accepts it."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        answer = asyncio.run(get(port, target, BROWSER))
        if answer.ok and answer.headers.get("content-encoding") == "br":
            return answer.body
        time.sleep(0.05)
    return None


def measure(origin: Origin, plan: Plan) -> Finding:
    article = _article()
    page = origin.publish("html", [article])
    with herdless(origin.port, Setup(SERVER_CPU)) as server:
        form = _brotli_form(server.port, page.prefix + "0")
        if form is None:
            return Finding(TITLE, f"no Brotli form after {PATIENCE} s", TARGET, False)
        if subprocess.run(["brotli", "--decompress"], input=form, capture_output=True).stdout != article:
            raise SystemExit("the Brotli form is not the page")
        kinds = {"compressed": Traffic(replace(page, folder=origin.publish("brotli", [form]).folder)),
                 "plain": Traffic(origin.publish("data", noise(len(form))))}

        def microseconds(kind: str) -> float:
            requests, cpu_seconds = load.cost(server, kinds[kind], plan.seconds / 3)
            return cpu_seconds / requests * 1e6

        warm(server, kinds["plain"])
        with origin.left_alone("compressed"):
            # A margin of 3% needs more and closer pairs than the other rows.
            samples = interleave(kinds, plan.rounds * 6, microseconds)
    ratio = paired_ratio(samples["compressed"], samples["plain"])
    medians = " and ".join(f"{statistics.median(own):.1f} µs {kind}" for kind, own in samples.items())
    return Finding(TITLE, f"{ratio:.3f}x", TARGET, ratio <= ALLOWED,
                   f"A page of {len(article):,} bytes has {len(form):,} in Brotli. A hit takes {medians}.")
