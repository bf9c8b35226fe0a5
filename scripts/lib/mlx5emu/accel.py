# SPDX-License-Identifier: GPL-2.0-or-later
"""Choosing between KVM and TCG."""

import os
import subprocess
from pathlib import Path

from . import paths
from .image import Image
from .vm import DIE_WITH_US

TRIAL_SECONDS = 10


def _kvm_boots(qemu: Path, image: Image) -> bool:
    # Without a root file system, a kernel that runs panics and so ends QEMU.
    try:
        trial = subprocess.run(
            [*DIE_WITH_US, qemu, "-nodefaults", "-no-reboot",
             "-display", "none",
             "-machine", "q35", "-accel", "kvm", "-cpu", "max", "-m", "512",
             "-serial", "stdio", "-kernel", image.kernel.image,
             "-append", "console=ttyS0 quiet panic=-1"],
            stdin=subprocess.DEVNULL, capture_output=True,
            timeout=TRIAL_SECONDS, check=False)
    except subprocess.TimeoutExpired:
        return False
    return b"Unable to mount root fs" in trial.stdout


def detect(qemu: Path, image: Image) -> str:
    """KVM if it can run a guest, which /dev/kvm alone does not prove."""
    if not image.arch.native or not os.access("/dev/kvm", os.R_OK | os.W_OK):
        return "tcg"
    boot_id = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    memo = paths.cache_dir() / "accel"
    known = memo.read_text().split() if memo.exists() else []
    if known[:1] != [boot_id] or len(known) != 2:
        known = [boot_id, "kvm" if _kvm_boots(qemu, image) else "tcg"]
        memo.write_text(" ".join(known))
    return known[1]
