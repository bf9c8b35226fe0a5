# SPDX-License-Identifier: GPL-2.0-or-later
"""Python packages that a host may lack, or have too old.

They are pure Python, so those of a later Debian run from the cache.
"""

import sys
from pathlib import Path

from .. import paths
from . import debian

QMP = "python3-qemu-qmp"
MANUAL = ["python3-argparse-manpage", "python3-shtab"]


def root(package: str) -> Path:
    return debian.unpacked(package,
                           debian.BACKPORTS if package == QMP else debian.SUITE)


def modules(package: str) -> str:
    return str(root(package) / "usr/lib/python3/dist-packages")


def load(*packages: str) -> None:
    """Let us import them. An installation has brought what it needs."""
    if not paths.INSTALLED:
        sys.path[:0] = [folder for folder in map(modules, packages)
                        if folder not in sys.path]
