"""Closed-loop load from wrk."""

import math
import os
import re
import signal
import subprocess
import time
from collections.abc import Sequence

from loadtest.harness.client import BROWSER
from loadtest.harness.processes import Server, pinned, scratch_folder

# What browsers agree on. wrk has no options for it, and the defaults differ between systems.
TLS = """
openssl_conf = start
[start]
ssl_conf = ssl
[ssl]
system_default = browser
[browser]
Groups = X25519:P-256
Ciphersuites = TLS_AES_128_GCM_SHA256
"""


def run(url: str, seconds: float, cpu: int, lines: Sequence[str], script: str = "") -> int:
    """The requests that were answered. `script` is in Lua."""
    headers = [word for line in ["Host: site.test", *lines] for word in ("-H", line)]
    with scratch_folder() as folder:
        (folder / "script.lua").write_text(script)
        (folder / "tls.cnf").write_text(TLS)
        command = ["wrk", "-t1", "-c64", f"-d{math.ceil(seconds)}s", "-s", folder / "script.lua", *headers, url]
        with subprocess.Popen(pinned(command, cpu), stdout=subprocess.PIPE, text=True,
                              env={**os.environ, "OPENSSL_CONF": str(folder / "tls.cnf")}) as process:
            # It takes only whole seconds, but reports when it is interrupted.
            if seconds % 1:
                time.sleep(seconds)
                process.send_signal(signal.SIGINT)
            text = process.communicate()[0]
    count = re.search(r"(\d+) requests in", text)
    if not count or count[1] == "0" or "Non-2xx" in text or "Socket errors" in text:
        raise SystemExit(f"wrk failed on {url}:\n{text}")
    return int(count[1])


def hits_per_cpu_second(server: Server, target: str, seconds: int, cpu: int,
                        lines: Sequence[str] = BROWSER) -> float:
    before = server.cpu_seconds()
    requests = run(f"http://127.0.0.1:{server.port}{target}", seconds, cpu, [*lines, "Connection: keep-alive"])
    return requests / (server.cpu_seconds() - before)
