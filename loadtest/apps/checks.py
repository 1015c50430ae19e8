"""What is asked of every preset."""

import asyncio
import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from loadtest.harness.client import BROWSER, get, herd
from loadtest.harness.processes import BINARY, Server, free_port, herdless, running
from loadtest.harness.report import Targets


@contextmanager
def behind_preset(name: str, origin_port: int, port: int = 0, more: dict[str, Any] | None = None) -> Iterator[Server]:
    """herdless with flags alone, or with a file that adds `more` to the preset."""
    port, admin_port, origin = port or free_port(), free_port(), f"http://127.0.0.1:{origin_port}"
    flags = ["--origin", origin, "--preset", name,
             "--listen", f"127.0.0.1:{port}", "--admin", f"127.0.0.1:{admin_port}"]
    with (herdless({"preset": name, "origin": origin, **more}, port=port, admin_port=admin_port) if more else
          running([BINARY, *flags], port)) as server:
        server.admin_port = admin_port
        yield server


def check_herd(proxy: Server, page: str, renders: Callable[[], int], targets: Targets) -> None:
    """`renders` is the app's own count so far. The page must not have been asked for."""
    before = renders()
    answers = asyncio.run(herd(proxy.port, 100, page, f"127.0.0.1:{proxy.port}"))
    made = renders() - before
    targets.check(made == 1 and all(answer.ok for answer in answers), f"a herd of 100 is {made} render")


def check_strangers(proxy: Server, pages: Sequence[str], targets: Targets) -> None:
    """Fifty visits to each page, every one with consent and analytics cookies of its own."""
    chance = random.Random(1)

    async def visit(page: str) -> bool:
        mark = chance.getrandbits(40)
        cookies = (f"Cookie: _ga=GA1.1.{mark}; _ga_K7=GS1.1.{mark}; _fbp=fb.1.{mark}; "
                   f"OptanonConsent=consentId={mark}; CookieConsent={mark}; AWSALB={mark}")
        answer = await get(proxy.port, page, [*BROWSER, cookies], host=f"127.0.0.1:{proxy.port}")
        return answer.ok and not answer.waited

    hits = [asyncio.run(visit(page)) for _ in range(50) for page in pages]
    share = sum(hits) / len(hits)
    targets.check(share > 0.95, f"strangers with consent and analytics cookies get {share:.0%} hits")
