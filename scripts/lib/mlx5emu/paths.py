# SPDX-License-Identifier: GPL-2.0-or-later
"""Where things live."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
# The checkout, or PREFIX/lib/mlx5emu
PROJECT = PACKAGE.parents[2]
INSTALLED = not (PROJECT / "hw/rdma").exists()

VERSION = (PACKAGE / "VERSION").read_text().strip()


def cache_dir() -> Path:
    """Downloads, guest images and ccache, shared by every checkout."""
    if override := os.environ.get("MLX5EMU_CACHE"):
        return Path(override).resolve()
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base).resolve() / "mlx5emu"


def build_dir() -> Path:
    """What belongs to this checkout: QEMU's tree, its objects, the logs."""
    usual = cache_dir() if INSTALLED else PROJECT / "build"
    return Path(os.environ.get("MLX5EMU_BUILD") or usual).resolve()


def boot_id() -> str:
    """It changes whenever this host starts."""
    return Path("/proc/sys/kernel/random/boot_id").read_text().strip()


def log_dir() -> Path:
    path = Path(os.environ.get("MLX5EMU_LOGS") or build_dir() / "logs")
    path.mkdir(parents=True, exist_ok=True)
    return path.resolve()
