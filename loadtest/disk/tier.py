"""herdless with a disk, on one core."""

import os
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from loadtest.harness import processes
from loadtest.harness.processes import Server
from loadtest.hits.origin import SERVER_CPU

MIB = 1 << 20


def herdless(origin_port: int, folder: Path, memory: int, size: int = 1024 * MIB) -> AbstractContextManager[Server]:
    return processes.herdless({"origin": f"http://127.0.0.1:{origin_port}", "workers": 1,
                               "cache": {"max_memory": memory, "disk": {"path": str(folder), "max_size": size}}},
                              SERVER_CPU)


def bytes_used(server: Server, folder: Path) -> int:
    """In blocks, and with the files that are deleted but still open."""
    blocks = {}
    for path in [folder, *folder.iterdir(), *Path(f"/proc/{server.process.pid}/fd").iterdir()]:
        with suppress(FileNotFoundError):
            if not path.is_symlink() or os.readlink(path).startswith(str(folder)):
                status = path.stat()
                blocks[status.st_ino] = status.st_blocks
    return 512 * sum(blocks.values())
