# SPDX-License-Identifier: GPL-2.0-or-later
"""The guest: Debian's stock kernel and a root file system for it."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from . import debian, paths
from .steps import Step, environment, fingerprint, produce

PACKAGES = [
    "ethtool", "ibverbs-providers", "ibverbs-utils", "infiniband-diags",
    "iperf3", "iproute2", "iputils-ping", "kmod", "linuxptp", "mount",
    "nfs-kernel-server", "nvme-cli", "opensm", "pciutils", "perftest", "procps",
    "python3", "python3-pyverbs", "python3-scapy", "rdmacm-utils", "socat",
]
KERNEL_SUITES = ["bookworm", debian.SUITE, f"{debian.SUITE}-backports"]
FREE_SPACE = 1 << 30

# What it takes to reach the disks and the host.
BOOT_MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "ext4",
                "9pnet_virtio", "9p"]
BOOT_SCRIPT = paths.PACKAGE / "guest/boot"

# An emulated guest would take seconds to unpack these at each boot.
UNPACKED_MODULES = ["drivers/infiniband", "drivers/net/ethernet/mellanox"]


@dataclass(frozen=True)
class Image:
    root: Path
    kernel: Path
    initramfs: Path
    modules: Path


def _make_root(packages: Sequence[str], folder: Path) -> None:
    step = Step("guest-root", "making the guest's root file system")
    disk = folder / "root.ext2"
    step.run(["mmdebstrap", "--verbose", "--variant=essential",
              "--architectures=amd64", "--include=" + ",".join(packages),
              "--aptopt=Acquire::Retries 3",
              debian.SUITE, disk, debian.source_line(debian.SUITE)])
    kibibytes = (disk.stat().st_size + FREE_SPACE) >> 10
    step.run(["resize2fs", "-f", disk, f"{kibibytes}K"])


def _boot_modules(step: Step, tree: Path, version: str) -> list[Path]:
    """The files of BOOT_MODULES and all they need, in loading order."""
    listing = subprocess.run(
        ["modprobe", "--dirname", tree, "--set-version", version,
         "--config=/dev/null", "--show-depends", "--all", *BOOT_MODULES],
        capture_output=True, text=True, env=environment(), check=False)
    if listing.returncode:
        raise step.failure(listing.stderr.strip())
    return list(dict.fromkeys(
        Path(line.removeprefix("insmod ").strip())
        for line in listing.stdout.splitlines() if line.startswith("insmod ")))


def _make_initramfs(step: Step, tree: Path, version: str, out: Path) -> None:
    stage = tree / "initramfs"
    (stage / "modules").mkdir(parents=True)
    shutil.copy(tree / "usr/bin/busybox", stage)
    shutil.copy(BOOT_SCRIPT, stage / "init")
    for order, module in enumerate(_boot_modules(step, tree, version)):
        copy = stage / "modules" / f"{order:02}-{module.name}"
        shutil.copy(module, copy)
        if copy.suffix == ".xz":
            step.run(["unxz", copy])
    step.run(["sh", "-c", 'find . | cpio -o -H newc -R 0:0 -O "$1"', "-", out],
             cwd=stage)


def _kernel_packages(archive: debian.Archive, package: str) -> list[str]:
    """Later kernels come in several packages, earlier ones in one."""
    parts = archive.dependencies(package, r"linux-(?:image|binary|modules|base)"
                                 r"-\d\S+")
    return sorted({*parts, *(name for part in parts
                             for name in _kernel_packages(archive, part))})


def make_kernel(suite: str, folder: Path) -> None:
    step = Step("guest-kernel", f"preparing the kernel of {suite}")
    archive = debian.Archive(step, suite)
    tree = folder / "tree"
    archive.unpack(_kernel_packages(archive, "linux-image-amd64"), tree)
    debian.Archive(step).unpack(["busybox-static"], tree)
    if not (tree / "lib").exists():
        (tree / "lib").symlink_to("usr/lib")

    version = next((tree / "lib/modules").iterdir()).name
    for name in UNPACKED_MODULES:
        step.run(["find", tree / "lib/modules" / version / "kernel" / name,
                  "-name", "*.xz", "-exec", "unxz", "{}", "+"])
    step.run(["depmod", "--basedir", tree, version])
    shutil.copy(next(path for path in tree.rglob("vmlinuz*") if path.is_file()),
                folder / "vmlinuz")
    _make_initramfs(step, tree, version, folder / "initramfs")
    step.run(["mke2fs", "-q", "-t", "ext2", "-d", tree / "lib/modules",
              folder / "modules.ext2", "1G"])
    shutil.rmtree(tree)


def prepare(kernel_suite: str = debian.SUITE,
            more_packages: Sequence[str] = ()) -> Image:
    """Return the guest's files, making those that the cache lacks."""
    cache = paths.cache_dir()
    recipe = fingerprint(BOOT_MODULES, UNPACKED_MODULES,
                         BOOT_SCRIPT.read_text())
    kernel = produce(cache / f"kernel-{kernel_suite}-{recipe}",
                     partial(make_kernel, kernel_suite))
    packages = [*PACKAGES, *more_packages]
    root = produce(cache / f"root-{debian.SUITE}-{fingerprint(packages)}",
                   partial(_make_root, packages))
    return Image(root / "root.ext2", kernel / "vmlinuz", kernel / "initramfs",
                 kernel / "modules.ext2")
