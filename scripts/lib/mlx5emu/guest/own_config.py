# SPDX-License-Identifier: GPL-2.0-or-later
"""Debian's kernel source, unchanged, built with a user's options.

Debian's own configuration would take hours, so the rest of it is lean.
"""

import os
import re
import shutil
from collections.abc import Mapping
from functools import partial
from pathlib import Path

from .. import paths
from ..host import debian, deps
from ..steps import Failure, Step, cores, fingerprint, produce
from . import buildroot, kconfig, symbols
from .arch import Arch

BASE = paths.PACKAGE / "guest/base.config"
TOOLS = ["bc", "bison", "flex", "gcc", "libelf-dev", "libssl-dev", "make"]

OFF = "n"
SETTING = re.compile(r'CONFIG_(\w+)\s*=\s*("(?:[^"\\]|\\.)*"|[\w-]+)\s*(#.*)?')
UNSET = re.compile(r"#\s*CONFIG_(\w+) is not set")


def read(fragment: Path) -> dict[str, str]:
    """Each option that it names, with its value. A later line wins."""
    options = {}
    lines = fragment.read_text("utf-8-sig", "replace").splitlines()
    for number, line in enumerate(map(str.strip, lines), 1):
        if found := SETTING.fullmatch(line):
            options[found[1]] = found[2]
        elif found := UNSET.fullmatch(line):
            options[found[1]] = OFF
        elif line and not line.startswith("#"):
            raise Failure(f"{fragment}:{number}: {line[:60]!r} is no line of "
                          "UTF-8 such as CONFIG_MLX5_SF=y")
    return options


def unmet(wanted: Mapping[str, str], actual: Mapping[str, str]) -> list[str]:
    """Kconfig drops such options without a word. Built in does for a module."""
    def are_alike(value: str, other: str) -> bool:
        return value == other or {value, other} == {"y", "m"}

    return [f"CONFIG_{name}={value}" for name, value in wanted.items()
            if not are_alike(value, actual.get(name, OFF))]


def _configure(step: Step, tree: Path, options: Mapping[str, str],
               wanted: Mapping[str, str]) -> None:
    (tree / "wanted.config").write_text("".join(
        f"# CONFIG_{name} is not set\n" if value == OFF else
        f"CONFIG_{name}={value}\n" for name, value in options.items()))
    step.run(["make", "KCONFIG_ALLCONFIG=wanted.config", "alldefconfig"], tree)
    if lost := unmet(wanted, read(tree / ".config")):
        raise Failure(f"this kernel cannot have {', '.join(lost)}: it has no "
                      "such option, or that depends on others that the "
                      "fragment must set too")


def _build(suite: str, arch: Arch, options: Mapping[str, str],
           wanted: Mapping[str, str], folder: Path) -> None:
    deps.require(TOOLS)
    step = Step("own-config", f"building the kernel of {suite}")
    tree, downloads = folder / "linux", folder / "downloads"
    buildroot.untar_linux(debian.Archive(step, suite), downloads, tree)
    shutil.rmtree(downloads)
    _configure(step, tree, options, wanted)
    step.run(["make", f"-j{cores()}"], tree)
    step.run(["make", f"INSTALL_MOD_PATH={os.pardir}", "modules_install"], tree)
    shutil.copy(tree / arch.image, folder / "vmlinuz")
    shutil.copy(tree / ".config", folder / "config")
    if read(tree / ".config").get("DEBUG_INFO") == "y":
        (tree / "vmlinux").rename(folder / "vmlinux")
        step.run(["make", "clean"], tree)
        (folder / "source").mkdir()
        step.run(["cp", "--archive", "--parents", *symbols.SOURCES,
                  folder / "source"], tree)
    shutil.rmtree(tree)


def build(fragment: Path, suite: str, arch: Arch) -> Path:
    """The image, which has its modules and its configuration beside it."""
    if not arch.native:
        raise Failure(f"--kernel-config cannot build for {arch.name} on this "
                      "machine: build the kernel yourself, and use --kernel")
    if not (wanted := read(fragment)):
        raise Failure(f"{fragment} sets no option")
    needs = [*kconfig.needs(arch, iommu=True), *kconfig.INFINIBAND]
    options = dict.fromkeys(needs, "y") | read(BASE) | wanted
    recipe = fingerprint(sorted(options.items()))
    return produce(paths.cache_dir() / f"own-config-{suite}-{recipe}",
                   partial(_build, suite, arch, options, wanted)) / "vmlinuz"
