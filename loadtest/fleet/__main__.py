"""Real nodes and a real Redis. HERDLESS_TEST_REDIS names another server program, such as valkey-server."""

import argparse
import asyncio

from loadtest.fleet import basics, cost, failovers, large_pages, origin_limit
from loadtest.harness.processes import raise_descriptor_limit
from loadtest.harness.report import Targets

PARTS = {"basics": basics.run, "sentinel": failovers.sentinel_master, "purge-shard": failovers.purge_shard,
         "other-shard": failovers.other_shard, "slots": failovers.moving_slots, "limit": origin_limit.run,
         "large": large_pages.run, "cost": cost.run}

parser = argparse.ArgumentParser(prog="loadtest/run fleet", description=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}; by default all")
names = parser.parse_args().parts or list(PARTS)
if unknown := [name for name in names if name not in PARTS]:
    parser.error(f"no part is called {unknown[0]}; there are {', '.join(PARTS)}")
raise_descriptor_limit()
targets = Targets()
for name in names:
    targets.subject = f"{name}: "
    asyncio.run(PARTS[name](targets))
targets.finish()
