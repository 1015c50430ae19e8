"""Installs Debian's MediaWiki in a scratch folder, and serves it on loopback."""

import os
import secrets
import subprocess
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from loadtest.harness.processes import Server, free_port, running

PASSWORD = secrets.token_hex(12)
PACKAGE = Path("/usr/share/mediawiki")
HERE = Path(__file__).parent


def _maintain(script: str, *arguments: object, env: dict[str, str]) -> None:
    done = subprocess.run(["php", PACKAGE / "maintenance" / script, *map(str, arguments)], env={**os.environ, **env},
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if done.returncode:
        raise SystemExit(f"{script} failed:\n{done.stdout}")


class Wiki:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._env: dict[str, str] = {}
        scripts = folder / "root" / "w"
        (scripts / "images").mkdir(parents=True)
        for name in ("index.php", "api.php", "load.php", "resources", "skins"):
            (scripts / name).symlink_to(PACKAGE / name)
        _maintain("install.php", "--dbtype=sqlite", f"--dbpath={folder}/data", f"--confpath={folder}",
                  "--scriptpath=/w", "--server=http://127.0.0.1", "--skins=Vector", f"--pass={PASSWORD}",
                  "A wiki", "Editor", env={"MW_CONFIG_FILE": f"{folder}/LocalSettings.php"})

    def serve(self, home: str, proxy_port: int) -> AbstractContextManager[Server]:
        """`home` is the public address, and `proxy_port` is where purges go."""
        self._env = {"MW_CONFIG_FILE": str(HERE / "settings.php"), "SITE_FOLDER": str(self._folder),
                     "SITE_HOME": home, "SITE_PROXY": f"127.0.0.1:{proxy_port}", "no_proxy": "", "NO_PROXY": ""}
        port = free_port()
        return running(["php", "-S", f"127.0.0.1:{port}", "-t", self._folder / "root", HERE / "router.php"], port,
                       env={**self._env, "PHP_CLI_SERVER_WORKERS": "4"})

    def add_articles(self, titles: Sequence[str]) -> None:
        """The wiki must be served."""
        files = [self._folder / f"{title}.txt" for title in titles]
        for file in files:
            file.write_text(f"About the {file.stem}.")
        _maintain("importTextFiles.php", *files, env=self._env)

    def run_jobs(self) -> None:
        _maintain("runJobs.php", env=self._env)

    def requests(self) -> int:
        return (self._folder / "requests").stat().st_size
