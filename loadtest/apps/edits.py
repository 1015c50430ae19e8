"""Checks that edits and deletions show in time, where the app sends no purge."""

import re
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import product
from typing import Protocol

from loadtest.harness.browser import Page
from loadtest.harness.processes import ROOT
from loadtest.harness.report import Targets

OLD, NEW = "first words", "second thoughts"
BUSY, QUIET = ["busy-edited", "busy-deleted"], ["quiet-edited", "quiet-deleted"]
Fetch = Callable[[str], Page]


class Editor(Protocol):
    def write(self, name: str, text: str) -> None: ...

    def delete(self, name: str) -> None: ...


def stated_bound(preset: str) -> int:
    """The seconds that the preset's comment promises."""
    found = re.search(r"within (\d+) s\b", (ROOT / "config" / "presets" / f"{preset}.yaml").read_text())
    if not found:
        raise SystemExit(f"the preset {preset} states no bound")
    return int(found[1])


def _is_current(name: str, page: Page) -> bool:
    # A deleted page is not told by its status alone: as data for Next.js's router, it is a 200.
    is_gone = page.status == 404 or (page.status == 200 and "404" in page.text)
    return OLD not in page.text and (NEW in page.text if name.endswith("edited") else is_gone)


@contextmanager
def edits_showing_within(bound: int, editor: Editor, forms: Sequence[Fetch], targets: Targets) -> Iterator[None]:
    """Changes the articles of BUSY and QUIET, which say OLD, and runs the block while the bound passes.

    Each of `forms` fetches an article by name, as a stranger, and is also called from another thread.
    The busy ones are asked for throughout, and the quiet ones only when the bound is over.
    """
    for name, fetch in product(BUSY + QUIET, forms):
        fetch(name)
    for edited, deleted in (BUSY, QUIET):
        editor.write(edited, NEW)
        editor.delete(deleted)
    changed = time.monotonic()
    targets.check(all(OLD in fetch(name).text for name, fetch in product(BUSY + QUIET, forms)),
                  "the pages to be changed were in the cache, and nothing purged them")
    given_up = threading.Event()

    def outdated(pages: Iterable[tuple[str, Fetch]]) -> list[tuple[str, Fetch]]:
        return [(name, fetch) for name, fetch in pages if not _is_current(name, fetch(name))]

    def watch() -> list[tuple[bool, str]]:
        behind, waited = list(product(BUSY, forms)), 0.0
        while behind and waited < bound and not given_up.wait(min(0.2, bound - waited)):
            behind, waited = outdated(behind), time.monotonic() - changed
        given_up.wait(changed + bound - time.monotonic())
        quiet = outdated(product(QUIET, forms))
        return [(not behind, f"an edit and a deletion of busy pages show after {waited:.0f} s, within {bound} s"),
                (not quiet, f"those of quiet pages show to the first visitor after {bound} s")]

    # On a thread, so that a slow block moves neither moment.
    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield
            for met, text in watching.result():
                targets.check(met, text)
        finally:
            given_up.set()
