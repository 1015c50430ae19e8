"""Debian's Rails under Puma, behind its preset."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from loadtest.apps.audience import App
from loadtest.apps.checks import behind_preset
from loadtest.apps.edits import stated_bound
from loadtest.apps.newsroom import (SITES, Editor, Newsroom, app_for_audience, as_stranger, check_apart, check_outage,
                                    check_parts, check_unmarked, common_checks, newsroom)
from loadtest.harness.processes import Server, free_port, running
from loadtest.harness.report import Targets

STYLES = "/assets/application-4ed993c7.css"


def puma(site: Newsroom, **env: str) -> AbstractContextManager[Server]:
    port = free_port()
    return running(["puma", "--config", "-", "--environment", "production", "--bind", f"tcp://127.0.0.1:{port}",
                    SITES / "rails" / "config.ru"], port, env={**site.env, **env})


@contextmanager
def served(_proxy_port: int) -> Iterator[App]:
    with newsroom() as site, puma(site, SITE_IS_QUICK="1") as origin:
        yield app_for_audience("Rails", site, origin.port, STYLES, "authenticity_token")


def run(targets: Targets) -> None:
    with newsroom() as site, puma(site) as origin, behind_preset("rails", origin.port) as proxy:
        editor = Editor(proxy, "authenticity_token")
        with common_checks(site, proxy, editor, STYLES, stated_bound("rails"), targets):
            check_apart(proxy, editor.open, "/form", targets)
            check_unmarked(proxy, "/api/rack", targets)
            outcomes = [as_stranger(proxy, "/greeting?again").outcome for _ in range(2)]
            targets.check(outcomes[1] == "HIT" and "Hello editor" in editor.open("/greeting?again").text,
                          "the editor is greeted by name on a page that strangers get from the cache")
            check_parts(proxy, "Accept", "application/json", targets)
            check_parts(proxy, "X-Requested-With", "XMLHttpRequest", targets)
            check_parts(proxy, "Turbo-Frame", "comments", targets)
        check_outage(origin, proxy, targets)
