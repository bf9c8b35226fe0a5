# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU from Debian's source, with the device linked into its tree."""

import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from . import debian, paths
from .steps import Failure, Step, fingerprint, locked, produce

NATIVE = "x86_64"
TARGETS = [NATIVE, "aarch64", "ppc64"]
BINARY = f"qemu-system-{NATIVE}"

# They have QEMU 10.0 and 11.1.
SUITES = [debian.SUITE, debian.BACKPORTS]

CONFIGURE = [
    "--python=/usr/bin/python3", "--without-default-features",
    "--disable-download", "--disable-docs", "--disable-install-blobs",
    "--disable-debug-info", "--enable-werror", "--enable-tcg", "--enable-kvm",
    "--enable-slirp", "--enable-fdt=system", "--enable-attr", "--enable-virtfs",
]

# Debian's source has no firmware blobs; these packages hold them.
FIRMWARE_PACKAGES = ["seabios", "qemu-system-data", "ipxe-qemu"]
FIRMWARE_FILES = ["usr/share/seabios/*.bin", "usr/share/qemu/*.bin",
                  "usr/share/qemu/*.rom", "usr/lib/ipxe/qemu/*.rom"]

# A rule in pc-bios/meson.build, the blobs that it needs, and what replaces it.
BLOB_RULES = [
    ("if unpack_edk2_blobs", "pc-bios/edk2-*.bz2", "if false"),
    ("subdir('dtb')\n", "pc-bios/dtb/*.dtb", ""),
]
SUBPROJECTS = ["berkeley-softfloat-3", "berkeley-testfloat-3", "keycodemapdb"]

# From QEMU 11 on, configure wants this module, which only the backports have.
QMP_PACKAGE = "python3-qemu-qmp"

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


def _suite() -> str:
    return os.environ.get("MLX5EMU_QEMU_SUITE") or debian.SUITE


def _folder(name: str, variant: str, usual: str) -> Path:
    return paths.build_dir() / (name if variant == usual
                                else f"{name}-{variant}")


def source_dir() -> Path:
    """QEMU's source tree: the user's own if one is named, else Debian's."""
    if override := os.environ.get("MLX5EMU_QEMU_SRC"):
        return Path(override).resolve()
    return _folder("qemu-src", _suite(), debian.SUITE)


def object_dir(target: str = NATIVE) -> Path:
    return _folder("qemu", target, NATIVE)


def _download(suite: str, folder: Path) -> None:
    archive = debian.Archive(Step("qemu-download", "downloading QEMU"), suite)
    archive.download_upstream_source("qemu", folder)
    if suite == debian.SUITE:
        archive.unpack(FIRMWARE_PACKAGES, folder / "firmware")
    else:
        archive.unpack([QMP_PACKAGE], folder / "python")


def _downloads(suite: str) -> Path:
    return produce(paths.cache_dir() / f"qemu-{suite}",
                   partial(_download, suite))


def _unpack(suite: str, folder: Path, *parts: str) -> None:
    tarball = next(_downloads(suite).glob("qemu_*.orig.tar.*"))
    Step("qemu-unpack", "unpacking QEMU").run(
        ["tar", "--extract", "--strip-components=1", "--no-same-owner",
         "--file", tarball, "--directory", folder, "--wildcards", *parts])


def _nearest_suite(tree: Path) -> str:
    major = (tree / "VERSION").read_text().partition(".")[0]
    return debian.SUITE if major == "10" else debian.BACKPORTS


def _add_subprojects(tree: Path) -> None:
    """A release has these. In a tree from git, configure would fetch them."""
    missing = [f"*/subprojects/{name}" for name in SUBPROJECTS
               if (tree / f"subprojects/{name}.wrap").exists()
               and not (tree / "subprojects" / name).exists()]
    if missing:
        _unpack(_nearest_suite(tree), tree, *missing)


def _skip_missing_blobs(tree: Path) -> None:
    """Debian strips the firmware from the source, but not the rules for it."""
    rules = tree / "pc-bios/meson.build"
    text = rules.read_text()
    for rule, blobs, instead in BLOB_RULES:
        if rule in text and not any(tree.glob(blobs)):
            text = text.replace(rule, instead)
            rules.write_text(text)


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


def _environment() -> dict[str, str]:
    # With relative paths, a second checkout reuses the first one's objects.
    env = {"CCACHE_DIR": str(paths.cache_dir() / "ccache"),
           "CCACHE_BASEDIR": str(paths.build_dir())}
    if _nearest_suite(source_dir()) == debian.BACKPORTS:
        env["PYTHONPATH"] = str(_downloads(debian.BACKPORTS) /
                                "python/usr/lib/python3/dist-packages")
    return env


def _configure(target: str) -> None:
    command = [str(source_dir() / "configure"), "--cc=ccache cc", *CONFIGURE,
               f"--target-list={target}-softmmu"]
    if target != NATIVE:
        command.remove("--enable-kvm")
    objects = object_dir(target)
    stamp = objects / f"configured-{fingerprint(command)}"
    if stamp.exists():
        return
    shutil.rmtree(objects, ignore_errors=True)
    objects.mkdir()
    Step(f"{objects.name}-configure", "configuring QEMU").run(
        command, objects, _environment())
    stamp.touch()


def _link_firmware(target: str) -> None:
    # A binary in its build tree looks for firmware here and nowhere else.
    bundle = object_dir(target) / "qemu-bundle/usr/local/share/qemu-firmware"
    bundle.mkdir(parents=True, exist_ok=True)
    firmware = _downloads(debian.SUITE) / "firmware"
    for pattern in FIRMWARE_FILES:
        for blob in firmware.glob(pattern):
            if not blob.is_symlink():
                _link(bundle / blob.name, blob)


def prepare_source() -> None:
    if not os.environ.get("MLX5EMU_QEMU_SRC"):
        produce(source_dir(), partial(_unpack, _suite()))
    add_device(source_dir())
    _add_subprojects(source_dir())
    _skip_missing_blobs(source_dir())


def build(programs: Sequence[str] = (), target: str = NATIVE) -> Path:
    """Bring QEMU and `programs` of its build up to date. Return QEMU."""
    name, objects = f"qemu-system-{target}", object_dir(target)
    binary = paths.build_dir() / name
    with locked(objects):
        prepare_source()
        _configure(target)
        Step(f"{objects.name}-build", f"building {name}").run(
            ["ninja", name, *programs], objects, _environment())
        _link_firmware(target)
        _link(binary, Path(objects.name, name))
    return binary
