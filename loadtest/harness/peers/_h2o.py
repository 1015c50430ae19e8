"""H2O, which has no cache, serving a folder."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from loadtest.harness.peers.setup import Setup
from loadtest.harness.processes import Server, free_port, running, scratch_folder


@contextmanager
def h2o(root: Path, setup: Setup) -> Iterator[Server]:
    port = free_port()
    listen: dict[str, Any] = {"host": "127.0.0.1", "port": port}
    if tls := setup.certificate:
        listen["ssl"] = {"certificate-file": str(tls.chain), "key-file": str(tls.key), "ocsp-update-interval": 0}
    with scratch_folder() as folder:
        (folder / "h2o.conf").write_text(json.dumps(
            {"num-threads": 1, "listen": listen, "hosts": {"site.test": {"paths": {"/": {"file.dir": str(root)}}}}}))
        with running(["h2o", "-c", folder / "h2o.conf"], port, setup.cpu) as server:
            yield server
