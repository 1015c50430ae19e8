"""Debian's Laravel behind its preset."""

from collections.abc import Iterator
from contextlib import contextmanager

from loadtest.apps.audience import App
from loadtest.apps.checks import behind_preset
from loadtest.apps.edits import stated_bound
from loadtest.apps.newsroom import (SITES, Editor, Newsroom, app_for_audience, as_stranger, check_apart, check_outage,
                                    check_parts, common_checks, newsroom)
from loadtest.harness.report import Targets

STYLES = "/build/assets/app-4ed993c7.css"


def install(site: Newsroom) -> None:
    for name in ("bootstrap/cache", "sessions"):
        (site.folder / name).mkdir(parents=True)
    for name in ("config", "views"):
        (site.folder / name).symlink_to(SITES / "laravel" / name)


@contextmanager
def served(_proxy_port: int) -> Iterator[App]:
    with newsroom() as site:
        install(site)
        with site.served_by_php("laravel", SITE_IS_QUICK="1") as origin:
            yield app_for_audience("Laravel", site, origin.port, STYLES)


def run(targets: Targets) -> None:
    with newsroom() as site:
        install(site)
        with site.served_by_php("laravel") as origin, behind_preset("laravel", origin.port) as proxy:
            editor = Editor(proxy)
            with common_checks(site, proxy, editor, STYLES, stated_bound("laravel"), targets):
                check_apart(proxy, editor.open, "/form", targets)
                as_stranger(proxy, "/articles/popular?again")
                targets.check(editor.open("/articles/popular?again").outcome == "HIT",
                              "a session costs no hit on a page that was made for a stranger")
                check_parts(proxy, "X-Requested-With", "XMLHttpRequest", targets)
                check_parts(proxy, "HX-Request", "true", targets)
            check_outage(origin, proxy, targets)
