"""Runs herdless in front of real apps, with their presets and without."""

import argparse
import importlib
import shutil
import subprocess

from loadtest.apps.advice import AdviceTrials
from loadtest.harness.processes import ROOT, raise_descriptor_limit
from loadtest.harness.report import Targets

QUICK = ["django", "symfony", "laravel", "mediawiki"]
NEED_MICROMAMBA = ["wagtail", "nuxt", "yoga"]
APPS = [*QUICK, "rails", "wordpress", "nextjs", "redmine", "dokuwiki", *NEED_MICROMAMBA]


def main() -> None:
    parser = argparse.ArgumentParser(prog="loadtest/run apps", description=__doc__)
    parser.add_argument("apps", nargs="*", metavar="APP", help=f"{', '.join(APPS)}; all of them by default")
    parser.add_argument("--quick", action="store_true", help=f"only {', '.join(QUICK)}")
    parser.add_argument("--advice", action="store_true",
                        help="measure the advised file against the preset or a hand-written file")
    arguments = parser.parse_args()
    if unknown := set(arguments.apps) - set(APPS):
        parser.error(f"no such app: {unknown.pop()}")
    chosen = arguments.apps or (QUICK if arguments.quick else APPS)
    if set(chosen) & set(NEED_MICROMAMBA) and not shutil.which("micromamba"):
        parser.error(f"{', '.join(NEED_MICROMAMBA)} need micromamba: put it on PATH, or name other apps")
    raise_descriptor_limit()
    targets = Targets()
    trials = AdviceTrials(targets)
    for name in chosen:
        subprocess.run([ROOT / "scripts" / "install-packages", name], check=True)
        targets.subject = f"{name}: "
        module = importlib.import_module(f"loadtest.apps.{name}")
        if arguments.advice:
            trials.measure(module.served)
        else:
            module.run(targets)
    if arguments.advice:
        trials.print_table()
    targets.finish()


main()
