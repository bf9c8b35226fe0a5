# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU from Debian's source, with the device linked into its tree."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from . import debian, paths
from .steps import Failure, Step, fingerprint, locked, produce

BINARY = "qemu-system-x86_64"

CONFIGURE = [
    "--python=/usr/bin/python3", "--target-list=x86_64-softmmu",
    "--without-default-features", "--disable-download", "--disable-docs",
    "--disable-install-blobs", "--disable-debug-info", "--enable-werror",
    "--enable-tcg", "--enable-kvm", "--enable-slirp", "--enable-fdt=system",
    "--enable-attr", "--enable-virtfs",
]

# Debian's source has no firmware blobs; these packages hold them.
FIRMWARE_PACKAGES = ["seabios", "qemu-system-data", "ipxe-qemu"]
FIRMWARE_FILES = ["usr/share/seabios/*.bin", "usr/share/qemu/*.bin",
                  "usr/share/qemu/*.rom", "usr/lib/ipxe/qemu/*.rom"]
UNPACK_BLOBS = "if unpack_edk2_blobs"

# Place in QEMU's tree: what of ours appears there.
LINKS = {
    "hw/rdma": "hw/rdma",
    "include/hw/rdma": "include/hw/rdma",
    "tests/mlx5emu": "tests",
}

# File, line to find, line to add after it.
EDITS = [
    ("hw/meson.build", "subdir('remote')", "subdir('rdma')"),
    ("hw/Kconfig", "source remote/Kconfig", "source rdma/Kconfig"),
    ("meson.build", "    'hw/remote',", "    'hw/rdma/mlx5emu',"),
    ("tests/meson.build", "subdir('qtest')", "subdir('mlx5emu')"),
]


def source_dir() -> Path:
    """QEMU's source tree: the user's own if one is named, else Debian's."""
    if override := os.environ.get("MLX5EMU_QEMU_SRC"):
        return Path(override).resolve()
    return paths.build_dir() / "qemu-src"


def object_dir() -> Path:
    return paths.build_dir() / "qemu"


def _download(folder: Path) -> None:
    archive = debian.Archive(Step("qemu-download", "downloading QEMU"))
    archive.download_upstream_source("qemu", folder)
    archive.unpack(FIRMWARE_PACKAGES, folder / "firmware")


def _downloads() -> Path:
    return produce(paths.cache_dir() / f"qemu-{debian.SUITE}", _download)


def _unpack(folder: Path) -> None:
    tarball = next(_downloads().glob("qemu_*.orig.tar.*"))
    Step("qemu-unpack", "unpacking QEMU").run(
        ["tar", "--extract", "--strip-components=1", "--no-same-owner",
         "--file", tarball, "--directory", folder])


def _skip_missing_blobs(tree: Path) -> None:
    """Debian strips the firmware from the source, but not the rules for it."""
    rules = tree / "pc-bios/meson.build"
    text = rules.read_text()
    if UNPACK_BLOBS in text and not any(tree.glob("pc-bios/edk2-*.bz2")):
        rules.write_text(text.replace(UNPACK_BLOBS, "if false"))


def _link(link: Path, target: Path) -> None:
    if link.is_symlink():
        if link.readlink() == target:
            return
        link.unlink()
    elif link.exists():
        raise Failure(f"{link} is in the way of a link to {target}")
    link.symlink_to(target)


def add_device(tree: Path) -> None:
    """Make the device part of a QEMU tree. Doing it again changes nothing."""
    edited = {}
    for name, anchor, addition in EDITS:
        path = tree / name
        lines = path.read_text().split("\n") if path.is_file() else []
        if anchor not in lines:
            raise Failure(f"{tree} is not a QEMU tree that we know: "
                          f"{name} has no line \"{anchor.strip()}\"")
        if addition not in lines:
            lines.insert(lines.index(anchor) + 1, addition)
            edited[path] = "\n".join(lines)
    for place, ours in LINKS.items():
        _link(tree / place, paths.PROJECT / ours)
    for path, text in edited.items():
        path.write_text(text)


def _ccache() -> dict[str, str]:
    # With relative paths, a second checkout reuses the first one's objects.
    return {"CCACHE_DIR": str(paths.cache_dir() / "ccache"),
            "CCACHE_BASEDIR": str(paths.build_dir())}


def _configure() -> None:
    command = [str(source_dir() / "configure"), "--cc=ccache cc", *CONFIGURE]
    objects = object_dir()
    stamp = objects / f"configured-{fingerprint(command)}"
    if stamp.exists():
        return
    shutil.rmtree(objects, ignore_errors=True)
    objects.mkdir()
    Step("qemu-configure", "configuring QEMU").run(command, objects, _ccache())
    stamp.touch()


def _link_firmware() -> None:
    # A binary in its build tree looks for firmware here and nowhere else.
    bundle = object_dir() / "qemu-bundle/usr/local/share/qemu-firmware"
    bundle.mkdir(parents=True, exist_ok=True)
    firmware = _downloads() / "firmware"
    for pattern in FIRMWARE_FILES:
        for blob in firmware.glob(pattern):
            if not blob.is_symlink():
                _link(bundle / blob.name, blob)


def prepare_source() -> None:
    if not os.environ.get("MLX5EMU_QEMU_SRC"):
        produce(source_dir(), _unpack)
    add_device(source_dir())
    _skip_missing_blobs(source_dir())


def build(extra_targets: Sequence[str] = ()) -> Path:
    """Bring QEMU up to date and return its binary."""
    binary = paths.build_dir() / BINARY
    with locked(object_dir()):
        prepare_source()
        _configure()
        Step("qemu-build", "building QEMU").run(
            ["ninja", BINARY, *extra_targets], object_dir(), _ccache())
        _link_firmware()
        _link(binary, object_dir().relative_to(binary.parent) / BINARY)
    return binary
