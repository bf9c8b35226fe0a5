# SPDX-License-Identifier: GPL-2.0-or-later
"""The builds of the drivers that a guest has, and their sources."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..guest import library_symbols, symbols
from ..guest.image import Image
from ..steps import Failure, say
from . import table
from .table import DRIVERS, HEADERS, Driver, Table

*MODULES, LIBRARY = DRIVERS

KERNEL_ADVICE = ("build it as a module with CONFIG_DEBUG_INFO_DWARF5=y, and "
                 "neither strip nor compress it")


@dataclass(frozen=True)
class Target:
    name: str
    elf: Path
    table: Table
    code: Path
    # For each of the table's folders, where it is on this host, if anywhere
    folders: dict[str, Path]
    is_stock: bool

    def edited_sources(self) -> list[Path]:
        """Those that have changed since the build"""
        built = self.elf.stat().st_mtime
        return [] if self.is_stock else [
            source for source in map(self.source, self.table.lines)
            if source and source.exists() and source.stat().st_mtime > built]

    def source(self, file: str) -> Path | None:
        return next((folder / file.removeprefix(f"{place}/")
                     for place, folder in self.folders.items()
                     if file.startswith(f"{place}/")), None)


def target(driver: Driver, elf: Path, tree: Path | None = None,
           is_stock: bool = False) -> Target:
    """Without a `tree`, the sources are where they were, or near the file."""
    lines, code = table.prepare(driver, elf)
    folders = {}
    for place, compiled in lines.folders.items():
        candidates = [tree / place] if tree else [
            *(top / compiled for top in elf.parents), elf.parent,
            *(top / place for top in elf.parents)]
        sign = "driver.h" if place == HEADERS else driver.main
        if found := [each for each in candidates if (each / sign).is_file()]:
            folders[place] = found[0].resolve()
    return Target(driver.name, elf, lines, code, folders, is_stock)


def _modules(image: Image, own: Sequence[Path]) -> Iterator[Target]:
    files = symbols.find(image, own).modules
    usable = {driver.name: file for driver in MODULES
              if (file := files.get(driver.name)) and symbols.has_lines(file)}
    for driver in MODULES:
        file = files.get(driver.name)
        if file and driver.name in usable:
            yield target(driver, file) if file in own else target(
                driver, file, symbols.sources(image), bool(image.kernel.suite))
            continue
        problem = (f"{file} has no debug information" if file else
                   f"the kernel has no {driver.name}.ko") + f": {KERNEL_ADVICE}"
        if file in own or not usable:
            raise Failure(f"there can be no coverage, as {problem}")
        say(f"the coverage leaves out {driver.name}, as {problem}")


def _library(image: Image, folder: Path | None) -> Iterator[Target]:
    if folder:
        file = (folder / "libmlx5.so.1").resolve()
        if not symbols.has_lines(file):
            raise Failure(f"there can be no coverage, as {file} is missing or "
                          "has no debug information: build it with -g")
        yield target(LIBRARY, file)
        return
    try:
        stock = library_symbols.find(image)
    except library_symbols.Unavailable as cause:
        say(f"the coverage leaves out libmlx5, as {cause}; give a build of "
            "your own to --rdma-core")
    else:
        yield target(LIBRARY, *stock, is_stock=True)


def find(image: Image, own_modules: Sequence[Path],
         own_libraries: Path | None) -> list[Target]:
    return [*_modules(image, own_modules), *_library(image, own_libraries)]
