"""Pages with ESI beside Varnish: the wait for five cold fragments, and the CPU time of ten cached ones."""

import argparse
import asyncio
import gzip
import os
import random
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from loadtest.harness import peers
from loadtest.harness.client import BROWSER, get
from loadtest.harness.peers import Setup
from loadtest.harness.processes import Server, herdless
from loadtest.harness.report import Targets, duration, print_table
from loadtest.harness.wrk import hits_per_cpu_second
from loadtest.hits.origin import LOAD_CPU, SERVER_CPU
from loadtest.hits.rounds import interleave, paired_ratio

RENDER_SECONDS = 0.3
LINES = 100  # of 20 bytes: of each fragment, and of the page's text before each
INCLUDES = {"cold": 5, "cached": 10}
CLIENTS = {"gzip": BROWSER, "plain": [line for line in BROWSER if not line.startswith("Accept-Encoding")]}
# Each kind of client has pages of its own, which Varnish stores in the form that they want.
VCL = """sub vcl_backend_response {
  set beresp.do_esi = beresp.http.Surrogate-Control ~ "ESI/1.0";
  set beresp.do_gzip = bereq.url ~ "gzip";
}"""


def text_for(name: str) -> str:
    chance = random.Random(name)
    return "".join(f"<li>item {chance.randrange(100_000):05}</li>\n" for _ in range(LINES))


def page_at(path: str, assembled: bool) -> str:
    """`/KIND/NAME` is a page, and `/KIND/NAME/N` one of its fragments."""
    parts = [f"{path}/{number}" for number in range(INCLUDES[path.split("/")[1]])]
    return "".join(text_for(f"before {part}") + (text_for(part) if assembled else f'<esi:include src="{part}"/>')
                   for part in parts)


class App(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    wbufsize = -1  # the head and the body leave together

    def do_GET(self) -> None:
        is_page = self.path.count("/") == 2
        if not is_page and self.path.startswith("/cold/"):
            time.sleep(RENDER_SECONDS)
        body = (page_at(self.path, assembled=False) if is_page else text_for(self.path)).encode()
        self.send_response_only(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Cache-Control", "public, max-age=3600")
        self.send_header("Content-Length", str(len(body)))
        if is_page:
            self.send_header("Surrogate-Control", 'content="ESI/1.0"')
        self.end_headers()
        self.wfile.write(body)


class Origin(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def proxies() -> Iterator[dict[str, Server]]:
    with Origin(("127.0.0.1", 0), App) as origin:
        threading.Thread(target=origin.serve_forever, daemon=True).start()
        config = {"origin": f"http://127.0.0.1:{origin.server_port}", "workers": 1, "defaults": {"esi": True}}
        with herdless(config, SERVER_CPU) as ours, \
                peers.varnish(origin.server_port, Setup(SERVER_CPU), vcl=VCL) as theirs:
            yield {"herdless": ours, "Varnish": theirs}
        origin.shutdown()


def seconds_for(server: Server, path: str, client: str) -> float:
    answer = asyncio.run(get(server.port, path, CLIENTS[client]))
    is_packed = answer.headers.get("content-encoding") == "gzip"
    body = gzip.decompress(answer.body) if is_packed else answer.body
    if not answer.ok or is_packed != (client == "gzip") or body.decode() != page_at(path, assembled=True):
        raise SystemExit(f"{path} on port {server.port} is not the whole page, in {client}")
    return answer.seconds


def main(rounds: int) -> Targets:
    targets = Targets()
    os.sched_setaffinity(0, {LOAD_CPU})
    with proxies() as servers:
        cold = {name: statistics.median(seconds_for(server, f"/cold/{number}", "plain") for number in range(rounds))
                for name, server in servers.items()}
        rows = [["Five cold fragments", *map(duration, cold.values())]]
        targets.check(cold["herdless"] < 0.5, f"five cold fragments of 300 ms take {duration(cold['herdless'])}")
        for client, lines in CLIENTS.items():
            path = f"/cached/{client}"
            for server in [*servers.values()] * 2:
                seconds_for(server, path, client)
            costs = interleave(servers, rounds,
                               lambda name: 1e6 / hits_per_cpu_second(servers[name], path, 2, LOAD_CPU, lines))
            rows.append([f"CPU time of ten cached ones, {client}",
                         *(f"{statistics.median(own):.1f} µs" for own in costs.values())])
            ratio = paired_ratio(costs["herdless"], costs["Varnish"])
            targets.check(ratio <= 1, f"ten cached fragments, {client}, cost {ratio:.2f} of Varnish's CPU time")
    print_table("Pages with fragments", ["", *servers], rows)
    return targets


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="loadtest/run fragments", description=__doc__)
    parser.add_argument("--rounds", type=int, choices=range(1, 50), metavar="N", default=5, help="of each row (5)")
    main(parser.parse_args().rounds).finish()
