# SPDX-License-Identifier: GPL-2.0-or-later
"""The packages that the host needs, installed when they are missing."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from . import debian
from .steps import Failure, Step, say

BUILD = ["build-essential", "ccache", "debian-archive-keyring",
         "libdeflate-dev", "libfdt-dev", "libglib2.0-dev", "libslirp-dev",
         "ninja-build", "pkgconf", "python3-setuptools", "python3-venv",
         "xz-utils", "zlib1g-dev"]
GUEST = ["cpio", "e2fsprogs", "genext2fs", "kmod", "mmdebstrap", "uidmap"]
CLANG = ["clang", "libclang-rt-dev", "llvm"]
TEST = [*CLANG, "flake8", "iproute2", "libibverbs-dev", "mypy", "perl",
        "python3-pytest", "shellcheck", "tshark"]
BENCH = ["gnuplot-nox", "libibverbs-dev"]

# QEMU's build wants these versions. Debian 12 has them in its backports.
RECENT = {"meson": "1.5", "python3-pycotap": "1.1"}


def installed(package: str, at_least: str = "0") -> bool:
    status, _, version = subprocess.run(
        ["dpkg-query", "--show", "--showformat=${db:Status-Status} ${Version}"
         "\n", package], capture_output=True, text=True, check=False
    ).stdout.partition("\n")[0].partition(" ")
    return status == "installed" and subprocess.call(
        ["dpkg", "--compare-versions", version, "ge", at_least]) == 0


def as_root(packages: Sequence[str]) -> list[str]:
    """The words that make a command run as root."""
    if os.geteuid() == 0:
        return []
    say(f"asking sudo for the right to install {' '.join(packages)}")
    if not shutil.which("sudo") or subprocess.call(["sudo", "--validate"]):
        raise Failure("these packages are missing or too old, and installing "
                      f"them needs root: {' '.join(packages)}")
    return ["sudo", "--non-interactive"]


def require(packages: Sequence[str]) -> None:
    if not shutil.which("dpkg-query"):
        raise Failure("the set-up needs Debian 12 or later")
    missing = [name for name in packages if not installed(name)]
    outdated = [name for name, version in RECENT.items()
                if not installed(name, version)]
    if not missing and not outdated:
        return

    root = [*as_root(missing + outdated), "env",
            "DEBIAN_FRONTEND=noninteractive"]
    apt = [*root, "apt-get", "--yes", "--no-install-recommends",
           "-oDPkg::Lock::Timeout=300"]
    step = Step("packages", "installing host packages")
    step.run([*root, "dpkg", "--configure", "--pending"])
    step.run([*apt, "update"])
    if debian.host_suite() == "bookworm" and outdated:
        with tempfile.TemporaryDirectory() as folder:
            archive = debian.Archive(step, "bookworm-backports")
            debs = archive.download(outdated, Path(folder))
            step.run([*apt, "install", *missing, *map(str, debs)])
    else:
        step.run([*apt, "install", *missing, *outdated])
