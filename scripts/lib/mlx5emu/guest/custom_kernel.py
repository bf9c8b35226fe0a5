# SPDX-License-Identifier: GPL-2.0-or-later
"""A user's kernel: a build folder, an image with its modules, or packages.

The modules can be gigabytes, so the guest reads them where they are. We make
only their index and an initramfs.
"""

import os
import re
import shutil
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import paths
from ..host import debian
from ..steps import Failure, Step, fingerprint, produce_recent, stamps
from . import kconfig, kernel
from .arch import Arch
from .kernel import Kernel

MODULE_FILE = re.compile(r"\.ko(\.(gz|xz|zst))?$")
BUILT_IN = ["modules.builtin", "modules.builtin.modinfo"]

# In the boot protocol of x86
SETUP_MAGIC = slice(0x202, 0x206)
VERSION_POINTER = slice(0x20e, 0x210)
VERSION_BASE = 0x200


@dataclass(frozen=True)
class Parts:
    image: Path
    release: str
    config: Path | None
    module_folder: Path | None
    # Relative to that folder
    modules: Sequence[Path]


def _first(candidates: Iterable[Path]) -> Path | None:
    return next((path for path in candidates if path.exists()), None)


def release_of(image: Path) -> str:
    data = image.read_bytes()
    if data[SETUP_MAGIC] == b"HdrS":
        start = VERSION_BASE + int.from_bytes(data[VERSION_POINTER], "little")
        found = re.match(rb"([\w.+~-]+) ", data[start:])
    else:
        found = (re.search(rb"Linux version (\d[\w.+~-]+) ", data) or
                 re.search(rb"/vmlinuz-(\d[\w.+~-]+)$", bytes(image)))
    if not found:
        raise Failure(f"{image} is not a kernel image, a kernel's build folder "
                      "or a .deb")
    return found[1].decode()


def _built(folder: Path, arch: Arch, needs: Sequence[str]) -> Parts:
    kconfig.check(folder, folder / ".config", needs)
    image = folder / arch.image
    if not image.exists():
        raise Failure(f"{folder} has no {arch.image}: build the kernel first")
    order = folder / "modules.order"
    modules = [Path(line).with_suffix(".ko") for line in
               (order.read_text().splitlines() if order.exists() else ())]
    return Parts(image, release_of(image), folder / ".config", folder,
                 [path for path in modules if (folder / path).exists()])


def _installed(image: Path, folder: Path | None,
               needs: Sequence[str]) -> Parts:
    release, beside = release_of(image), image.parent
    folder = folder or _first([
        *(top / lib / "modules" / release for top in (beside, beside.parent)
          for lib in ("lib", "usr/lib")),
        *([beside] if beside.name == release else [])])
    config = _first([beside / f"config-{release}", beside / "config",
                     *([folder / "config"] if folder else [])])
    if config:
        kconfig.check(image, config, needs)
    # This leaves out the links "build" and "source".
    modules = [Path(top, name).relative_to(folder)
               for top, _, names in os.walk(folder)
               for name in names if MODULE_FILE.search(name)] if folder else []
    return Parts(image, release, config, folder, sorted(modules))


def _unpacked(debs: Sequence[Path]) -> Path:
    def unpack(folder: Path) -> None:
        debian.extract(Step("own-kernel", "unpacking the kernel"), debs, folder)

    return produce_recent(paths.cache_dir() / "own-packages",
                          fingerprint(stamps(debs)), unpack)


def _locate(given: Sequence[Path], modules: Path | None, arch: Arch,
            needs: Sequence[str]) -> Parts:
    for path in *given, *filter(None, [modules]):
        if not path.exists():
            raise Failure(f"{path} does not exist")
    if all(path.suffix == ".deb" for path in given):
        path = _unpacked(given)
    elif len(given) == 1:
        path = Path(str(given[0]).removesuffix(f"/{arch.image}"))
        path = path if (path / ".config").exists() else given[0]
    else:
        raise Failure("only .deb files can make up one kernel together")

    if (path / ".config").exists():
        return _built(path, arch, needs)
    if path.is_dir():
        images = {image.resolve() for pattern in
                  ("boot/vmlinuz-*", "usr/lib/modules/*/vmlinuz*")
                  for image in path.glob(pattern) if image.is_file()}
        if len(images) != 1:
            raise Failure(f"{given[0]} has no .config, and {len(images)} "
                          "kernel images instead of one")
        path = images.pop()
    return _installed(path, modules, needs)


def _index(step: Step, parts: Parts, index: Path) -> None:
    """Run depmod on links to the modules."""
    for module in parts.modules:
        assert parts.module_folder
        link = index / "kernel" / module
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(parts.module_folder / module)
    (index / "modules.order").touch()
    # Without a word on its modules, a kernel is taken to have all built in.
    (index / BUILT_IN[0]).write_text("" if parts.module_folder else "".join(
        f"kernel/{name}.ko\n"
        for name in (*kconfig.MODULES.values(), "rdma_ucm")))
    for name in BUILT_IN if parts.module_folder else ():
        with suppress(FileNotFoundError):
            shutil.copy(f"{parts.module_folder}/{name}", index)
    step.run(["depmod", "--basedir", index.parents[2], parts.release])


def _has_index(parts: Parts) -> bool:
    return bool(parts.module_folder
                and (parts.module_folder / "modules.dep.bin").exists())


def _make(parts: Parts, arch: Arch, needs: Sequence[str], folder: Path) -> None:
    step, tree = Step("own-kernel", "indexing the modules"), folder / "tree"
    index = tree / "lib/modules" / parts.release
    index.parent.mkdir(parents=True)
    if parts.module_folder and _has_index(parts):
        index.symlink_to(parts.module_folder)
    else:
        (index / "kernel").mkdir(parents=True)
        _index(step, parts, index)

    if absent := [option for option in needs if option in kconfig.MODULES and
                  kernel.module_files(tree, parts.release,
                                      kconfig.MODULES[option]) is None]:
        raise _unbuilt(parts, absent) if parts.config else kconfig.lacking(
            parts.image, absent)
    kernel.make_initramfs(step, arch, tree, parts.release, folder)

    # The guest mounts the host's folder here.
    if index.is_symlink():
        index.unlink()
    else:
        shutil.rmtree(index / "kernel")
    (index / "kernel").mkdir(parents=True)
    kernel.make_module_disk(step, tree, folder, "64M")
    shutil.rmtree(tree)


def _unbuilt(parts: Parts, options: Sequence[str]) -> Failure:
    names = ", ".join(kconfig.MODULES[option] for option in options)
    return Failure(f"the kernel {parts.image} comes without its modules "
                   f"{names}: run \"make modules\", or name their folder with "
                   "--kernel-modules")


def prepare(given: Sequence[Path], modules: Path | None, arch: Arch,
            needs: Sequence[str]) -> Kernel:
    parts = _locate(given, modules, arch, needs)
    if parts.config and not parts.module_folder:
        if modular := [option for option in needs if option in kconfig.MODULES
                       and kconfig.read(parts.config)[option] == "m"]:
            raise _unbuilt(parts, modular)

    top = parts.module_folder
    files = [parts.image, *(top / path for path in parts.modules if top)]
    folder = produce_recent(
        paths.cache_dir() / "own-kernels",
        fingerprint(kernel.recipe(), arch, needs, _has_index(parts),
                    stamps(files)), partial(_make, parts, arch, needs))
    place = parts.release + ("" if _has_index(parts) else "/kernel")
    return Kernel(folder, parts.image, (top, place) if top else None, None)
