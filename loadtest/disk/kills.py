"""kill -9 at random moments under fills and purges, with damage to the files in between."""

import asyncio
import random
from collections import Counter
from contextlib import suppress
from http.client import HTTPException
from pathlib import Path

from loadtest.disk import tier
from loadtest.harness.client import get, read_head
from loadtest.harness.processes import Server, free_port, scratch_folder
from loadtest.harness.report import Targets

KILLS, PAGES, GROUPS = 200, 400, 20
FILLER = random.Random(0).randbytes(2 * tier.MIB)
SIZES = [300, 5_000, 40_000, 100_000] * 5 + [1_500_000]  # the last is kept in slices


def path_of(page: int) -> str:
    return f"/group-{page % GROUPS}/{page}"


def body_of(page: int, version: int) -> bytes:
    start = (page * 7919 + version * 104_729) % 500_000
    return f"{page} {version} ".encode() + FILLER[start:start + SIZES[page % len(SIZES)]]


class Site:
    def __init__(self) -> None:
        self.chance = random.Random(1)
        self.versions: Counter[int] = Counter()
        self.purged_below: Counter[int] = Counter()  # by purges that were acknowledged
        self.tally: Counter[str] = Counter()

    async def serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(OSError, EOFError):
            while True:
                words, headers = await read_head(reader)
                page = int(words[1].rpartition("/")[2])
                status, body = "200 OK", body_of(page, self.versions[page])
                lines = ["Cache-Control: max-age=3600", f'ETag: "{self.versions[page]}"',
                         f"Cache-Tag: group-{page % GROUPS}"]
                if "range" in headers:
                    first, last = map(int, headers["range"][6:].split("-"))
                    lines.append(f"Content-Range: bytes {first}-{min(last, len(body) - 1)}/{len(body)}")
                    status, body = "206 Partial Content", body[first:last + 1]
                writer.write("\r\n".join([f"HTTP/1.1 {status}", *lines, f"Content-Length: {len(body)}", "", ""])
                             .encode() + body)
                await writer.drain()
        writer.close()

    async def visit(self, proxy: Server, page: int) -> None:
        least = self.purged_below[page]
        answer = await get(proxy.port, path_of(page))
        if not answer.ok:
            return
        version = int(answer.headers["etag"].strip('"'))
        self.tally["answers"] += 1
        self.tally["from disk"] += "tier=disk" in answer.headers["cache-status"]
        self.tally["wrong"] += answer.body != body_of(page, version)
        self.tally["purged"] += version < least

    async def keep_visiting(self, proxy: Server) -> None:
        while proxy.process.poll() is None:
            await self.visit(proxy, self.chance.randrange(PAGES))

    async def keep_purging(self, proxy: Server) -> None:
        while proxy.process.poll() is None:
            page = self.chance.randrange(PAGES)
            group = f"group-{page % GROUPS}"
            order = self.chance.choices([{"url": f"http://site.test{path_of(page)}"}, {"tag": group},
                                         {"prefix": f"http://site.test/{group}/"}], [20, 1, 1])[0]
            edited = [page] if "url" in order else range(page % GROUPS, PAGES, GROUPS)
            self.versions.update(edited)
            with suppress(OSError, ValueError, HTTPException):
                await asyncio.to_thread(proxy.admin, "/purge", order)
                self.tally["purges"] += 1
                for each in edited:
                    self.purged_below[each] = self.versions[each]

    def damage(self, folder: Path) -> None:
        files = sorted(folder.iterdir())
        path = self.chance.choice([each for each in files if "index" in each.name] if self.chance.random() < 0.3
                                  else files)
        place = self.chance.randrange(path.stat().st_size + 1)
        with open(path, "r+b") as file:
            if self.chance.random() < 0.5:
                file.truncate(place)
            else:
                file.seek(place)
                file.write(self.chance.randbytes(self.chance.choice([1, 512])))
        self.tally["damaged files"] += 1

    async def run(self, folder: Path) -> None:
        port = free_port()
        async with await asyncio.start_server(self.serve, "127.0.0.1", port):
            for number in range(KILLS):
                with tier.herdless(port, folder, 2 * tier.MIB, 32 * tier.MIB) as proxy:
                    work = asyncio.gather(self.keep_purging(proxy), *(self.keep_visiting(proxy) for _ in range(8)))
                    await asyncio.sleep(self.chance.uniform(0, 0.4))
                    proxy.process.kill()
                    await work
                if number % 4 == 3:
                    self.damage(folder)


def run(targets: Targets) -> None:
    site = Site()
    with scratch_folder() as folder:
        asyncio.run(site.run(folder))
    tally = site.tally
    targets.check(tally["wrong"] == tally["purged"] == 0 < tally["from disk"],
                  f"{KILLS} kills, {tally['damaged files']} damaged files and {tally['purges']} purges: of "
                  f"{tally['answers']} answers, {tally['from disk']} came from the disk, {tally['wrong']} had a wrong "
                  f"body and {tally['purged']} a purged one")
