"""Closed-loop HTTP/2 load from h2load."""

import re
import subprocess
from collections.abc import Sequence

from loadtest.harness.processes import pinned


def run(url: str, cpu: int, lines: Sequence[str], options: Sequence[object]) -> int:
    """The requests that were answered."""
    headers = [word for line in [":authority: site.test", *lines] for word in ("-H", line)]
    command = ["h2load", "--tls13-ciphers=TLS_AES_128_GCM_SHA256", "--groups=X25519", *options,
               *headers, url]
    text = subprocess.run(pinned(command, cpu), check=True, capture_output=True, text=True, timeout=60).stdout
    count = re.search(r"(\d+) succeeded, 0 failed, 0 errored", text)
    if not count or "Application protocol: h2" not in text or " 0 3xx, 0 4xx, 0 5xx" not in text:
        raise SystemExit(f"h2load failed on {url}:\n{text}")
    return int(count[1])
