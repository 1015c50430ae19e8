"""Closed-loop load from h2load."""

import re
import subprocess
from collections.abc import Sequence

from loadtest.harness.processes import pinned


def run(url: str, cpu: int, lines: Sequence[str], options: Sequence[object]) -> int:
    """The requests that were answered: over HTTP/2, or with `--h1` among the options, each by a 304."""
    headers = [word for line in [":authority: site.test", *lines] for word in ("-H", line)]
    command = ["h2load", "--tls13-ciphers=TLS_AES_128_GCM_SHA256", "--groups=X25519", *options,
               *headers, url]
    text = subprocess.run(pinned(command, cpu), check=True, capture_output=True, text=True, timeout=60).stdout
    count = re.search(r"(\d+) succeeded, 0 failed, 0 errored", text)
    expected = [" 0 2xx"] if "--h1" in options else ["Application protocol: h2", " 0 3xx"]
    if not count or not all(part in text for part in [*expected, " 0 4xx, 0 5xx"]):
        raise SystemExit(f"h2load failed on {url}:\n{text}")
    return int(count[1])
