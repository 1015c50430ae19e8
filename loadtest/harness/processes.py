"""Starts and stops the servers of a scenario, all on loopback."""

import json
import os
import resource
import signal
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
BINARY = Path(os.environ.get("HERDLESS_BINARY", ROOT / "build" / "herdless"))
REDIS = os.environ.get("HERDLESS_TEST_REDIS", "redis-server")
_ports_given: set[int] = set()


def raise_descriptor_limit() -> None:
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def free_port() -> int:
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port


def accepts(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def wait_until(condition: Callable[[], object], what: str, seconds: float = 60) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"gave up waiting for {what}")
        time.sleep(0.01)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="herdless-") as name:
        os.chmod(name, 0o755)  # peers drop their privileges
        yield Path(name)


def _cpu_seconds(pid: int) -> float:
    """Of all its threads, ended ones too, in nanoseconds; and of its ended children, in ticks."""
    clock = ~pid << 3 | 2  # what clock_getcpuclockid gives, which Python lacks
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return time.clock_gettime(clock) + (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


@dataclass
class Server:
    process: "subprocess.Popen[bytes]"
    port: int
    output: Path
    admin_port: int = 0
    access_log: Path | None = None
    companions: list[int] = field(default_factory=list)  # processes that work for it, and are not its children

    def family(self) -> list[int]:
        """The process and its companions, with their descendants."""
        pids = [self.process.pid, *self.companions]
        for pid in pids:
            for children in Path(f"/proc/{pid}/task").glob("*/children"):
                with suppress(FileNotFoundError, ProcessLookupError):
                    pids += map(int, children.read_text().split())
        return pids

    def cpu_seconds(self) -> float:
        return sum(map(_cpu_seconds, self.family()))

    def pin(self, cpu: int) -> None:
        """For a server whose threads choose their own processors."""
        for pid in self.family():
            for thread in os.listdir(f"/proc/{pid}/task"):
                os.sched_setaffinity(int(thread), {cpu})

    def descriptors(self) -> int:
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))

    def resident_bytes(self) -> int:
        """With the memory of its memfds, which is not mapped and so not in its resident set."""
        total = int(Path(f"/proc/{self.process.pid}/statm").read_text().split()[1]) * resource.getpagesize()
        for descriptor in Path(f"/proc/{self.process.pid}/fd").iterdir():
            with suppress(FileNotFoundError):
                if os.readlink(descriptor).startswith("/memfd:"):
                    total += descriptor.stat().st_blocks * 512
        return total

    def admin(self, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:{self.admin_port}{path}", data,
                                         {"Content-Type": "application/json"})
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request, timeout=30) as answer:
            return json.load(answer)


def pinned(command: Sequence[object], cpu: int | None) -> list[str]:
    return [*([] if cpu is None else ["taskset", "-c", str(cpu)]), *map(str, command)]


@contextmanager
def running(command: Sequence[object], port: int, cpu: int | None = None,
            env: dict[str, str] | None = None) -> Iterator[Server]:
    """Runs a server until the block ends. Returns once the port accepts."""
    full_env = {**os.environ, "PATH": os.environ["PATH"] + ":/usr/sbin", **(env or {})}
    with scratch_folder() as folder, open(folder / "output", "wb") as output:
        process = subprocess.Popen(pinned(command, cpu), stdout=output, stderr=output, cwd=ROOT,
                                   stdin=subprocess.DEVNULL, start_new_session=True, env=full_env)
        try:
            wait_until(lambda: process.poll() is not None or accepts(port), f"{command[0]} to listen")
            if process.poll() is not None:
                raise SystemExit(f"{command[0]} did not start:\n{(folder / 'output').read_text()}")
            yield Server(process, port, folder / "output")
        finally:
            _stop(process)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        try:
            os.killpg(process.pid, number)
            process.wait(10)
        except (ProcessLookupError, subprocess.TimeoutExpired):
            pass


@contextmanager
def herdless(config: dict[str, Any], cpu: int | None = None, port: int = 0,
             admin_port: int = 0, binary: Path = BINARY, env: dict[str, str] | None = None) -> Iterator[Server]:
    port, admin_port = port or free_port(), admin_port or free_port()
    with scratch_folder() as folder:
        file = folder / "herdless.yaml"
        file.write_text(json.dumps({"listen": f"127.0.0.1:{port}", "log": {"access": "off"},
                                    "admin": {"listen": f"127.0.0.1:{admin_port}"}, **config}))
        with running([binary, "--config", file], port, cpu, env) as server:
            wait_until(lambda: b"listening on" in server.output.read_bytes(), "herdless to start")
            server.admin_port = admin_port
            yield server


@contextmanager
def shipped_config(name: str, origin_port: int, port: int = 0) -> Iterator[Server]:
    """herdless with a file of config/, in which only the ports are changed."""
    port = port or free_port()
    text = (ROOT / "config" / name).read_text().replace(":8080\n", f":{port}\n").replace(":8000\n", f":{origin_port}\n")
    with scratch_folder() as folder:
        (folder / name).write_text(text + "admin: {listen: off}\n")
        with running([BINARY, "--config", folder / name], port) as server:
            yield server


def redis(port: int) -> AbstractContextManager[Server]:
    return running([REDIS, "--bind", "127.0.0.1", "--port", port, "--save", ""], port)
