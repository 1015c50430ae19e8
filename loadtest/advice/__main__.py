"""Observes each app, runs the advised file on the same visits, and holds it against the app's preset."""

import argparse
import asyncio
import subprocess
from collections import Counter
from contextlib import AbstractContextManager

from loadtest.advice.sites import SITES, Site
from loadtest.advice.visits import play, visits_to
from loadtest.apps.checks import behind_preset
from loadtest.harness.processes import BINARY, ROOT, Server, free_port, herdless, running, scratch_folder
from loadtest.harness.report import Targets, print_table


def try_site(name: str, site: Site, port: int, targets: Targets) -> list[list[str]]:
    visits = visits_to(site)

    def run(proxy: AbstractContextManager[Server]) -> Counter[str]:
        with proxy:
            return asyncio.run(play(port, visits))

    observing = {"origin": f"http://127.0.0.1:{site.port}", "mode": "observe", "trusted_proxies": ["127.0.0.1"]}
    with herdless(observing, port=port) as proxy:
        asyncio.run(play(port, visits))
        advices = {"as advised": proxy.admin("/advice")}
        if site.preset:
            targets.check(f"preset: {site.preset}" in advices["as advised"]["config"], f"{name} is recognised")
            advices["with --no-preset"] = proxy.admin("/advice?preset=off")
    best = run(behind_preset(site.preset, site.port, port))["hits"] / len(visits) if site.preset else 0

    rows: list[list[str]] = []
    for how, advice in advices.items():
        with scratch_folder() as folder:
            (folder / "advised.yaml").write_text(advice["config"])
            subprocess.run([BINARY, "check", "--config", folder / "advised.yaml"], check=True, capture_output=True)
            tally = run(running([BINARY, "--config", folder / "advised.yaml"], port))
        hits, predicted = tally["hits"] / len(visits), advice["hit_ratio"]
        targets.check(tally["wrong"] == 0 and hits >= 0.9 * best and hits > 0.3 and abs(predicted - hits) <= 0.05,
                      f"{name}, {how}: {tally['wrong']} wrong pages, {hits:.1%} hits, {predicted:.1%} predicted")
        (ROOT / "build" / f"advised-{name}-{len(rows)}.yaml").write_text(advice["config"])
        rows.append([f"{name}, {how}", str(tally["wrong"]), f"{predicted:.1%}", f"{hits:.1%}",
                     f"{best:.1%}" if site.preset else ""])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(prog="loadtest/run advice", description=__doc__)
    parser.add_argument("sites", nargs="*", metavar="APP", help=f"{', '.join(SITES)} (all)")
    chosen = parser.parse_args().sites or list(SITES)
    if unknown := set(chosen) - set(SITES):
        parser.error(f"no such app: {unknown.pop()}")
    targets = Targets()
    rows = []
    for name in chosen:
        port = free_port()
        if not name.startswith("made-up"):
            subprocess.run([ROOT / "scripts" / "install-packages", name], check=True)
        with SITES[name](port) as site:
            rows += try_site(name, site, port, targets)
    print_table("The advised files are in build/", ["App", "Wrong pages", "Predicted", "Hits", "The preset's"], rows)
    targets.finish()


main()
