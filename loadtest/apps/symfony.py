"""Debian's Symfony behind its preset, with purges and Twig's render_esi."""

import html
import re
from collections.abc import Iterator
from contextlib import contextmanager

from loadtest.apps.audience import App
from loadtest.apps.checks import behind_preset, check_herd
from loadtest.apps.edits import NEW, OLD
from loadtest.apps.newsroom import (Editor, Newsroom, app_for_audience, as_stranger, check_outage, check_parts,
                                    common_checks, newsroom)
from loadtest.harness.processes import Server, free_port
from loadtest.harness.report import Targets

STYLES = "/assets/app-4ed993c7.css"
LIFETIME = 10  # the s-maxage of the pages that the app does not purge, which is their bound


def check_purges(site: Newsroom, proxy: Server, editor: Editor, targets: Targets) -> None:
    def outcome_of_second_visit(name: str) -> str:
        as_stranger(proxy, f"/news/{name}")
        return as_stranger(proxy, f"/news/{name}").outcome

    for name in ("story", "story-2"):
        site.add_article(name, OLD)
    outcome_of_second_visit("story-2")
    before = outcome_of_second_visit("story")
    editor.write("story", NEW)
    targets.check(before == "HIT" and as_stranger(proxy, "/news/story").text == NEW,
                  "an edit shows at once, by a PURGE of its URL")
    before = outcome_of_second_visit("story")
    editor.delete("story")
    targets.check(before == "HIT" and as_stranger(proxy, "/news/story").status == 404 and
                  as_stranger(proxy, "/news/story-2").outcome == "HIT",
                  "a deletion shows at once, by a BAN of its tag, and other pages stay")


def check_shared_fragments(site: Newsroom, proxy: Server, targets: Targets) -> None:
    site.add_article("digest", "the digest")
    site.add_article("weather", "rain")
    check_herd(proxy, "/digest", lambda: site.renders("weather"), targets)
    page = as_stranger(proxy, "/digest")
    targets.check("<aside>rain</aside>" in page.text and site.renders("digest") == site.renders("weather") == 1 and
                  "private" not in page.headers.get("Cache-Control", ""),
                  "that herd rendered a page and its fragment once each, and with no personal part it is not private")


def check_fragments(site: Newsroom, proxy: Server, editor: Editor, targets: Targets) -> None:
    site.add_article("front", "the front page")
    site.add_article("teaser", OLD)
    own, public, own_again = editor.open("/front"), as_stranger(proxy, "/front"), editor.open("/front")
    targets.check("Hello editor" in own.text and "Hello stranger" in public.text and own_again.text == own.text and
                  "private" in own.headers.get("Cache-Control", ""),
                  "render_esi gives each visitor their own corner, in a page that says private")
    targets.check(all(f"<aside>Café + 100%/~: {OLD}</aside>" in page.text for page in (own, public)) and
                  site.renders("front") == site.renders("teaser") == 1,
                  "the page around it and a signed, shared fragment are rendered once for all")
    editor.write("teaser", NEW)
    targets.check(all(NEW in as_stranger(proxy, "/front").text for _ in range(3)) and
                  (site.renders("teaser"), site.renders("front")) == (2, 1),
                  "an edit of the fragment shows at once, for one render of it and none of the page")


def check_mixed_fragments(site: Newsroom, proxy: Server, editor: Editor, targets: Targets) -> None:
    """The personal corner of /front and the shared fragment of /digest have URLs of one family."""
    editor.write("weather", "sun")
    before = site.renders("weather")
    pages = [as_stranger(proxy, page, {"Cookie": f"_ga=GA1.1.{visit}"})
             for visit in range(20) for page in ("/front", "/digest")]
    made = site.renders("weather") - before
    targets.check(made <= 2 and "<aside>sun</aside>" in pages[-1].text,
                  f"between personal fragments, a shared one is {made} renders for 20 strangers with analytics cookies")


def check_failing_fragments(site: Newsroom, origin: Server, proxy: Server, targets: Targets) -> None:
    site.add_article("spare", "a stand-in")
    page = as_stranger(proxy, "/patchy")
    targets.check(page.status == 200 and page.find(r"(?s)<main>(.*)</main>") == "a stand-in",
                  "alt stands in for a fragment that fails")
    targets.check(not page.find(r"(?s)<aside>(.*)</aside>").strip() and "The end" in page.text,
                  "ignore_errors leaves it out")
    source = as_stranger(origin, "/patchy", {"Host": f"127.0.0.1:{proxy.port}", "Surrogate-Capability": 'a="ESI/1.0"'})
    signed = html.unescape(source.find(r'alt="([^"]+)"'))
    targets.check(as_stranger(proxy, signed).outcome == "HIT" and
                  as_stranger(proxy, re.sub(r"_hash=[^&]*", "_hash=wrong", signed)).status == 403,
                  "a cached fragment is not served without its signature")


@contextmanager
def served(proxy_port: int) -> Iterator[App]:
    with newsroom() as site, site.served_by_php("symfony", SITE_PROXY=f"http://127.0.0.1:{proxy_port}") as origin:
        yield app_for_audience("Symfony", site, origin.port, STYLES, section="news")


def run(targets: Targets) -> None:
    port = free_port()
    env = {"SITE_PROXY": f"http://127.0.0.1:{port}", "SITE_LIFETIME": str(LIFETIME)}
    with (newsroom() as site, site.served_by_php("symfony", **env) as origin,
          behind_preset("symfony", origin.port, port) as proxy):
        editor = Editor(proxy)
        with common_checks(site, proxy, editor, STYLES, LIFETIME, targets):
            check_purges(site, proxy, editor, targets)
            check_parts(proxy, "X-Requested-With", "XMLHttpRequest", targets)
            check_parts(proxy, "Turbo-Frame", "comments", targets)
            check_shared_fragments(site, proxy, targets)
            check_fragments(site, proxy, editor, targets)
            check_mixed_fragments(site, proxy, editor, targets)
            check_failing_fragments(site, origin, proxy, targets)
        check_outage(origin, proxy, targets)
