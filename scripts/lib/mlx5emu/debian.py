# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's archive, through an apt state of our own.

The user's apt configuration is read, for its mirror and proxy, but never
changed.
"""

import os
import platform
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from . import paths
from .steps import Failure, Step, environment, locked

SUITE = "trixie"
BACKPORTS = f"{SUITE}-backports"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
INDEX_LIFETIME = 3600


def host_suite() -> str:
    return platform.freedesktop_os_release().get("VERSION_CODENAME", "")


def mirror() -> str:
    if override := os.environ.get("MLX5EMU_MIRROR"):
        return override
    # Labels are known only after "apt-get update"; suite names always are.
    for selection in (["Label: Debian"],
                      ["--no-release-info", f"Release: {host_suite()}"]):
        found = subprocess.run(
            ["apt-get", "indextargets", "--format", "$(REPO_URI)", *selection],
            capture_output=True, text=True, check=False).stdout.split()
        if found:
            return found[0]
    raise Failure("apt knows no Debian mirror; name one in MLX5EMU_MIRROR")


def source_line(suite: str, kind: str = "deb") -> str:
    return f"{kind} [signed-by={KEYRING}] {mirror()} {suite} main"


def extract(step: Step, debs: Sequence[Path], folder: Path) -> None:
    for deb in debs:
        step.run(["dpkg-deb", "--extract", deb, folder])


class Archive:
    """One suite of the archive. Its commands run as part of `step`."""

    def __init__(self, step: Step, suite: str = SUITE,
                 arch: str = "amd64") -> None:
        self.step = step
        state = paths.cache_dir() / "apt" / f"{suite}-{arch}"
        self.options = [f"-o{key}={value}" for key, value in {
            "Dir::Etc::sourcelist": state / "sources.list",
            "Dir::Etc::sourceparts": "-",
            "Dir::State::lists": state / "lists",
            "Dir::State::status": "/dev/null",
            "Dir::Cache": state / "cache",
            "APT::Architecture": arch,
            "APT::Architectures": arch,
            "Acquire::Retries": 3,
        }.items()]
        with locked(state):
            self._update(state, suite)

    def _update(self, state: Path, suite: str) -> None:
        sources = "".join(source_line(suite, kind) + "\n"
                          for kind in ("deb", "deb-src"))
        stamp = state / "updated"
        if (stamp.exists() and stamp.read_text() == sources
                and time.time() - stamp.stat().st_mtime < INDEX_LIFETIME):
            return
        for folder in "lists/partial", "cache/archives/partial":
            (state / folder).mkdir(parents=True, exist_ok=True)
        (state / "sources.list").write_text(sources)
        self.step.run(["apt-get", *self.options, "update", "--error-on=any"])
        stamp.write_text(sources)

    def dependencies(self, package: str, pattern: str) -> list[str]:
        """The names among `package`'s direct dependencies that match."""
        listing = subprocess.run(
            ["apt-cache", *self.options, "depends", "--important", package],
            capture_output=True, text=True, env=environment(), check=False)
        if listing.returncode:
            raise self.step.failure(f"the archive has no {package}")
        return re.findall(rf"Depends: ({pattern})$", listing.stdout, re.M)

    def download(self, packages: Sequence[str], folder: Path) -> list[Path]:
        self.step.run(["apt-get", *self.options, "download", *packages],
                      cwd=folder)
        return sorted(folder.glob("*.deb"))

    def unpack(self, packages: Sequence[str], folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        debs = self.download(packages, folder)
        extract(self.step, debs, folder)
        for deb in debs:
            deb.unlink()

    def unpack_with_needs(self, packages: Sequence[str], folder: Path) -> None:
        with tempfile.TemporaryDirectory(dir=folder.parent) as debs:
            Path(debs, "partial").mkdir()
            self.step.run(["apt-get", *self.options, "-oDebug::NoLocking=1",
                           f"-oDir::Cache::archives={debs}", "--download-only",
                           "--yes", "--no-install-recommends", "install",
                           *packages])
            extract(self.step, sorted(Path(debs).glob("*.deb")), folder)

    def download_upstream_source(self, package: str, folder: Path) -> None:
        self.step.run(["apt-get", *self.options, "source", "--download-only",
                       "--tar-only", package], cwd=folder)
