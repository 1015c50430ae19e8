"""Resident memory and descriptors under many pages, large transfers and many connections."""

import argparse
import asyncio
import resource
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from loadtest.harness import http2, peers
from loadtest.harness.client import BROWSER, get, herd, read_head, request_bytes, request_many
from loadtest.harness.processes import Server, free_port, herdless, raise_descriptor_limit, scratch_folder, wait_until
from loadtest.harness.report import Targets
from loadtest.harness.slow_origin import SlowOrigin
from loadtest.harness.tls import self_signed

MIB = 1 << 20
CACHE = 64 * MIB
CROWD = 10_000
HTTP2_CROWD = 1000
TRANSFER = 2000 * MIB


@contextmanager
def within_budget(origin_port: int, what: str, targets: Targets, workers: int = 2) -> Iterator[Server]:
    """A proxy whose resident memory is sampled for as long as the block runs."""
    with herdless({"origin": f"http://127.0.0.1:{origin_port}", "cache": {"max_memory": CACHE},
                   "workers": workers, "defaults": {"ttl": "1h"}}) as proxy:
        samples, done = [proxy.resident_bytes()], threading.Event()

        def sample() -> None:
            while not done.wait(0.01):
                samples.append(proxy.resident_bytes())

        sampler = threading.Thread(target=sample, daemon=True)
        sampler.start()
        yield proxy
        done.set()
        sampler.join()
        allowed = 1.15 * CACHE + 32 * MIB
        targets.check(max(samples) <= allowed, f"{what}: at most {max(samples) / MIB:.1f} MiB resident, "
                                               f"of {allowed / MIB:.1f} allowed")


async def large_pages(port: int) -> None:
    """Ten times the cache, in pages of 40 KiB to 4 MiB, eight at a time."""
    async def fetch_share(client: int) -> None:
        received = 0
        while received < 10 * CACHE / 8:
            kib = (40, 300, 4096)[(received + client) % 3]
            answer = await get(port, f"/{kib}.bin?{client}-{received}")
            if not answer.ok:
                raise SystemExit(f"a large page failed with {answer.status}")
            received += len(answer.body) + 1

    await asyncio.gather(*map(fetch_share, range(8)))


def many_pages(targets: Targets) -> None:
    with scratch_folder() as folder, peers.nginx_with(
            "", f"root {folder}; location /tiny {{ return 200 tiny; }}") as origin:
        for kib in (4, 40, 300, 4096):
            (folder / f"{kib}.bin").write_bytes(bytes(kib * 1024))
        with within_budget(origin.port, "a million tiny pages, then large ones", targets) as proxy:
            asyncio.run(request_many(proxy.port, "/tiny/{}", 1_000_000))
            asyncio.run(large_pages(proxy.port))
        with within_budget(origin.port, "ten times the cache in large pages", targets) as proxy:
            asyncio.run(large_pages(proxy.port))
        with within_budget(origin.port, "small pages, through one of four workers at a time", targets, 4) as proxy:
            for turn in range(16):
                asyncio.run(request_many(proxy.port, f"/4.bin?{turn}-{{}}", 10_000, connections=1))


async def swallow(reader: asyncio.StreamReader, size: int) -> None:
    """Reads more slowly than the other side can write."""
    while size > 0:
        size -= len(await reader.readexactly(min(size, MIB)))
        await asyncio.sleep(0.002)


async def pour(writer: asyncio.StreamWriter, block: bytes) -> None:
    for _ in range(TRANSFER // MIB):
        writer.write(block)
        await writer.drain()


async def huge_transfers(targets: Targets) -> None:
    async def app(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        words, headers = await read_head(reader)
        await swallow(reader, int(headers.get("content-length", 0)))
        writer.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
        if words[0] == "GET":
            await pour(writer, b"%x\r\n%s\r\n" % (MIB, bytes(MIB)))
        writer.write(b"0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(app, "127.0.0.1", 0) as origin:
        with within_budget(origin.sockets[0].getsockname()[1], "a 2 GB upload and download", targets) as proxy:
            reader, writer = await asyncio.open_connection("127.0.0.1", proxy.port)
            writer.write(request_bytes("/", [f"Content-Length: {TRANSFER}"], method="PUT"))
            await pour(writer, bytes(MIB))
            await reader.readuntil(b"\r\n0\r\n\r\n")
            writer.write(b"GET / HTTP/1.0\r\n\r\n")
            await read_head(reader)
            await swallow(reader, TRANSFER)
            targets.check(await reader.read() == b"", "every byte of the download arrived, and no more")
            writer.close()


@contextmanager
def connections(port: int, count: int, request: bytes = b"") -> Iterator[None]:
    with ExitStack() as stack:
        for _ in range(count):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", port)))
            if request:
                client.sendall(request)
                client.recv(4096)
        yield


async def crowds(targets: Targets) -> None:
    async with SlowOrigin(lambda _: 8).serving() as origin:
        with herdless({"origin": origin.url, "defaults": {"ttl": "1h"}}) as proxy:
            answers = await herd(proxy.port, CROWD)
            waited = sum(answer.ok and answer.waited for answer in answers)
            targets.check(waited == CROWD and origin.renders.total() == 1,
                          f"{waited} waiters on one key: {origin.renders.total()} render")
        origin.cost = lambda _: 0
        with herdless({"origin": origin.url, "defaults": {"ttl": "1h"}}) as proxy:
            await get(proxy.port)
            before = proxy.resident_bytes()
            with connections(proxy.port, CROWD, request_bytes("/")):
                each = (proxy.resident_bytes() - before) / proxy.admin("/stats")["connections"] / 1024
            targets.check(each <= 8, f"{CROWD} idle connections: {each:.1f} KiB each, of 8 allowed")

            resource.prlimit(proxy.process.pid, resource.RLIMIT_NOFILE, (100, 100))
            with connections(proxy.port, 300):
                wait_until(lambda: b"Too many open files" in proxy.output.read_bytes(), "descriptors to run out")
                time.sleep(1)
                start = proxy.cpu_seconds()
                time.sleep(3)
                share = (proxy.cpu_seconds() - start) / 3
            targets.check(share < 0.05 and (await get(proxy.port)).ok,
                          f"out of descriptors: {share:.1%} of a core, and serving again afterwards")


async def http2_crowds(targets: Targets) -> None:
    fields = {name.lower(): value for name, value in (line.split(": ") for line in BROWSER)}
    async with SlowOrigin(lambda target: 2 if target == "/cold" else 0, padding=32 * 1024).serving() as origin:
        with scratch_folder() as folder:
            certificate, port = self_signed(folder), free_port()
            tls = certificate.trusted("h2")
            with herdless({"origin": origin.url, "listen": certificate.listener(port),
                           "defaults": {"ttl": "1h", "compress": False}}, port=port) as proxy:
                async def visitor() -> http2.Connection:
                    connection = await http2.Connection.open(port, tls)
                    if not (await connection.get("/", fields)).ok:
                        raise SystemExit("a request over HTTP/2 failed")
                    return connection

                await (await visitor()).close()
                before = proxy.resident_bytes()
                idle = [await visitor() for _ in range(HTTP2_CROWD)]
                each = (proxy.resident_bytes() - before) / len(idle) / 1024
                still_open = sum(connection.usable for connection in idle)
                targets.check(each <= 48 and still_open == HTTP2_CROWD,
                              f"{still_open} idle HTTP/2 connections with TLS: {each:.1f} KiB each, of 48 allowed")

                answers = await asyncio.gather(*(idle[number % 4].get("/cold") for number in range(HTTP2_CROWD)))
                waited = sum(answer.ok and answer.waited for answer in answers)
                targets.check(waited == HTTP2_CROWD and origin.renders["/cold"] == 1,
                              f"{waited} streams of 4 connections on a cold page: {origin.renders['/cold']} render")
                for connection in idle:
                    await connection.close()


if __name__ == "__main__":
    argparse.ArgumentParser(prog="loadtest/run footprint", description=__doc__).parse_args()
    raise_descriptor_limit()
    results = Targets()
    many_pages(results)
    asyncio.run(huge_transfers(results))
    asyncio.run(crowds(results))
    asyncio.run(http2_crowds(results))
    results.finish()
