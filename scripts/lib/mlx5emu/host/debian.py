# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's archive, through an apt state of our own.

The user's apt configuration tells how to reach the archive, and no more. It is
never changed.
"""

import os
import platform
import re
import shlex
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from .. import paths
from ..steps import Failure, Step, capture, locked, produce

SUITE = "trixie"
BACKPORTS = f"{SUITE}-backports"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"
INDEX_LIFETIME = 3600

# The settings that say how to fetch. All others are about the host's own
# packages: its release, pins, hooks, solver and wanted indexes.
TRANSPORT = re.compile(
    r"(Binary::[^:]+::)?(Acquire::(?!IndexTargets|Languages|CompressionTypes)"
    r'|Dir::Bin::Methods|APT::Sandbox::(?!User "_apt"))', re.I)
# Below /etc/apt. Both can hold passwords.
ACCESS_FILES = ("apt.conf.d/90transport", "auth.conf")


def host_suite() -> str:
    return platform.freedesktop_os_release().get("VERSION_CODENAME", "")


def mirror() -> str:
    if override := os.environ.get("MLX5EMU_MIRROR"):
        return override
    # Labels are known only after "apt-get update"; suite names always are.
    for selection in (["Label: Debian"],
                      ["--no-release-info", f"Release: {host_suite()}"]):
        found = capture(["apt-get", "indextargets", "--format", "$(REPO_URI)",
                         *selection]).stdout.split()
        if found:
            return found[0]
    raise Failure("apt knows no Debian mirror; name one in MLX5EMU_MIRROR")


def source_line(suite: str, kind: str = "deb") -> str:
    return f"{kind} [signed-by={KEYRING}] {mirror()} {suite} main"


def _apt_config(*words: str) -> str:
    if (done := capture(["apt-config", *words])).returncode:
        raise Failure("apt cannot read its configuration:\n" +
                      done.stderr.rstrip())
    return done.stdout


def _transport() -> bytes:
    settings = _apt_config("dump", "--no-empty").splitlines(keepends=True)
    return os.fsencode("".join(filter(TRANSPORT.match, settings)))


def _credentials() -> bytes:
    """Those that we may read, in the order in which apt searches them."""
    places = dict(word.split("=", 1) for word in shlex.split(_apt_config(
        "shell", "main", "Dir::Etc::netrc/f", "parts", "Dir::Etc::netrcparts/d"
    )))
    files = [Path(places["main"])] if "main" in places else []
    if "parts" in places:
        files += sorted(Path(places["parts"]).glob("*.conf"))
    found = b""
    for file in files:
        with suppress(OSError):
            found += file.read_bytes() + b"\n"
    return found


@contextmanager
def own_configuration() -> Iterator[Path]:
    """A file for APT_CONFIG, in a private /etc/apt that has ACCESS_FILES."""
    with tempfile.TemporaryDirectory(prefix="mlx5emu-apt-") as name:
        etc = Path(name)
        for folder in "apt.conf.d", "preferences.d":
            (etc / folder).mkdir()
        for file, content in zip(ACCESS_FILES, (_transport(), _credentials())):
            (etc / file).touch(0o600)
            (etc / file).write_bytes(content)
        (etc / "first.conf").write_text(f'Dir::Etc "{etc}";\n')
        yield etc / "first.conf"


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
            "Dir::State": state,
            "Dir::State::status": "/dev/null",
            "Dir::Cache": state / "cache",
            "APT::Architecture": arch,
            "APT::Architectures": arch,
            "Acquire::Languages": "none",
            "Acquire::Retries": 3,
        }.items()]
        with locked(state):
            self._update(state, suite)

    def _get(self, *words: str, cwd: Path | None = None) -> None:
        with own_configuration() as file:
            self.step.run(["apt-get", *self.options, *words], cwd,
                          {"APT_CONFIG": str(file)})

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
        self._get("update", "--error-on=any")
        stamp.write_text(sources)

    def _look_up(self, *words: str) -> str | None:
        with own_configuration() as file:
            done = capture(["apt-cache", *self.options, *words],
                           env={"APT_CONFIG": str(file)})
        return None if done.returncode else done.stdout

    def dependencies(self, package: str, pattern: str) -> list[str]:
        """The names among `package`'s direct dependencies that match."""
        listing = self._look_up("depends", "--important", package)
        if listing is None:
            raise self.step.failure(f"the archive has no {package}")
        return re.findall(rf"Depends: ({pattern})$", listing, re.M)

    def versions(self, package: str) -> list[str]:
        return re.findall(r"^Version: (.*)$",
                          self._look_up("show", package) or "", re.M)

    def download(self, packages: Sequence[str], folder: Path) -> list[Path]:
        self._get("download", *packages, cwd=folder)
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
            self._get("-oDebug::NoLocking=1", f"-oDir::Cache::archives={debs}",
                      "--download-only", "--yes", "--no-install-recommends",
                      "install", *packages)
            extract(self.step, sorted(Path(debs).glob("*.deb")), folder)

    def download_upstream_source(self, package: str, folder: Path) -> None:
        self._get("source", "--download-only", "--tar-only", package,
                  cwd=folder)


def unpacked(package: str, suite: str = SUITE, arch: str = "amd64") -> Path:
    """A folder in the cache with the package's files."""
    def unpack(folder: Path) -> None:
        step = Step(package, f"downloading {package}")
        Archive(step, suite, arch).unpack([package], folder)

    return produce(paths.cache_dir() / f"{package}-{suite}-{arch}", unpack)
