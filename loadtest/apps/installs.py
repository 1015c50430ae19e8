"""Installs apps that Debian lacks under build-apps/, where the next run finds them."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Sequence
from pathlib import Path

from loadtest.harness.processes import ROOT

INSTALLS = ROOT / "build-apps"
SITES = Path(__file__).parent / "sites"


def run_step(command: Sequence[object], folder: Path, env: dict[str, str] | None = None) -> None:
    """Shows the command's output only if it fails."""
    words = list(map(str, command))
    step = subprocess.run(words, cwd=folder, env={**os.environ, **(env or {})}, stdin=subprocess.DEVNULL,
                          capture_output=True, text=True)
    if step.returncode:
        raise SystemExit(f"{' '.join(words)} failed:\n{step.stdout}{step.stderr}")


def installed(name: str, recipe: str, install: Callable[[Path], None]) -> Path:
    """Calls `install` with a path that does not exist, unless an earlier call with the same `recipe` finished."""
    folder, stamp = INSTALLS / name, INSTALLS / f"{name}.recipe"
    if not (folder.exists() and stamp.exists() and stamp.read_text() == recipe):
        print(f"Installing {folder.relative_to(ROOT)}", flush=True)
        INSTALLS.mkdir(exist_ok=True)
        stamp.unlink(missing_ok=True)
        shutil.rmtree(folder, ignore_errors=True)
        install(folder)
        stamp.write_text(recipe)
    return folder


def from_conda_forge(name: str, packages: Sequence[str]) -> Path:
    """Gives the folder of their programs."""
    def install(folder: Path) -> None:
        run_step(["micromamba", "create", "--yes", "--prefix", folder, "--override-channels",
                  "--channel", "conda-forge", *packages], INSTALLS)

    return installed(name, " ".join(packages), install) / "bin"


def node_env() -> dict[str, str]:
    """Nuxt and graphql-yoga need a newer Node.js than Debian's."""
    return {"PATH": f"{from_conda_forge('node', ['nodejs=22.22.3'])}:{os.environ['PATH']}",
            "NPM_CONFIG_UPDATE_NOTIFIER": "false", "NUXT_TELEMETRY_DISABLED": "1"}


def from_npm(site: str, build: Sequence[str] = ()) -> Path:
    """A copy of that folder of sites/, with its packages, in which the command `build` has run."""
    def install(folder: Path) -> None:
        shutil.copytree(SITES / site, folder)
        run_step(["npm", "install", "--no-audit", "--no-fund", "--ignore-scripts"], folder, node_env())
        if build:
            run_step(build, folder, node_env())

    sources = [(str(file.relative_to(SITES)), file.read_bytes())
               for file in sorted((SITES / site).rglob("*")) if file.is_file()]
    return installed(site, hashlib.sha256(repr((sources, build)).encode()).hexdigest(), install)
