# SPDX-License-Identifier: GPL-2.0-or-later
"""The debug information and the sources of a guest's kernel and drivers.

Those of a stock kernel are a large download, of which the cache keeps little.
"""

import re
import shutil
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import paths
from ..host import debian, deps
from ..steps import Failure, Step, capture, fingerprint, produce
from .buildroot import untar
from .custom_kernel import release_of
from .image import Image

# By name, their places in a kernel's tree
MODULES = {
    "ib_core": "drivers/infiniband/core/ib_core.ko",
    "ib_uverbs": "drivers/infiniband/core/ib_uverbs.ko",
    "ib_ipoib": "drivers/infiniband/ulp/ipoib/ib_ipoib.ko",
    "mlx5_ib": "drivers/infiniband/hw/mlx5/mlx5_ib.ko",
    "mlx5_core": "drivers/net/ethernet/mellanox/mlx5/core/mlx5_core.ko",
}
# The drivers, what they inline, and what calls them
SOURCES = ["arch/arm64", "arch/x86", "drivers/infiniband",
           "drivers/net/ethernet/mellanox", "drivers/pci", "include", "kernel",
           "lib", "net/core"]

DEBUG = "usr/lib/debug"
BANNER = re.compile(rb" Debian (\d[\w.+~-]+) \(\d{4}-")


@dataclass(frozen=True)
class Symbols:
    """ELF files. Those of a user's build may lack DWARF: see has_lines()."""

    vmlinux: Path | None
    # By name. A driver that is built in has none.
    modules: dict[str, Path]


def has_lines(elf: Path) -> bool:
    return " .debug_line " in capture(["readelf", "-SW", elf]).stdout


def module_name(module: Path) -> str:
    return capture(["modinfo", "--field", "name", module]).stdout.strip()


def _download(image: Image, package: str, folder: Path) -> tuple[Step, Path]:
    """A package from the same build as the stock kernel."""
    kernel = image.kernel
    assert kernel.suite
    step = Step(package, f"fetching {package}")
    archive = debian.Archive(step, kernel.suite, image.arch.debian)
    if not (banner := BANNER.search(kernel.image.read_bytes())):
        raise Failure(f"{kernel.image} does not say which version it is")
    if (version := banner[1].decode()) not in archive.versions(package):
        raise Failure(f"the archive no longer has {package} {version}; remove "
                      f"{kernel.folder} to get today's kernel")
    return step, archive.download([f"{package}={version}"], folder)[0]


def _fetch_symbols(image: Image, folder: Path) -> None:
    release = release_of(image.kernel.image)
    step, deb = _download(image, f"linux-image-{release}-dbg", folder)
    # The whole takes 7 GB. With --occurrence, tar ends at the last of these.
    step.run(["sh", "-c", 'dpkg-deb --fsys-tarfile "$0" | tar --extract '
              '--no-same-owner --occurrence --wildcards "$@"', deb,
              f"*/vmlinux-{release}",
              *(f"*/{place}" for place in MODULES.values())], folder)
    deb.unlink()


def _fetch_sources(image: Image, folder: Path) -> None:
    series = ".".join(release_of(image.kernel.image).split(".")[:2])
    step, deb = _download(image, f"linux-source-{series}", folder)
    debian.extract(step, [deb], folder)
    deb.unlink()
    untar(step, folder / f"usr/src/linux-source-{series}.tar.xz",
          folder / "linux", "--strip-components=1", "--wildcards",
          "--no-wildcards-match-slash", *(f"*/{part}" for part in SOURCES))
    shutil.rmtree(folder / "usr")


def _cached(kind: str, image: Image, recipe: object) -> Path:
    banner = BANNER.search(image.kernel.image.read_bytes())
    return paths.cache_dir() / "-".join([
        kind, release_of(image.kernel.image),
        fingerprint(banner and banner[1], recipe)])


def _best(candidates: Iterable[Path]) -> Path | None:
    found = [path for path in candidates if path.is_file()]
    return next(filter(has_lines, found), next(iter(found), None))


def _build_folders(image: Image) -> list[Path]:
    """Where a user's kernel may have been built."""
    kernel = image.kernel
    modules = [kernel.live_modules[0]] if kernel.live_modules else []
    return [Path(str(kernel.image).removesuffix(f"/{image.arch.image}")),
            kernel.image.parent, *(folder / "build" for folder in modules)]


def _search(image: Image, tops: Sequence[Path]) -> Symbols:
    """Below `tops` may be the files of a -dbg package."""
    release = release_of(image.kernel.image)
    live = [image.kernel.live_modules[0]] if image.kernel.live_modules else []
    trees = [*(top / DEBUG / lib / "modules" / release for top in tops
               for lib in ("lib", "usr/lib")), *live, *_build_folders(image)]
    modules = {name: _best(tree / below / place for tree in trees
                           for below in ("", "kernel"))
               for name, place in MODULES.items()}
    return Symbols(
        _best([*(top / DEBUG / f"boot/vmlinux-{release}" for top in tops),
               *(tree / "vmlinux" for tree in trees)]),
        {name: file for name, file in modules.items() if file})


def find(image: Image, own_modules: Sequence[Path] = ()) -> Symbols:
    """`own_modules` are the files that replace the kernel's."""
    deps.require(deps.SYMBOLS)
    found = _search(image, [
        produce(_cached("symbols", image, MODULES),
                partial(_fetch_symbols, image))
    ] if image.kernel.suite else list(image.kernel.image.parents))
    return Symbols(found.vmlinux, found.modules | {
        module_name(module): module for module in own_modules})


def vmlinux_at_hand(image: Image) -> Path | None:
    """That of find(), if it needs no download."""
    return _search(image, [_cached("symbols", image, MODULES)]
                   if image.kernel.suite
                   else list(image.kernel.image.parents)).vmlinux


def sources(image: Image) -> Path | None:
    """The top of the kernel's tree, from which DWARF's relative names go."""
    if image.kernel.suite:
        return produce(_cached("sources", image, SOURCES),
                       partial(_fetch_sources, image)) / "linux"
    return next((tree.resolve() for folder in _build_folders(image)
                 for tree in (folder / "source", folder)
                 if (tree / "include/linux/mlx5").is_dir()), None)
