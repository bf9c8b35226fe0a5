# SPDX-License-Identifier: GPL-2.0-or-later
"""QEMU from Debian's source, with the device linked into its tree."""

import os
import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from .. import paths
from ..steps import Failure, Step, capture, fingerprint, locked, produce, say
from . import debian, pylibs

NATIVE = "x86_64"
TARGETS = [NATIVE, "aarch64", "ppc64"]
BINARY = f"qemu-system-{NATIVE}"

# Programs that tests/meson.build adds to QEMU's build
UNIT_TEST = "tests/mlx5emu/mlx5emu-unit-test"
QTEST = "tests/mlx5emu/mlx5emu-qtest"

# From the folder of QEMU's binary, in its build and in an installation
COVERAGE_PLUGIN = "mlx5emu-plugins/libmlx5emu-coverage.so"

# They have QEMU 10.0 and 11.1.
SUITES = [debian.SUITE, debian.BACKPORTS]

CONFIGURE = [
    "--python=/usr/bin/python3", "--without-default-features",
    "--disable-download", "--disable-docs", "--disable-install-blobs",
    "--disable-debug-info", "--enable-werror", "--enable-tcg", "--enable-kvm",
    "--enable-slirp", "--enable-fdt=system", "--enable-attr", "--enable-virtfs",
    # Or QEMU keeps the memory of all the maps that a VF's coming has outdated.
    "--enable-malloc-trim", "--enable-plugins", "--enable-nettle",
]

# Debian's source has no firmware blobs; these packages hold them.
FIRMWARE_PACKAGES = ["seabios", "qemu-system-data", "ipxe-qemu"]
FIRMWARE_FILES = ["usr/share/seabios/*.bin", "usr/share/qemu/*.bin",
                  "usr/share/qemu/*.rom"]

# A rule in pc-bios/meson.build, the blobs that it needs, and what replaces it.
BLOB_RULES = [
    ("if unpack_edk2_blobs", "pc-bios/edk2-*.bz2", "if false"),
    ("subdir('dtb')\n", "pc-bios/dtb/*.dtb", ""),
]
SUBPROJECTS = ["berkeley-softfloat-3", "berkeley-testfloat-3", "keycodemapdb"]

# What each suite's QEMU wants for its build
PYTHON_PACKAGES = {debian.SUITE: ["meson", "python3-pycotap"],
                   debian.BACKPORTS: [pylibs.QMP]}

# Place in QEMU's tree: what of ours appears there.
LINKS = {
    "hw/rdma": "hw/rdma",
    "include/hw/rdma": "include/hw/rdma",
    "mlx5emu-plugins": "plugins",
    "tests/mlx5emu": "tests",
}

OUR_SOURCES = ["hw", "include", "patches", "plugins", "tests/meson.build"]
NOT_SOURCES = r".*/(\.git|__pycache__|docs|linux-user|roms|tests)"

# File, line to find, line to add after it.
EDITS = [
    ("hw/meson.build", "subdir('remote')", "subdir('rdma')"),
    ("hw/Kconfig", "source remote/Kconfig", "source rdma/Kconfig"),
    ("meson.build", "    'hw/remote',", "    'hw/rdma/mlx5emu',"),
    ("meson.build", "subdir('plugins')", "subdir('mlx5emu-plugins')"),
    ("tests/meson.build", "subdir('qtest')", "subdir('mlx5emu')"),
]

# Of patches/: a file, and text that it has only while it needs the patch.
PATCHES = {
    "qemu-10.0-stale-mmio-section.patch":
        ("accel/tcg/cputlb.c", "iotlb_to_section("),
    "qemu-10.0-stream-batches.patch": ("net/stream.c", "s->send_index += ret"),
    "qemu-10.0-svm-lost-interrupt.patch":
        ("target/i386/tcg/system/svm_helper.c",
         "cs->interrupt_request &= ~CPU_INTERRUPT_VIRQ"),
    "qemu-coalesced-stores.patch":
        ("accel/tcg/cputlb.c", "can_do_io) {\n        cpu_io_recompile("),
    "qemu-pause-yields.patch":
        ("target/i386/tcg/misc_helper.c",
         "single_step(env);\n\n    /* Just let another CPU run."),
    "qemu-stream-accept-nonblocking.patch":
        ("net/stream_data.c", '"stream-server");\n    d->nc.link_down'),
    "qemu-svm-delivered-event.patch":
        ("target/i386/tcg/seg_helper.c", "event_inj & ~SVM_EVTINJ_VALID"),
    "qemu-svm-interrupt-twice.patch":
        ("target/i386/tcg/system/svm_helper.c",
         "TYPE_INTR:\n            cs->exception_index = vector;"),
}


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


def _downloads(suite: str) -> Path:
    return produce(paths.cache_dir() / f"qemu-{suite}",
                   partial(_download, suite))


def unpack(suite: str, folder: Path, *parts: str) -> None:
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
        unpack(_nearest_suite(tree), tree, *missing)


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
    edited: dict[Path, str] = {}
    for name, anchor, addition in EDITS:
        path = tree / name
        text = edited.get(path) or (path.read_text() if path.is_file() else "")
        lines = text.split("\n")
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


def _patch(tree: Path, patch: Path) -> bool:
    """Apply all of it, or nothing."""
    command = ["patch", "--strip=1", "--force", "--fuzz=0",
               "--no-backup-if-mismatch", f"--input={patch}"]
    return all(capture(words, tree).returncode == 0
               for words in ([*command, "--dry-run"], command))


def apply_patches(tree: Path, users_own: bool) -> None:
    """Apply the patches that the tree needs, and no others."""
    for name, (file, symptom) in PATCHES.items():
        patch, source = paths.PROJECT / "patches" / name, tree / file
        if not source.exists() or symptom not in source.read_text():
            continue
        if not _patch(tree, patch):
            problem = f"{patch} does not apply to {tree}"
            if not users_own:
                raise Failure(problem)
            say(f"warning: {problem}, which stays as it is")
        elif users_own:
            say(f"applied {patch} to {tree}")


def _ccache() -> dict[str, str]:
    # With relative paths, a second checkout reuses the first one's objects.
    return {"CCACHE_DIR": str(paths.cache_dir() / "ccache"),
            "CCACHE_BASEDIR": str(paths.build_dir())}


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
    modules = [pylibs.modules(package) for suite
               in sorted({debian.SUITE, _nearest_suite(source_dir())})
               for package in PYTHON_PACKAGES[suite]]
    Step(f"{objects.name}-configure", "configuring QEMU").run(
        command, objects, _ccache() | {"PYTHONPATH": ":".join(modules)})
    # So that ninja finds them too, whoever runs it.
    for site in objects.glob("pyvenv/lib/*/site-packages"):
        (site / "mlx5emu.pth").write_text("\n".join(modules))
    stamp.touch()


def firmware() -> list[Path]:
    return [blob for pattern in FIRMWARE_FILES for blob
            in (_downloads(debian.SUITE) / "firmware").glob(pattern)
            if not blob.is_symlink()]


def licences() -> dict[str, Path]:
    docs = _downloads(debian.SUITE) / "firmware/usr/share/doc"
    return {"qemu": source_dir() / "LICENSE",
            **{name: docs / name / "copyright" for name in FIRMWARE_PACKAGES}}


def _link_firmware(target: str) -> None:
    # A binary in its build tree looks for firmware here and nowhere else.
    bundle = object_dir(target) / "qemu-bundle/usr/local/share/qemu-firmware"
    bundle.mkdir(parents=True, exist_ok=True)
    for blob in firmware():
        _link(bundle / blob.name, blob)


def prepare_source() -> None:
    users_own = bool(os.environ.get("MLX5EMU_QEMU_SRC"))
    if not users_own:
        produce(source_dir(), partial(unpack, _suite()))
    # The builds for all targets share the tree.
    with locked(paths.build_dir() / "qemu-edits"):
        add_device(source_dir())
        apply_patches(source_dir(), users_own)
        _add_subprojects(source_dir())
        _skip_missing_blobs(source_dir())


def _stamp(target: str) -> Path:
    """It has the time at which the last good build from this tree began."""
    return object_dir(target) / f"built-{fingerprint(source_dir())}"


def build(programs: Sequence[str] = (), target: str = NATIVE) -> Path:
    """Bring QEMU and `programs` of its build up to date. Return QEMU."""
    name, objects = f"qemu-system-{target}", object_dir(target)
    binary = paths.build_dir() / name
    with locked(objects):
        prepare_source()
        _configure(target)
        begun = objects / "begun"
        begun.touch()
        Step(f"{objects.name}-build", f"building {name}").run(
            ["ninja", name, COVERAGE_PLUGIN, *programs], objects, _ccache())
        _link_firmware(target)
        _link(binary, Path(objects.name, name))
        begun.rename(_stamp(target))
    return binary


def _is_current(target: str) -> bool:
    """Whether no source has changed since. ninja is far slower to tell."""
    found = capture([
        "find", source_dir(), paths.PACKAGE / "host",
        *(paths.PROJECT / name for name in OUR_SOURCES), "-regextype", "egrep",
        "-regex", NOT_SOURCES, "-prune", "-o", "-cnewer", _stamp(target),
        "-print", "-quit"])
    return not found.returncode and not found.stdout


def provide(target: str = NATIVE) -> Path:
    """The installed QEMU, or in a checkout one that is up to date."""
    if not paths.INSTALLED:
        binary = paths.build_dir() / f"qemu-system-{target}"
        return (binary if binary.exists() and _is_current(target)
                else build(target=target))
    binary = paths.PROJECT / f"bin/qemu-system-{target}"
    if not binary.exists():
        raise Failure(f"there is no {binary}; in a checkout, \"scripts/mlx5emu "
                      f"build --arch {target}\" makes one for --qemu")
    return binary


def coverage_plugin(binary: Path) -> Path:
    """The one that was built with `binary`, and so has its plugin API."""
    plugin = binary.resolve().parent / COVERAGE_PLUGIN
    if not plugin.exists():
        raise Failure("--coverage needs a QEMU of ours with its plugin, but "
                      f"there is no {plugin}")
    return plugin
