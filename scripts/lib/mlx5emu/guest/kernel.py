# SPDX-License-Identifier: GPL-2.0-or-later
"""A kernel that is ready to boot, and Debian's stock ones."""

import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import paths
from ..host import debian
from ..steps import Step, capture, fingerprint, produce
from .arch import X86_64, Arch

SUITES = ["bookworm", debian.SUITE, debian.BACKPORTS]

# What it takes to reach the disks and the host.
BOOT_MODULES = ["virtio_pci", "virtio_blk", "virtio_console", "ext4",
                "9pnet_virtio", "9p"]
BOOT_SCRIPT = paths.PACKAGE / "guest/scripts/boot"
UNPACKERS = {".gz": ["gunzip"], ".xz": ["unxz"], ".zst": ["unzstd", "--rm"]}

# An emulated guest would take seconds to unpack these at each boot.
UNPACKED_MODULES = ["drivers/infiniband", "drivers/net/ethernet/mellanox"]


@dataclass(frozen=True)
class Kernel:
    """`folder` has what make_initramfs() and make_module_disk() leave."""

    folder: Path
    image: Path
    # A folder of the host's with the modules, and its place among the indexes
    live_modules: tuple[Path, str] | None = None
    # That of a stock kernel
    suite: str | None = debian.SUITE

    @property
    def initramfs(self) -> Path:
        return self.folder / "initramfs"

    @property
    def modules(self) -> Path:
        return self.folder / "modules.ext2"


def recipe() -> str:
    return fingerprint(BOOT_MODULES, UNPACKED_MODULES, BOOT_SCRIPT.read_text())


def module_files(tree: Path, release: str, name: str) -> list[Path] | None:
    """The files that load `name`, in order. None if the kernel lacks it."""
    listing = capture(["modprobe", "--dirname", tree, "--set-version", release,
                       "--config=/dev/null", "--show-depends", name])
    return None if listing.returncode else [
        Path(line.removeprefix("insmod ").strip())
        for line in listing.stdout.splitlines() if line.startswith("insmod ")]


def make_initramfs(step: Step, arch: Arch, tree: Path, release: str,
                   folder: Path) -> None:
    stage = tree / "initramfs"
    (stage / "modules").mkdir(parents=True)
    busybox = debian.unpacked("busybox-static", arch=arch.debian)
    shutil.copy(busybox / "usr/bin/busybox", stage)
    shutil.copy(BOOT_SCRIPT, stage / "init")
    files = [file for name in BOOT_MODULES
             for file in module_files(tree, release, name) or ()]
    for order, module in enumerate(dict.fromkeys(files)):
        copy = stage / "modules" / f"{order:02}-{module.name}"
        shutil.copy(module, copy)
        if copy.suffix in UNPACKERS:
            step.run([*UNPACKERS[copy.suffix], copy])
    step.run(["sh", "-c", 'find . | cpio -o -H newc -R 0:0 -O "$1"', "-",
              folder / "initramfs"], cwd=stage)


def make_module_disk(step: Step, tree: Path, folder: Path, size: str) -> None:
    step.run(["mke2fs", "-q", "-t", "ext2", "-d", tree / "lib/modules",
              folder / "modules.ext2", size])


def _packages(archive: debian.Archive, package: str) -> list[str]:
    """Later kernels come in several packages, earlier ones in one."""
    parts = archive.dependencies(package, r"linux-(?:image|binary|modules|base)"
                                 r"-\d\S+")
    return sorted({*parts, *(name for part in parts
                             for name in _packages(archive, part))})


def download(step: Step, suite: str, arch: Arch, folder: Path) -> list[Path]:
    archive = debian.Archive(step, suite, arch.debian)
    return archive.download(_packages(archive, f"linux-image-{arch.debian}"),
                            folder)


def make_stock(suite: str, arch: Arch, folder: Path) -> None:
    step = Step("guest-kernel", f"preparing the kernel of {suite}")
    tree = folder / "tree"
    tree.mkdir()
    debian.extract(step, download(step, suite, arch, tree), tree)
    if not (tree / "lib").exists():
        (tree / "lib").symlink_to("usr/lib")

    release = next((tree / "lib/modules").iterdir()).name
    for name in UNPACKED_MODULES:
        step.run(["find", tree / "lib/modules" / release / "kernel" / name,
                  "-name", "*.xz", "-exec", "unxz", "{}", "+"])
    step.run(["depmod", "--basedir", tree, release])
    shutil.copy(next(path for path in tree.rglob("vmlinuz*") if path.is_file()),
                folder / "vmlinuz")
    make_initramfs(step, arch, tree, release, folder)
    make_module_disk(step, tree, folder, "1G")
    shutil.rmtree(tree)


def stock(suite: str = debian.SUITE, arch: Arch = X86_64) -> Kernel:
    name = suite if arch is X86_64 else f"{suite}-{arch.debian}"
    folder = produce(paths.cache_dir() / f"kernel-{name}-{recipe()}",
                     partial(make_stock, suite, arch))
    return Kernel(folder, folder / "vmlinuz", suite=suite)
