"""From the origin's last byte to the last of a thousand waiters on one cold key."""

import itertools
import random
import select
import socket
import time
from dataclasses import replace
from pathlib import Path

from loadtest.hits import load
from loadtest.hits.load import Traffic
from loadtest.hits.origin import SERVER_CPU, Origin, Pages, noise
from loadtest.hits.rounds import Comparison, Plan, Unit, interleave
from loadtest.hits.servers import FLOOR, H2O, NEW_OPENSSL, started
from loadtest.harness.peers import Setup
from loadtest.harness.processes import Server, wait_until

WAITERS = 1000


def _has_read_everything(server: Server) -> bool:
    """No connection waits to be accepted, and no request to be read."""
    address = f"0100007F:{server.port:04X}"
    sockets = (line.split() for line in Path("/proc/net/tcp").read_text().splitlines() if address in line)
    return all(fields[4].endswith(":00000000") for fields in sockets if fields[1] == address)


def _release(name: str, server: Server, gate: socket.socket, pages: Pages, hold: float) -> float:
    body = pages.first_body.read_bytes()
    reply = (f"HTTP/1.1 200 OK\r\nDate: {time.strftime('%a, %d %b %Y %H:%M:%S GMT', time.gmtime())}\r\n"
             "Content-Type: application/octet-stream\r\nCache-Control: public, max-age=3600\r\n"
             f"Content-Length: {len(body)}\r\nConnection: close\r\n\r\n").encode() + body
    with load.connected(server, Traffic(pages, WAITERS), "herd") as herd, gate.accept()[0] as fetch:
        herd.start()
        fetch.recv(65536)
        wait_until(lambda: _has_read_everything(server), f"{name} to read its requests")
        time.sleep(hold)
        if select.select([gate], [], [], 0)[0]:
            raise SystemExit(f"{name} did not collapse its requests")
        sent = time.monotonic()
        fetch.sendall(reply)
        return herd.outcome().ended - sent


def compare(origin: Origin, plan: Plan) -> Comparison:
    pages = origin.publish("1k", noise(1024))
    cold = (replace(pages, prefix=f"/cold{number}/") for number in itertools.count())
    chance = random.Random(1)

    def measure(name: str) -> float:
        # nginx's waiters look every 500 ms, so a fixed hold would always meet them at the same point.
        return _release(name, servers[name], gate, next(cold), hold=chance.uniform(0.1, 0.6)) * 1000

    with socket.create_server(("127.0.0.1", 0)) as gate:
        gate.settimeout(30)
        able = plan.without("HAProxy", H2O, NEW_OPENSSL, FLOOR)
        with started(able, gate.getsockname()[1], Setup(SERVER_CPU), pages) as servers:
            samples = interleave(servers, plan.rounds, measure)
    return Comparison(f"Last of {WAITERS:,} waiters", Unit.TIME, samples, 1.0, "HAProxy cannot collapse requests.")
