"""Fifty players seek to one place in a cold file of 2 GB, watch a little, and leave."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import AbstractContextManager

from loadtest.disk import tier
from loadtest.harness import peers
from loadtest.harness.client import read_head, request_bytes
from loadtest.harness.peers import Setup
from loadtest.harness.processes import Server, scratch_folder
from loadtest.harness.report import Targets, duration, print_table
from loadtest.hits.origin import SERVER_CPU
from loadtest.hits.servers import HERDLESS

LENGTH, PLACE, WATCHED = 2_000_000_000, 1_234_567_890, 2_000_000
SCENE = random.Random(1).randbytes(WATCHED)


async def _play(port: int) -> float:
    """Gives the time to the first byte of the body."""
    start = time.monotonic()
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(request_bytes("/film", [f"Range: bytes={PLACE}-"]))
    words, _ = await read_head(reader)
    first = await reader.readexactly(1)
    seconds = time.monotonic() - start
    if words[1] != "206" or first + await reader.readexactly(WATCHED - 1) != SCENE:
        raise SystemExit(f"a player got the wrong bytes, with {words}")
    writer.transport.abort()
    return seconds


async def _play_all(port: int) -> list[float]:
    async with asyncio.timeout(60):
        return await asyncio.gather(*(_play(port) for _ in range(50)))


def run(targets: Targets) -> None:
    setup = Setup(SERVER_CPU, LENGTH, slices=True)
    rows = []
    with scratch_folder() as folder:
        with open(folder / "film", "wb") as film:
            film.truncate(LENGTH)
            film.seek(PLACE)
            film.write(SCENE)
        proxies: dict[str, Callable[[int], AbstractContextManager[Server]]] = {
            HERDLESS: lambda port: tier.herdless(port, folder / "disk", 256 * tier.MIB, 8192 * tier.MIB),
            "nginx": lambda port: peers.nginx(port, setup),
            "Traffic Server": lambda port: peers.traffic_server(port, setup)}
        for name, start in proxies.items():
            with peers.nginx_with("log_format sent $bytes_sent;", f"""
                    root {folder}; access_log FOLDER/access.log sent;
                    add_header Cache-Control "public, max-age=3600";""") as origin:
                with start(origin.port) as proxy:
                    first_bytes = asyncio.run(_play_all(proxy.port))
                    time.sleep(3)  # for fetches that go on without the players
                time.sleep(0.5)
                sent = [int(line) for line in origin.access_log.read_text().split()] if origin.access_log else []
            rows.append([name, len(sent), f"{sum(sent) / 1e6:.1f}", duration(min(first_bytes)),
                         duration(max(first_bytes))])
            if name == HERDLESS:
                targets.check(sum(sent) < 30e6, f"{sum(sent) / 1e6:.1f} MB from the origin, for a target of 30")
    print_table("Fifty players", ["Proxy", "Requests", "MB", "First player's first byte", "Last one's"], rows)
