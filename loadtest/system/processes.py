"""Processes that the test starts, and what /proc says about them."""

import ctypes
import os
import signal
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from loadtest.system.bodies import KIB, MIB

_PR_SET_CHILD_SUBREAPER = 36
_MOST_CODE = 16 * MIB  # What a release build maps. More is not counted, so a debugging build can be checked too.


class Process:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._exit_code: int | None = None
        self._memory_files: list[Path] = []
        self._next_search = 0.0

    @classmethod
    def spawn(cls, command: Sequence[object], output: Path) -> "Process":
        # The process that an upgrade starts then becomes our child when the old one exits.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        words = [str(word) for word in command]
        files = [(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                 (os.POSIX_SPAWN_OPEN, 1, str(output), os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644),
                 (os.POSIX_SPAWN_DUP2, 1, 2)]
        return cls(os.posix_spawnp(words[0], words, os.environ, file_actions=files, setsid=True))

    def exit_code(self) -> int | None:
        if self._exit_code is None:
            with suppress(ChildProcessError):  # It is still the child of the process that it replaces.
                pid, status = os.waitpid(self.pid, os.WNOHANG)
                self._exit_code = os.waitstatus_to_exitcode(status) if pid else None
        return self._exit_code

    def send(self, number: signal.Signals) -> None:
        if self.exit_code() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def kill(self) -> None:
        """Ends its process group, which has the new process of an unfinished upgrade too."""
        if self.exit_code() is None:
            with suppress(ProcessLookupError, ChildProcessError):
                group = os.getpgid(self.pid)
                os.killpg(group, signal.SIGKILL)
                while True:
                    os.waitpid(-group, 0)
            self._exit_code = -signal.SIGKILL

    def resident_bytes(self) -> int:
        """Includes the bodies that herdless keeps in memory files, which it does not map."""
        with suppress(OSError, KeyError):
            status = dict(line.split(":", 1) for line in Path(f"/proc/{self.pid}/status").read_text().splitlines())
            heap, code = (int(status[name].split()[0]) * KIB for name in ("RssAnon", "RssFile"))
            return heap + min(code, _MOST_CODE) + self._memory_file_bytes()
        return 0

    def _memory_file_bytes(self) -> int:
        if time.monotonic() > self._next_search:
            self._next_search = time.monotonic() + 1
            self._memory_files = list(filter(_is_memory_file, Path(f"/proc/{self.pid}/fd").iterdir()))
        files = [file.stat() for file in self._memory_files if _is_memory_file(file)]
        return sum({file.st_ino: file.st_blocks * 512 for file in files}.values())


def _is_memory_file(descriptor: Path) -> bool:
    try:
        return os.readlink(descriptor).startswith("/memfd:")
    except OSError:
        return False


class Stopwatch:
    """Measures time, less all that is not herdless's doing: the test's own work, and every wait for a processor."""

    def __init__(self, processes: Iterable[Process]) -> None:
        self._pids = [os.getpid(), *(process.pid for process in processes)]
        self._delays = self._read_delays()
        self._started = time.monotonic()

    def seconds(self) -> float:
        elapsed = time.monotonic() - self._started
        return elapsed - sum(delay - self._delays.get(name, 0) for name, delay in self._read_delays().items())

    def _read_delays(self) -> dict[str, float]:
        with open("/proc/stat") as totals:
            stolen_ticks = int(totals.readline().split()[8])
        delays = {"test": time.process_time(), "hypervisor": stolen_ticks / os.sysconf("SC_CLK_TCK")}
        for pid in self._pids:
            with suppress(OSError):
                for thread in os.listdir(f"/proc/{pid}/task"):
                    with suppress(OSError), open(f"/proc/{pid}/task/{thread}/schedstat", "rb", 0) as figures:
                        delays[thread] = int(figures.read(100).split()[1]) / 1e9
        return delays
