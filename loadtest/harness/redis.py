"""Redis or Valkey as one server, under Sentinel, or as a Cluster. HERDLESS_TEST_REDIS names another program."""

import os
import secrets
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from io import BufferedIOBase
from typing import Any

from loadtest.harness.processes import REDIS, Server, free_port, running, scratch_folder, wait_until
from loadtest.harness.tls import Certificate, self_signed

SLOTS = 16384
DOWN_AFTER_MS = 1000
MASTER_NAME = "pages"


def _read_reply(stream: BufferedIOBase) -> Any:
    line = stream.readline().decode()
    kind, rest = line[:1], line[1:-2]
    if kind == "+":
        return rest
    if kind == ":":
        return int(rest)
    if kind == "$":
        return None if rest == "-1" else os.fsdecode(stream.read(int(rest) + 2)[:-2])
    if kind == "*":
        return [_read_reply(stream) for _ in range(int(rest))]
    raise SystemExit(f"Redis answered {line!r}") if line else ConnectionError("Redis has closed the connection")


def _encode(command: Sequence[object]) -> bytes:
    words = [os.fsencode(str(word)) for word in command]
    return b"*%d\r\n" % len(words) + b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words)


@dataclass
class Instance:
    server: Server
    password: str
    certificate: Certificate | None

    @property
    def port(self) -> int:
        return self.server.port

    def pipeline(self, commands: Sequence[Sequence[object]]) -> list[Any]:
        with ExitStack() as stack:
            connection = stack.enter_context(socket.create_connection(("127.0.0.1", self.port), 10))
            if self.certificate:
                context = self.certificate.trusted()
                context.load_cert_chain(self.certificate.cert, self.certificate.key)
                connection = stack.enter_context(context.wrap_socket(connection, server_hostname="127.0.0.1"))
            connection.sendall(b"".join(map(_encode, [("AUTH", self.password), *commands])))
            stream = stack.enter_context(connection.makefile("rb"))
            _, *replies = [_read_reply(stream) for _ in range(len(commands) + 1)]
        return replies

    def call(self, *command: object) -> Any:
        return self.pipeline([command])[0]

    def info(self) -> dict[str, str]:
        return dict(line.split(":", 1) for line in self.call("INFO", "everything").splitlines() if ":" in line)

    def count(self, statistic: str) -> int:
        """The first figure of a line such as `cmdstat_get` or `errorstat_ASK`."""
        return int(self.info().get(statistic, "calls=0").split(",")[0].partition("=")[2])

    def is_master(self) -> bool:
        try:
            return bool(self.call("ROLE")[0] == "master")
        except OSError:  # Sentinel closes its clients' connections as it promotes it
            return False

    def is_in_step(self) -> bool:
        return self.info().get("master_link_status") == "up"


@dataclass
class Deployment:
    """Every server has a password. With a certificate they speak only TLS, and ask each client for it."""

    stack: ExitStack
    certificate: Certificate | None
    password: str = field(default_factory=lambda: secrets.token_hex(8))
    masters: list[Instance] = field(default_factory=list)
    replicas: list[Instance] = field(default_factory=list)  # each of the master at the same index
    settings: dict[str, object] = field(default_factory=dict)  # herdless's `fleet`

    def start(self, *lines: str, flags: Sequence[str] = ()) -> Instance:
        port, folder = free_port(), self.stack.enter_context(scratch_folder())
        listening = [f"port {port}"]
        if self.certificate:
            listening = ["port 0", f"tls-port {port}", "tls-replication yes", "tls-cluster yes",
                         f"tls-cert-file {self.certificate.cert}", f"tls-key-file {self.certificate.key}",
                         f"tls-ca-cert-file {self.certificate.cert}"]
        file = folder / "redis.conf"
        file.write_text("\n".join(["bind 127.0.0.1", f"dir {folder}", f"requirepass {self.password}",
                                   *listening, *lines, ""]))
        server = self.stack.enter_context(running([REDIS, file, *flags], port))
        return Instance(server, self.password, self.certificate)

    def start_store(self, *lines: str) -> Instance:
        return self.start('save ""', f"masterauth {self.password}", "repl-diskless-sync-delay 0", *lines)

    def reach_by(self, variety: str, seeds: Sequence[Instance], path: str = "") -> None:
        hosts = ",".join(f"127.0.0.1:{seed.port}" for seed in seeds)
        protocol = "rediss" if self.certificate else "redis"
        self.settings = {"url": f"{protocol}{variety}://:{self.password}@{hosts}{path}"}
        if self.certificate:
            self.settings.update(ca_file=str(self.certificate.cert), cert=str(self.certificate.cert),
                                 key=str(self.certificate.key))


@contextmanager
def _deployment(tls: bool) -> Iterator[Deployment]:
    with scratch_folder() as folder, ExitStack() as stack:
        yield Deployment(stack, self_signed(folder) if tls else None)


@contextmanager
def one_server() -> Iterator[Deployment]:
    with _deployment(tls=False) as made:
        made.masters = [made.start_store()]
        made.reach_by("", made.masters)
        yield made


@contextmanager
def sentinel(tls: bool = False) -> Iterator[Deployment]:
    """A master, a replica and three sentinels."""
    with _deployment(tls) as made:
        master = made.start_store()
        made.masters, made.replicas = [master], [made.start_store(f"replicaof 127.0.0.1 {master.port}")]
        wait_until(made.replicas[0].is_in_step, "the replica")
        sentinels = [made.start(f"sentinel monitor {MASTER_NAME} 127.0.0.1 {master.port} 2",
                                f"sentinel auth-pass {MASTER_NAME} {made.password}",
                                f"sentinel down-after-milliseconds {MASTER_NAME} {DOWN_AFTER_MS}",
                                f"sentinel failover-timeout {MASTER_NAME} {3 * DOWN_AFTER_MS}", flags=["--sentinel"])
                     for _ in range(3)]
        wait_until(lambda: all(len(each.call("SENTINEL", "SENTINELS", MASTER_NAME)) == 2
                               and each.call("SENTINEL", "REPLICAS", MASTER_NAME) for each in sentinels),
                   "the sentinels to meet")
        made.reach_by("+sentinel", sentinels, f"/{MASTER_NAME}")
        yield made


def slots_of(shard: int) -> range:
    """As a cluster starts."""
    return range(SLOTS * shard // 3, SLOTS * (shard + 1) // 3)


@contextmanager
def cluster(tls: bool = False, replicated: bool = False) -> Iterator[Deployment]:
    """Three shards."""
    with _deployment(tls) as made:
        buses = [free_port() for _ in range(6 if replicated else 3)]
        members = [made.start_store("cluster-enabled yes", f"cluster-port {bus}", "cluster-require-full-coverage no",
                                    f"cluster-node-timeout {DOWN_AFTER_MS}", "cluster-allow-replica-migration no")
                   for bus in buses]
        made.masters, made.replicas = members[:3], members[3:]
        for shard, master in enumerate(made.masters):
            master.call("CLUSTER", "ADDSLOTSRANGE", slots_of(shard)[0], slots_of(shard)[-1])
        for epoch, member in enumerate(members, 1):
            member.call("CLUSTER", "SET-CONFIG-EPOCH", epoch)
        for member in members[1:]:
            member.call("CLUSTER", "MEET", "127.0.0.1", members[0].port, buses[0])

        def all_see(role: str, count: int) -> bool:
            return all(member.call("CLUSTER", "NODES").count(role) == count for member in members)

        wait_until(lambda: all_see("master", len(members)), "the cluster to meet")
        for master, replica in zip(made.masters, made.replicas):
            replica.call("CLUSTER", "REPLICATE", master.call("CLUSTER", "MYID"))
        wait_until(lambda: all_see("slave", len(made.replicas)) and all(map(Instance.is_in_step, made.replicas))
                   and all("cluster_state:ok" in member.call("CLUSTER", "INFO") for member in members), "the cluster")
        made.reach_by("+cluster", made.masters)
        yield made
