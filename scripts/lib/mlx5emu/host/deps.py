# SPDX-License-Identifier: GPL-2.0-or-later
"""The packages that the host needs, installed when they are missing."""

import os
import shutil
import subprocess
from collections.abc import Sequence

from .. import paths
from ..steps import Failure, Step, capture, locked, say

SUITES = ["bookworm", "trixie"]

BUILD = ["build-essential", "ccache", "debian-archive-keyring",
         "libfdt-dev", "libglib2.0-dev", "libisal-dev", "libslirp-dev",
         "nettle-dev", "ninja-build", "pkgconf", "python3-pip",
         "python3-setuptools", "python3-venv", "python3-wheel", "xz-utils",
         "zlib1g-dev"]
GUEST = ["cpio", "debian-archive-keyring", "e2fsprogs", "genext2fs", "kmod",
         "mmdebstrap", "qemu-utils", "uidmap", "xz-utils", "zstd"]
CLANG = ["clang", "libclang-rt-dev", "llvm"]
VERBS = ["gcc", "libc6-dev", "libibverbs-dev"]
CRYPTO = ["python3-cryptography"]
SYMBOLS = ["binutils"]
DEBUGGER = [*SYMBOLS, "gdb"]
COVERAGE = [*SYMBOLS, "elfutils"]
TEST = [*CLANG, *CRYPTO, "flake8", "git", "groff-base", "iproute2", "lcov",
        "libibverbs-dev", "meson", "mypy", "perl", "python3-pytest",
        "python3-pytest-xdist", "shellcheck", "tshark"]
BENCH = [*VERBS, "gnuplot-nox"]

TUN = "/dev/net/tun"


def for_qemu() -> list[str]:
    return [] if paths.INSTALLED else BUILD


def lacking(packages: Sequence[str]) -> list[str]:
    listing = capture(["dpkg-query", "--show",
                       "--showformat=${db:Status-Status} ${Package}\n",
                       *packages]).stdout.splitlines()
    return [name for name in dict.fromkeys(packages)
            if f"installed {name}" not in listing]


def in_own_network() -> list[str]:
    """The words that make a command the master of a new network namespace."""
    return ["unshare", *(["--map-root-user"] if os.geteuid() else []), "--net"]


def lacking_for_taps() -> str | None:
    if not os.access(TUN, os.R_OK | os.W_OK):
        return f"access to {TUN}, to which udev gives the mode 0666"
    if capture([*in_own_network(), "true"]).returncode:
        return "the right to make a network namespace"
    return None


def as_root(packages: Sequence[str]) -> list[str]:
    """The words that make a command run as root."""
    if os.geteuid() == 0:
        return []
    say(f"asking sudo for the right to install {' '.join(packages)}")
    if not shutil.which("sudo") or subprocess.call(["sudo", "--validate"]):
        raise Failure("packages are missing; as root, run: apt-get install "
                      + " ".join(packages))
    return ["sudo", "--non-interactive"]


def _install(packages: Sequence[str]) -> None:
    root = [*as_root(packages), "env", "DEBIAN_FRONTEND=noninteractive"]
    apt = [*root, "apt-get", "--yes", "--no-install-recommends",
           "-oDPkg::Lock::Timeout=300"]
    step = Step("packages", "installing host packages")
    step.run([*root, "dpkg", "--configure", "--pending"])
    step.run([*apt, "update"])
    step.run([*apt, "install", *packages])


def require(packages: Sequence[str]) -> None:
    if not shutil.which("dpkg-query"):
        raise Failure("the set-up needs Debian 12 or later")
    if not lacking(packages):
        return
    # Neither dpkg nor "apt-get update" waits for another's lock.
    with locked(paths.cache_dir() / "host-packages"):
        if missing := lacking(packages):
            _install(missing)
