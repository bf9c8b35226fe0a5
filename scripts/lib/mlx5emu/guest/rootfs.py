# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest's root file system: Debian, with the RDMA tools."""

import os
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from .. import paths
from ..host import debian
from ..steps import Step, environment, fingerprint, produce
from .arch import Arch

PACKAGES = [
    "ethtool", "ibverbs-providers", "ibverbs-utils", "infiniband-diags",
    "iperf3", "iproute2", "iputils-ping", "kmod", "linuxptp", "mount",
    "mstflint", "nfs-kernel-server", "nvme-cli", "openssh-client",
    "openssh-server", "opensm", "pciutils", "perftest", "procps", "python3",
    "python3-pyverbs", "python3-scapy", "rdmacm-utils", "socat",
]
DISK = "root.ext2"
FREE_SPACE = 1 << 30
TITLE = "making the guest's root file system"


def can_chroot() -> bool:
    """Whether we are root, or can be in a user namespace with many users."""
    # If it gets no namespace, --map-auto leaves a process that holds our pipes.
    trials = [["--user", "--mount"],
              ["--map-root-user", "--map-auto", "--mount"]]
    return os.geteuid() == 0 or all(
        subprocess.call(["unshare", *options, "true"], env=environment(),
                        stderr=subprocess.DEVNULL) == 0 for options in trials)


def _access_hooks(etc: Path) -> list[str]:
    """mmdebstrap's apt reads only the new system's configuration.

    It gets the host's proxies and credentials, which the result must not keep.
    """
    hooks = []
    for name in debian.ACCESS_FILES:
        ours, inside = shlex.quote(str(etc / name)), f"/etc/apt/{name}"
        hooks += [f'--setup-hook=install -m 600 /dev/null "$1{inside}"',
                  f"--setup-hook=upload {ours} {inside}",
                  f'--customize-hook=rm "$1{inside}"']
    return hooks


def bootstrap(step: Step, packages: Sequence[str], out: Path) -> None:
    """Install Debian. The suffix of `out` says in what form."""
    with debian.own_configuration() as file:
        step.run(["mmdebstrap", "--verbose", "--variant=essential",
                  "--architectures=amd64", "--include=" + ",".join(packages),
                  "--aptopt=Acquire::Retries 3", *_access_hooks(file.parent),
                  debian.SUITE, out, debian.source_line(debian.SUITE)])


def _install(packages: Sequence[str], folder: Path) -> None:
    step, disk = Step("guest-root", TITLE), folder / DISK
    bootstrap(step, packages, disk)
    kibibytes = (disk.stat().st_size + FREE_SPACE) >> 10
    step.run(["resize2fs", "-f", disk, f"{kibibytes}K"])


def _unpack(packages: Sequence[str], arch: Arch, folder: Path) -> None:
    """Without the packages' scripts, which need a chroot and their own CPU."""
    step, tree = Step("guest-root", TITLE), folder / "tree"
    debian.Archive(step, arch=arch.debian).unpack_with_needs(
        ["?essential", "mawk", *packages], tree)
    for name in "passwd", "group":
        shutil.copy(tree / f"usr/share/base-passwd/{name}.master",
                    tree / "etc" / name)
    (tree / "etc/hosts").write_text("127.0.0.1 localhost\n::1 localhost\n")
    (tree / "etc/mtab").symlink_to("../proc/self/mounts")
    for name, choice in ("awk", "mawk"), ("which", "which.debianutils"):
        (tree / "usr/bin" / name).symlink_to(choice)
    # The files are ours, so a set-user-ID bit would take root's rights away.
    step.run(["chmod", "--recursive", "ug-s", tree])
    size = sum(path.lstat().st_size for path in tree.rglob("*"))
    step.run(["mke2fs", "-q", "-t", "ext2", "-d", tree, folder / DISK,
              f"{(2 * size + FREE_SPACE) >> 10}K"])
    shutil.rmtree(tree)


def prepare(arch: Arch, more_packages: Sequence[str] = ()) -> Path:
    packages = [*PACKAGES, *more_packages]
    recipe = fingerprint(packages)
    installed = paths.cache_dir() / f"root-{debian.SUITE}-{recipe}"
    if arch.native and (installed.exists() or can_chroot()):
        return produce(installed, partial(_install, packages)) / DISK
    return produce(installed.with_name(f"{installed.name}-{arch.debian}"),
                   partial(_unpack, packages, arch)) / DISK
