# SPDX-License-Identifier: GPL-2.0-or-later
"""Choosing between KVM and TCG."""

import os
import re
import subprocess
import threading
from pathlib import Path

from .. import paths
from ..guest.image import Image
from ..steps import Failure, fingerprint, locked
from .machine import KERNEL_OPTIONS, Config
from .child import DIE_WITH_US

DEVICE = Path("/dev/kvm")
VARIABLE = "MLX5EMU_ACCEL"
ALL = ("kvm", "tcg")

# Only a KVM that hangs takes this long. One inside an emulator needs 15 s.
TRIAL_SECONDS = 60

# The trial has no root file system, so a kernel that runs ends like this.
BOOTED = "Unable to mount root fs"
# After these QEMU pauses the guest, and would wait for good.
BROKEN = re.compile(r"KVM internal error|KVM: entry failed|kvm run failed")


def _kvm_boots(qemu: Path, image: Image) -> bool:
    arch, line = image.arch, ""
    command = [
        *DIE_WITH_US, str(qemu), "-nodefaults", "-no-reboot", "-display",
        "none", "-machine", arch.machine, "-accel", "kvm", "-cpu", arch.cpu,
        "-smp", str(Config.cpus), "-m", "512", "-serial", "stdio",
        "-kernel", str(image.kernel.image),
        "-append", f"console={arch.console} {KERNEL_OPTIONS}"]
    with (paths.log_dir() / "kvm-trial.log").open("w") as log, subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT, text=True, errors="replace") as trial:
        limit = threading.Timer(TRIAL_SECONDS, trial.kill)
        limit.start()
        try:
            for line in trial.stdout or ():
                log.write(line)
                if BOOTED in line or BROKEN.search(line):
                    break
        finally:
            limit.cancel()
            trial.kill()
    return BOOTED in line


def detect(qemu: Path, image: Image) -> str:
    """KVM if it can run this guest, which /dev/kvm alone does not prove."""
    if not image.arch.native:
        return "tcg"
    if chosen := os.environ.get(VARIABLE):
        if chosen not in ALL:
            raise Failure(f"{VARIABLE} must be kvm or tcg, not {chosen!r}")
        return chosen
    if not os.access(DEVICE, os.R_OK | os.W_OK):
        return "tcg"
    boot_id = paths.boot_id()
    # A QEMU without KVM, or a kernel that dies early, says nothing of others.
    pair = fingerprint(qemu.resolve(), image.kernel.image)
    cache = paths.cache_dir() / "accel"
    with locked(cache):
        words = cache.read_text().split() if cache.exists() else []
        if words[:1] != [boot_id]:
            words = [boot_id]
        for accel in ALL:
            if f"{pair}={accel}" in words:
                return accel
        accel = "kvm" if _kvm_boots(qemu, image) else "tcg"
        cache.write_text("\n".join([*words, f"{pair}={accel}", ""]))
        return accel
