# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest boots: a kernel and a root file system."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..host import debian
from . import kernel, rootfs
from .arch import X86_64, Arch
from .kernel import Kernel


@dataclass(frozen=True)
class Image:
    arch: Arch
    kernel: Kernel
    root: Path


def prepare(kernel_suite: str = debian.SUITE, more_packages: Sequence[str] = (),
            arch: Arch = X86_64) -> Image:
    """Return a stock guest's files, making those that the cache lacks."""
    return Image(arch, kernel.stock(kernel_suite, arch),
                 rootfs.prepare(arch, more_packages))
