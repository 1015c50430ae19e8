"""A small HTTP client, and the two shapes of load."""

import asyncio
import random
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

BROWSER = [
    "User-Agent: Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    "Accept: text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    "Accept-Language: en-US,en;q=0.5",
    "Accept-Encoding: gzip, deflate, br",
    "Referer: http://site.test/",
    "Sec-Fetch-Dest: document",
    "Sec-Fetch-Mode: navigate",
    "Sec-Fetch-Site: same-origin",
]


@dataclass
class Answer:
    started: float
    seconds: float = 0
    status: int = 0  # 0 where none came
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""
    complete: bool = False

    @property
    def ok(self) -> bool:
        return self.status == 200 and self.complete

    @property
    def outcome(self) -> str:
        return self.headers.get("x-cache", "")

    @property
    def waited(self) -> bool:
        return self.outcome not in ("HIT", "EARLY", "STALE")


def request_bytes(target: str, lines: Sequence[str] = (), host: str = "site.test", method: str = "GET") -> bytes:
    return "\r\n".join([f"{method} {target} HTTP/1.1", f"Host: {host}", *lines, "", ""]).encode()


async def read_head(reader: asyncio.StreamReader) -> tuple[list[str], dict[str, str]]:
    """The words of the first line, and the fields by their lower-case names."""
    first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split("\r\n")[:-2]
    pairs = (line.partition(":") for line in lines)
    return first.split(" "), {name.lower(): value.strip() for name, _, value in pairs}


async def read_answer(reader: asyncio.StreamReader, answer: Answer) -> None:
    words, answer.headers = await read_head(reader)
    answer.status = int(words[1])
    if "transfer-encoding" in answer.headers:
        parts = []
        while size := int(await reader.readuntil(b"\r\n"), 16):
            parts.append((await reader.readexactly(size + 2))[:-2])
        await reader.readexactly(2)
        answer.body = b"".join(parts)
    elif "content-length" in answer.headers:
        answer.body = await reader.readexactly(int(answer.headers["content-length"]))
    elif answer.status not in (204, 304):
        answer.body = await reader.read()
    answer.complete = True


async def get(port: int, target: str = "/", lines: Sequence[str] = (), patience: float = 30,
              host: str = "site.test", method: str = "GET", source: str = "") -> Answer:
    """One request on a connection of its own."""
    answer = Answer(time.monotonic())
    try:
        async with asyncio.timeout(patience):
            reader, writer = await asyncio.open_connection("127.0.0.1", port,
                                                           local_addr=(source, 0) if source else None)
            try:
                writer.write(request_bytes(target, [*lines, "Connection: close"], host, method))
                await read_answer(reader, answer)
            finally:
                writer.close()
    except (OSError, EOFError):
        pass
    answer.seconds = time.monotonic() - answer.started
    return answer


async def herd(port: int, clients: int, target: str = "/", host: str = "site.test") -> list[Answer]:
    return await asyncio.gather(*(get(port, target, patience=120, host=host) for _ in range(clients)))


async def open_loop(ports: Sequence[int], rate: float, seconds: float,
                    pick: Callable[[random.Random], str] = lambda _: "/", patience: float = 30,
                    lines: Sequence[str] = (),
                    pick_source: Callable[[random.Random], str] = lambda _: "") -> list[Answer]:
    """Poisson arrivals, which do not slow down when the server does. Every run gets the same ones."""
    chance = random.Random(1)
    start = time.monotonic()
    due = chance.expovariate(rate)
    tasks = []
    while due < seconds:
        await asyncio.sleep(start + due - time.monotonic())
        tasks.append(asyncio.create_task(
            get(chance.choice(ports), pick(chance), lines, patience, source=pick_source(chance))))
        due += chance.expovariate(rate)
    return await asyncio.gather(*tasks)


async def request_many(port: int, pattern: str, count: int, connections: int = 16) -> None:
    """Asks for `pattern` with each number in turn, pipelined, so that Python is not the slow part."""
    async def share(first: int) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        numbers = range(first, count, connections)
        for start in range(0, len(numbers), 100):
            batch = numbers[start:start + 100]
            writer.write(b"".join(request_bytes(pattern.format(number)) for number in batch))
            for _ in batch:
                answer = Answer(0)
                await read_answer(reader, answer)
                if not answer.ok:
                    raise SystemExit(f"{pattern} failed with {answer.status}")
        writer.close()

    await asyncio.gather(*map(share, range(connections)))
