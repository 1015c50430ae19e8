"""Runs each preset in front of the real app."""

import argparse
import importlib
import subprocess

from loadtest.harness.processes import ROOT, raise_descriptor_limit
from loadtest.harness.report import Targets

QUICK = ["django", "symfony", "laravel", "mediawiki"]
APPS = [*QUICK, "rails", "wordpress", "nextjs"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="loadtest/run apps", description=__doc__)
    parser.add_argument("apps", nargs="*", metavar="APP", help=f"{', '.join(APPS)}; all of them by default")
    parser.add_argument("--quick", action="store_true", help=f"only {', '.join(QUICK)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.apps) - set(APPS):
        parser.error(f"no such app: {unknown.pop()}")
    raise_descriptor_limit()
    targets = Targets()
    for name in arguments.apps or (QUICK if arguments.quick else APPS):
        subprocess.run([ROOT / "scripts" / "install-packages", name], check=True)
        targets.subject = f"{name}: "
        importlib.import_module(f"loadtest.apps.{name}").run(targets)
    targets.finish()


main()
