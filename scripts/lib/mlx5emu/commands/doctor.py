# SPDX-License-Identifier: GPL-2.0-or-later
"""The subcommand `doctor`: what the host lacks. It changes nothing there."""

import argparse
import os
import platform
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from .. import paths
from ..guest import rootfs
from ..host import debian, deps, qemu
from ..steps import Failure, Step, output_of

GIBIBYTES = 2 if paths.INSTALLED else 4

FINE, NOTE, LACKING = "ok", "note", "LACKING"


class Finding(NamedTuple):
    verdict: str
    text: str


def _system() -> Finding:
    name = platform.freedesktop_os_release().get("PRETTY_NAME", "this system")
    if debian.host_suite() in deps.SUITES and platform.machine() == qemu.NATIVE:
        return Finding(FINE, name)
    return Finding(NOTE, f"{name} on {platform.machine()} is untested: use "
                   "Debian 12 or 13 on x86-64, if need be in a container")


def _packages(purpose: str, packages: Sequence[str], verdict: str) -> Finding:
    if missing := deps.lacking(packages):
        return Finding(verdict, f"packages for {purpose}; as root, run: "
                       f"apt-get install {' '.join(missing)}")
    return Finding(FINE, f"packages for {purpose}")


def _room(folder: Path) -> Finding:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return Finding(LACKING, f"the right to write to {folder}; "
                       "MLX5EMU_CACHE and MLX5EMU_BUILD choose other folders")
    free = shutil.disk_usage(existing).free >> 30
    return Finding(FINE if free >= GIBIBYTES else LACKING, f"room in {folder}: "
                   f"{free} GiB are free, and a first run takes {GIBIBYTES}")


def _works(what: str, attempt: Callable[[], object]) -> Finding:
    try:
        attempt()
    except (Failure, OSError) as failure:
        return Finding(LACKING, f"{what}: {failure}")
    return Finding(FINE, what)


def _archive(suite: str) -> Finding:
    return _works(f"Debian's archive of {suite}", lambda: debian.Archive(
        Step("doctor", "asking Debian's archive"), suite))


def _findings() -> Iterator[Finding]:
    yield _system()
    if not shutil.which("dpkg-query"):
        yield Finding(LACKING, "dpkg and apt, which fetch the guest")
        return
    yield _packages("guests", deps.GUEST, LACKING)
    if paths.INSTALLED:
        yield _works("a QEMU that starts", lambda: output_of(
            [qemu.provide(), "-device", "mlx5emu,help"]))
    else:
        yield _packages("building QEMU", deps.for_qemu(), LACKING)
        yield _packages("the project's tests", deps.TEST, NOTE)
        lack = deps.lacking_for_taps()
        yield (Finding(NOTE, f"the project's bridge tests need {lack}") if lack
               else Finding(FINE, "taps for the project's bridge tests"))
        yield _archive(debian.BACKPORTS)
    yield from map(_room, dict.fromkeys([paths.cache_dir(), paths.build_dir()]))
    yield _archive(debian.SUITE)
    yield (Finding(FINE, "a way to chroot") if rootfs.can_chroot() else
           Finding(NOTE, "no user namespace with subordinate ids: the guest's "
                   "packages are only unpacked, and kselftests is not built"))
    yield (Finding(FINE, "/dev/kvm, which is used if a trial boot works")
           if os.access("/dev/kvm", os.R_OK | os.W_OK) else
           Finding(NOTE, "no access to /dev/kvm: guests are emulated"))


def doctor(args: argparse.Namespace) -> int:
    healthy = True
    for finding in _findings():
        print(f"{finding.verdict:9}{finding.text}", flush=True)
        healthy &= finding.verdict != LACKING
    return 0 if healthy else 1
