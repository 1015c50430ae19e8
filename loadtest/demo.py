"""A slow site with herdless in front of it: sends a herd, and stays up to be tried."""

import argparse
import asyncio
import signal

from loadtest.harness.client import get, herd
from loadtest.harness.processes import accepts, free_port, herdless, raise_descriptor_limit
from loadtest.harness.report import duration
from loadtest.harness.slow_origin import SlowOrigin

CLIENTS = 1000
RENDER_SECONDS = 3


async def demo(stay: bool) -> None:
    stopped = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, stopped.set)
    port, admin_port = (free_port() if accepts(usual) else usual for usual in (8080, 9901))
    host = f"127.0.0.1:{port}"
    async with SlowOrigin(lambda _: RENDER_SECONDS).serving() as origin:
        with herdless({"origin": origin.url, "defaults": {"ttl": "30s"}}, port=port, admin_port=admin_port):
            print(f"\nSending {CLIENTS} clients at once to a page that takes {RENDER_SECONDS} s...", flush=True)
            answers = await herd(port, CLIENTS, host=host)
            print(f"{len(answers)} requests became {origin.renders.total()} render; "
                  f"{sum(answer.ok for answer in answers)} were answered, "
                  f"the slowest in {duration(max(answer.seconds for answer in answers))}.")
            again = await get(port, host=host)
            print(f"The next request was a {again.outcome}, in {duration(again.seconds)}.")
            if stay:
                print(f"\nTry it, and press Ctrl-C to stop:\n"
                      f"  curl -i http://{host}/any/page\n"
                      f"  curl -i {origin.url}/any/page    # the site itself\n"
                      f"  curl http://127.0.0.1:{admin_port}/stats", flush=True)
                await stopped.wait()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(prog="scripts/demo", description=__doc__)
    parser.add_argument("--once", action="store_true", help="exit after the herd")
    raise_descriptor_limit()
    asyncio.run(demo(not parser.parse_args().once))
