# SPDX-License-Identifier: GPL-2.0-or-later
"""Where things live."""

import os
from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
PROJECT = PACKAGE.parents[2]


def cache_dir() -> Path:
    """Downloads, guest images and ccache, shared by every checkout."""
    if override := os.environ.get("MLX5EMU_CACHE"):
        return Path(override).resolve()
    base = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(base).resolve() / "mlx5emu"


def build_dir() -> Path:
    """What belongs to this checkout: QEMU's tree, its objects, the logs."""
    return Path(os.environ.get("MLX5EMU_BUILD") or PROJECT / "build").resolve()


def log_dir() -> Path:
    path = build_dir() / "logs"
    path.mkdir(parents=True, exist_ok=True)
    return path
