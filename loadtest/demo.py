"""A slow site with herdless in front of it: sends a herd, and stays up to be tried."""

import argparse
import asyncio
import random
import signal

from loadtest.harness.client import get, herd
from loadtest.harness.processes import accepts, free_port, herdless, raise_descriptor_limit
from loadtest.harness.report import duration
from loadtest.harness.slow_origin import SlowOrigin
from loadtest.harness.traffic import ROUTES, one_visit

CLIENTS = 1000
RENDER_SECONDS = 3


async def keep_visiting(port: int, host: str, stopped: asyncio.Event) -> None:
    """Twenty visits a second, for an hour at most."""
    chance = random.Random(1)
    async with asyncio.TaskGroup() as visits:
        for _ in range(20 * 3600):
            if stopped.is_set():
                break
            visits.create_task(one_visit(port, chance, host))
            await asyncio.sleep(chance.expovariate(20))
    await stopped.wait()


async def demo(stay: bool) -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    port, admin_port = (free_port() if accepts(usual) else usual for usual in (8080, 9901))
    host = f"127.0.0.1:{port}"
    async with SlowOrigin(lambda _: RENDER_SECONDS).serving() as origin:
        config = {"origin": origin.url, "defaults": {"ttl": "30s"}, "routes": ROUTES}
        with herdless(config, port=port, admin_port=admin_port):
            print(f"\nSending {CLIENTS} clients at once to a page that takes {RENDER_SECONDS} s...", flush=True)
            answers = await herd(port, CLIENTS, host=host)
            print(f"{len(answers)} requests became {origin.renders.total()} render; "
                  f"{sum(answer.ok for answer in answers)} were answered, "
                  f"the slowest in {duration(max(answer.seconds for answer in answers))}.")
            again = await get(port, host=host)
            print(f"The next request was a {again.outcome}, in {duration(again.seconds)}.")
            if stay:
                print(f"\nThe dashboard is at http://127.0.0.1:{admin_port}/ with some traffic flowing.\n"
                      f"Try it, and press Ctrl-C to stop:\n"
                      f"  curl -i http://{host}/any/page\n"
                      f"  curl -i {origin.url}/any/page    # the site itself\n"
                      f"  curl http://127.0.0.1:{admin_port}/stats", flush=True)
                await keep_visiting(port, host, stopped)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--once", action="store_true", help="exit after the herd")
    raise_descriptor_limit()
    asyncio.run(demo(not parser.parse_args().once))
