"""Runs the commands of docs/tutorial.md in one shell, and compares their output with what the page promises."""

import os
import re
import signal
import subprocess
import unittest
import urllib.request
from contextlib import suppress
from dataclasses import dataclass

from loadtest.harness.processes import BINARY, ROOT, accepts, free_port, scratch_folder, wait_until

WIKI_PORT, PROXY_PORT, ADMIN_PORT = "8000", "8080", "9901"


@dataclass
class Step:
    commands: str
    promised: str | None = None


def steps_of(page):
    """Each `sh` block is a step. A `text` block is the whole output of the step before it."""
    steps = []
    for language, text in re.findall(r"^```(\w*)\n(.*?)^```$", page, re.M | re.S):
        if language == "sh":
            steps.append(Step(text))
        elif language == "text" and steps[-1].promised is None:
            steps[-1].promised = text
        else:
            raise ValueError(f"this block of the tutorial would not be tested:\n{text}")
    return steps


class Shell:
    """A Bash that keeps its variables and background jobs between steps, and exits when a command fails."""

    def __init__(self, folder):
        self._folder = folder
        (folder / "herdless").symlink_to(BINARY.resolve())
        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment.update(PATH=f"{folder}:{os.environ['PATH']}", TMPDIR=str(folder))
        self._process = subprocess.Popen(["bash", "-e"], stdin=subprocess.PIPE, text=True, cwd=folder,
                                         env=environment, start_new_session=True)

    def run(self, commands):
        output, done = self._folder / "output", self._folder / "done"
        output.unlink(missing_ok=True)
        done.unlink(missing_ok=True)
        self._process.stdin.write(f"{{\n{commands}}} </dev/null >'{output}' 2>&1\n: >'{done}'\n")
        self._process.stdin.flush()
        wait_until(lambda: done.exists() or self._process.poll() is not None, f"these commands:\n{commands}")
        if not done.exists():
            raise AssertionError(f"these commands failed:\n{commands}\n{output.read_text()}\n{self.logs()}")
        return output.read_text()

    def logs(self):
        """Returns what the servers have written."""
        return "".join(file.read_text() for file in self._folder.glob("*/*.log"))

    def close(self):
        with suppress(ProcessLookupError):
            os.killpg(self._process.pid, signal.SIGKILL)
        self._process.communicate()


class Tutorial(unittest.TestCase):
    def setUp(self):
        self.ports = {fixed: free_port() for fixed in (WIKI_PORT, PROXY_PORT, ADMIN_PORT)}
        self.page = re.sub(rf"\b({'|'.join(self.ports)})\b", lambda match: str(self.ports[match[0]]),
                           (ROOT / "docs" / "tutorial.md").read_text())
        self.shell = Shell(self.enterContext(scratch_folder()))
        self.addCleanup(self.shell.close)

    def check_installation(self, step):
        """The test's caller has built the binary and installed the packages, so the names are only checked."""
        self.assertRegex(step.commands, r"(?m)^scripts/build$")
        groups = re.search(r"^scripts/install-packages ([\w ]+)", step.commands, re.M)[1].split()
        packages = subprocess.check_output([ROOT / "scripts" / "install-packages", "--list", *groups], text=True)
        self.assertLessEqual({"mediawiki", "php-cli", "php-sqlite3", "curl"}, set(packages.split()))

    def follow(self, step):
        output = self.shell.run(step.commands)
        # A reader takes longer to enter the next command than a server takes to start.
        if re.search(r"^php -S .*&$", step.commands, re.M):
            wait_until(lambda: accepts(self.ports[WIKI_PORT]), "the wiki to start")
        if re.search(r"^herdless .*&$", step.commands, re.M):
            wait_until(lambda: "listening on" in self.shell.logs(), "herdless to start")
        if step.promised is not None:
            self.assertEqual(output, step.promised, f"\n{step.commands}\n{self.shell.logs()}")

    def open_link(self, name):
        url = re.search(rf"\[{name}\]\((http://127\.0\.0\.1:.*?)\)", self.page)[1]
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=30) as answer:
            return answer.read().decode()

    def test_each_command_prints_what_the_page_promises(self):
        installation, *steps, stop = steps_of(self.page)
        self.check_installation(installation)
        for step in steps:
            self.follow(step)
        self.assertIn("<title>herdless", self.open_link("dashboard"))
        self.assertIn("Hello from the tutorial", self.open_link("wiki"))
        self.follow(stop)
        wait_until(lambda: not any(map(accepts, self.ports.values())), "both servers to stop")
