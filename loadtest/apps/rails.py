"""Debian's Rails under Puma, behind its preset."""

from loadtest.apps.checks import behind_preset
from loadtest.apps.edits import stated_bound
from loadtest.apps.newsroom import (SITES, Editor, as_stranger, check_apart, check_outage, check_parts,
                                    check_unmarked, common_checks, newsroom)
from loadtest.harness.processes import free_port, running
from loadtest.harness.report import Targets


def run(targets: Targets) -> None:
    port = free_port()
    puma = ["puma", "--config", "-", "--environment", "production", "--bind", f"tcp://127.0.0.1:{port}",
            SITES / "rails" / "config.ru"]
    with (newsroom() as site, running(puma, port, env=site.env) as origin,
          behind_preset("rails", port) as proxy):
        editor = Editor(proxy, "authenticity_token")
        with common_checks(site, proxy, editor, "/assets/application-4ed993c7.css", stated_bound("rails"), targets):
            check_apart(proxy, editor.open, "/form", targets)
            check_unmarked(proxy, "/api/rack", targets)
            outcomes = [as_stranger(proxy, "/greeting?again").outcome for _ in range(2)]
            targets.check(outcomes[1] == "HIT" and "Hello editor" in editor.open("/greeting?again").text,
                          "the editor is greeted by name on a page that strangers get from the cache")
            check_parts(proxy, "Accept", "application/json", targets)
            check_parts(proxy, "X-Requested-With", "XMLHttpRequest", targets)
            check_parts(proxy, "Turbo-Frame", "comments", targets)
        check_outage(origin, proxy, targets)
