"""Closed-loop load from wrk."""

import re
import subprocess
from collections.abc import Sequence

from loadtest.harness.client import BROWSER
from loadtest.harness.processes import Server, pinned


def hits_per_cpu_second(server: Server, target: str, seconds: int, cpu: int,
                        lines: Sequence[str] = BROWSER) -> float:
    headers = [word for line in ["Host: site.test", *lines, "Connection: keep-alive"] for word in ("-H", line)]
    before = server.cpu_seconds()
    command = ["wrk", "-t1", "-c64", f"-d{seconds}s", *headers, f"http://127.0.0.1:{server.port}{target}"]
    text = subprocess.run(pinned(command, cpu), check=True, capture_output=True, text=True).stdout
    count = re.search(r"(\d+) requests in", text)
    if not count or "Non-2xx" in text or "Socket errors" in text:
        raise SystemExit(text)
    return int(count[1]) / (server.cpu_seconds() - before)
