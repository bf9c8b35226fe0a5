# SPDX-License-Identifier: GPL-2.0-or-later
"""The files of the drivers that a guest runs, which need no download."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from ..steps import capture
from . import library_symbols, symbols
from .custom_kernel import release_of
from .elf import Elf
from .image import Image
from .kernel import UNPACKED_MODULES

KERNEL = "vmlinux"
LIBRARY = "libmlx5"


def _modules(image: Image, folder: Path) -> Iterable[Path]:
    """All of a user's kernel; of Debian's, those for RDMA and Mellanox."""
    kernel = image.kernel
    if kernel.live_modules:
        return kernel.live_modules[0].rglob("*.ko")
    for part in UNPACKED_MODULES:
        place = f"{release_of(kernel.image)}/kernel/{part}"
        capture(["debugfs", "-R", f"rdump {place} .", kernel.modules], folder)
    return folder.rglob("*.ko")


def by_name(files: Iterable[Path]) -> dict[str, Path]:
    """Of a user's modules and libmlx5, those that can be read."""
    found = {}
    for file in files:
        with suppress(OSError, ValueError):
            found[Elf(file).module_name() or LIBRARY] = file
    return found


def collect(image: Image, own: Sequence[Path], folder: Path) -> dict[str, Path]:
    """By KERNEL, LIBRARY or a module's name. Some are copied to `folder`."""
    library_symbols.dump(image, folder / LIBRARY)
    files = {KERNEL: symbols.vmlinux_at_hand(image),
             LIBRARY: library_symbols.best_at_hand(folder / LIBRARY),
             **{file.stem.replace("-", "_"): file
                for file in _modules(image, folder)}}
    return {name: file for name, file in files.items()
            if file and file.is_file()} | by_name(own)
