"""One herdless, through its restarts and upgrades."""

import json
import re
import signal
from contextlib import suppress
from pathlib import Path

from loadtest.system.configuration import Surroundings, configuration
from loadtest.system.failure import Failure, Kind
from loadtest.system.http1 import Http1
from loadtest.system.messages import Answer, Request
from loadtest.system.network import ADMIN_PORT, PUBLIC_PORT, connect
from loadtest.system.processes import Process
from loadtest.system.settings import Settings, outlasts_restarts
from loadtest.system.waiting import until


class Node:
    def __init__(self, binary: Path, around: Surroundings, number: int) -> None:
        self.binary, self.number, self.port = binary, number, PUBLIC_PORT + number
        self.file = around.folder / f"herdless-{number}.yaml"
        self.serving: Process | None = None
        self.leaving: list[Process] = []  # those that were replaced or told to stop, until they have exited
        self._around = around
        self._output = around.folder / f"herdless-{number}.out"
        self._output.touch()
        self._settings: Settings = {}

    @property
    def processes(self) -> list[Process]:
        return [*self.leaving, *([self.serving] if self.serving else [])]

    def log(self, start: int = 0) -> str:
        return self._output.read_text(errors="replace")[start:]

    def configure(self, settings: Settings) -> None:
        self._settings = settings
        self.file.write_text(json.dumps(configuration(settings, self._around, self.number)))

    def check_exits(self) -> None:
        for process in self.processes:
            code = process.exit_code()
            if code == 0 and process in self.leaving:
                self.leaving.remove(process)
            elif code is not None:
                raise Failure(Kind.REFUSED if code == 2 else Kind.CRASH,
                              f"node {self.number} exited with {code}:\n{self.log()[-2000:]}", certain=True)

    async def start(self) -> None:
        start = len(self.log())
        self.serving = Process.spawn([self.binary, "--config", self.file], self._output)
        await until(lambda: "listening on" in self.log(start))
        await self.wait_for_disk(start)

    async def wait_for_disk(self, log_start: int) -> None:
        """Until its index has loaded, a page on disk may be rendered again."""
        if outlasts_restarts(self._settings):
            await until(lambda: "restored" in self.log(log_start), 5)

    def ask_to_stop(self) -> None:
        if self.serving:
            self.serving.send(signal.SIGTERM)
            self.leaving.append(self.serving)
            self.serving = None

    def kill(self) -> None:
        for process in self.processes:
            process.kill()
        self.serving, self.leaving = None, []

    async def upgrade(self) -> None:
        assert self.serving
        start = len(self.log())
        self.leaving.append(self.serving)
        old, self.serving = self.serving, None
        old.send(signal.SIGUSR2)
        await until(lambda: "draining" in self.log(start))
        self.serving = Process(int(re.findall(r"handed over to process (\d+)", self.log(start))[0]))
        await self.wait_for_disk(start)

    async def admin(self, path: str, body: object = None) -> Answer:
        request = Request(path)
        if body is not None:
            request = Request(path, "POST", {"content-type": "application/json"}, json.dumps(body).encode())
        if token := self._settings.get("admin.token"):
            request.fields["authorization"] = f"Bearer {token}"
        answer = Answer()
        with suppress(OSError):
            connection = Http1(*await connect(self._around.address, ADMIN_PORT + self.number), host="localhost")
            try:
                await connection.exchange(request, answer)
            finally:
                connection.close()
        return answer

    async def gauge(self, name: str) -> int:
        found = re.search(rb"^herdless_%b (\d+)" % name.encode(), (await self.admin("/metrics")).text, re.MULTILINE)
        return int(found[1]) if found else 0

    async def live_nodes(self) -> int:
        answer = await self.admin("/stats")
        stats = json.loads(answer.text) if answer.ok else {}
        return len(stats["nodes"]) if stats.get("fleet_up") else 0
