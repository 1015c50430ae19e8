"""The disk tier, beside nginx's file cache and Traffic Server."""

import argparse
import os

from loadtest.disk import kills, million, rates, seek, size, stall
from loadtest.harness.processes import raise_descriptor_limit
from loadtest.harness.report import Targets
from loadtest.hits.origin import LOAD_CPU

PARTS = {"rates": rates.run, "million": million.run, "size": size.run, "seek": seek.run, "kills": kills.run,
         "stall": stall.run}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="loadtest/run disk", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS) + " (all)")
    chosen = parser.parse_args().parts or list(PARTS)
    if unknown := set(chosen) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    os.sched_setaffinity(0, {LOAD_CPU})
    raise_descriptor_limit()
    targets = Targets()
    for name in chosen:
        targets.subject = f"{name}: "
        PARTS[name](targets)
    targets.finish()
