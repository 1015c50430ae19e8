"""A day's mix of visitors, the same in every run, and a check of what each is shown."""

import asyncio
import gzip
import random
from collections import Counter
from dataclasses import dataclass

from loadtest.advice.sites import Site
from loadtest.harness.client import BROWSER, get

VISITS, VISITORS, AT_ONCE = 1200, 120, 3


@dataclass(frozen=True)
class Visit:
    target: str
    lines: list[str]
    own: str  # what this visitor must be shown
    foreign: list[str]  # what others are shown


def visits_to(site: Site) -> list[Visit]:
    chance = random.Random(1)
    usual = [line.replace("gzip, deflate, br", "gzip") for line in BROWSER]
    visits = []
    for _ in range(VISITS):
        visitor = chance.randrange(VISITORS)
        member = site.members[visitor // 12 % len(site.members)] if visitor % 12 == 0 else None
        target = chance.choices(site.pages, [1 / rank for rank in range(1, len(site.pages) + 1)])[0]
        is_page = chance.random() < 0.7
        # No built-in list knows the second.
        cookies = [f"_ga=GA1.1.{visitor}"] * (visitor % 3 != 1) + [f"zx9={visitor:016x}"] * (visitor % 7 == 3)
        lines = [*usual, f"X-Forwarded-For: 192.0.2.{100 + visitor}"]
        own, foreign = member.mark if member and is_page else "", [each.mark for each in site.members if each != member]
        if site.callers and chance.random() < 0.06:
            target, header = chance.choice(site.callers)
            is_page = True
            own = f"caller-{visitor:04}" if header else f"192.0.2.{100 + visitor}"
            lines += [f"{header}: {own}"] * bool(header)
        if cookies := cookies + ([member.cookies] if member else []):
            lines.append("Cookie: " + "; ".join(cookies))
        visits.append(Visit(target if is_page else chance.choice(site.files), lines, own, foreign))
    return visits


async def play(port: int, visits: list[Visit]) -> Counter[str]:
    tally: Counter[str] = Counter()
    queue = iter(visits)

    async def visit_some() -> None:
        for visit in queue:
            answer = await get(port, visit.target, visit.lines, host=f"127.0.0.1:{port}")
            text = (gzip.decompress(answer.body) if "content-encoding" in answer.headers else answer.body).decode()
            tally["hits"] += not answer.waited
            tally["wrong"] += not answer.ok or visit.own not in text or any(mark in text for mark in visit.foreign)

    await asyncio.gather(*(visit_some() for _ in range(AT_ONCE)))
    return tally
