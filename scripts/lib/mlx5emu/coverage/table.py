# SPDX-License-Identifier: GPL-2.0-or-later
"""Where a driver's lines and functions are in its code, kept in the cache."""

import hashlib
import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .. import paths
from ..host import deps
from ..steps import Failure, fingerprint, output_of, produce_recent, stamps
from .code import Code

# Its inline functions count for the modules that use them.
HEADERS = "include/linux/mlx5"

ROW = re.compile(r"^  (\S.*) \(mtime: \d+, length: \d+\)$|"
                 r"^ +(\d+):\d+ +(S?)[ BPE]*\d+ +\d+ +\d+ (\S*)\+0x(\w+)", re.M)
# What is no function of the source: padding, unlikely paths, and aliases
NO_FUNCTION = re.compile(r"__(pfx|cfi)_|.*\.cold\b|(init|cleanup)_module$")


@dataclass(frozen=True)
class Driver:
    name: str
    # In its project's tree, and a file that is there
    folder: str
    main: str


DRIVERS = [
    Driver("mlx5_core", "drivers/net/ethernet/mellanox/mlx5/core", "main.c"),
    Driver("mlx5_ib", "drivers/infiniband/hw/mlx5", "main.c"),
    Driver("libmlx5", "providers/mlx5", "mlx5.c"),
]


@dataclass
class Table:
    """Files are named as in their project's tree, whatever the build did."""

    # Of the code and this table: what ran in another build does not apply.
    build: str = ""
    size: int = 0
    # For a folder of that tree, the name that the compiler had
    folders: dict[str, str] = field(default_factory=dict)
    # By file: a line, and the places where its statements begin
    lines: dict[str, list[tuple[int, list[int]]]] = field(default_factory=dict)
    # The same for lines that begin none, but have instructions
    pieces: dict[str, list[tuple[int, list[int]]]] = field(default_factory=dict)
    # By file: a name, its line, and the places where its copies begin
    functions: dict[str, list[tuple[str, int, list[int]]]] = field(
        default_factory=dict)


def _rows(elf: Path, code: Code) -> Iterator[tuple[int, str, int, bool]]:
    """A place, its file and line, and whether a statement begins there."""
    file = ""
    for name, line, statement, section, value in ROW.findall(output_of(
            ["eu-readelf", "--numeric-addresses", "--debug-dump=decodedline",
             elf])):
        if name:
            file = posixpath.normpath(name)
        elif line != "0" and (place := code.place(
                section or ".text", int(value, 16))) is not None:
            yield place, file, int(line), bool(statement)


def _folders(driver: Driver, elf: Path, files: set[str]) -> dict[str, str]:
    mains = [posixpath.dirname(file) for file in files
             if posixpath.basename(file) == driver.main]
    if not mains:
        raise Failure(f"{elf} has no lines of a {driver.main}, and so is no "
                      f"{driver.name} that we know")
    headers = [folder for file in files
               if (folder := posixpath.dirname(file)).endswith(HEADERS)]
    return {place: min(found, key=len) for place, found
            in ((HEADERS, headers), (driver.folder, mains)) if found}


def _name(file: str, folders: dict[str, str]) -> str | None:
    if posixpath.dirname(file).endswith(HEADERS):
        return f"{HEADERS}/{posixpath.basename(file)}"
    for place, folder in folders.items():
        below = file.removeprefix(f"{folder}/") if folder else file
        if (below != file or not folder) and not below.startswith(("/", "../")):
            return f"{place}/{below}"
    return None


def _read(driver: Driver, elf: Path, code: Code) -> Table:
    rows = list(_rows(elf, code))
    files = {file for _, file, _, _ in rows}
    table = Table(size=len(code.bytes), folders=_folders(driver, elf, files))
    names = {file: _name(file, table.folders) for file in files}

    lines: dict[tuple[str, int], set[int]] = {}
    pieces: dict[tuple[str, int], set[int]] = {}
    first: dict[int, tuple[str | None, int]] = {}
    for place, file, line, statement in rows:
        first.setdefault(place, (name := names[file], line))
        if name:
            (lines if statement else pieces).setdefault((name, line),
                                                        set()).add(place)
    for (file, line), places in sorted(lines.items()):
        table.lines.setdefault(file, []).append((line, sorted(places)))
    for file, line in sorted(pieces.keys() - lines.keys()):
        table.pieces.setdefault(file, []).append(
            (line, sorted(pieces[file, line])))

    # The compiler's copies and parts of a function have suffixes.
    copies: dict[tuple[str, str], list[int]] = {}
    for symbol, place in code.functions:
        name = first.get(place, (None, 0))[0]
        if name and not NO_FUNCTION.match(symbol):
            copies.setdefault((name, symbol.partition(".")[0]),
                              []).append(place)
    for (file, function), starts in sorted(copies.items()):
        table.functions.setdefault(file, []).append(
            (function, min(first[place][1] for place in starts), starts))
    return table


def _make(driver: Driver, elf: Path, folder: Path) -> None:
    deps.require(deps.COVERAGE)
    code = Code(elf)
    table = _read(driver, elf, code)
    table.build = hashlib.sha256(
        code.bytes + repr(table.lines).encode()).hexdigest()[:16]
    (folder / "code").write_bytes(code.for_plugin())
    (folder / "table").write_text(json.dumps(vars(table)))


def prepare(driver: Driver, elf: Path) -> tuple[Table, Path]:
    """Also return the file for the plugin."""
    here = Path(__file__)
    recipe = fingerprint(stamps([elf]), here.read_text(),
                         here.with_name("code.py").read_text())
    folder = produce_recent(paths.cache_dir() / "line-tables",
                            f"{driver.name}-{recipe}",
                            partial(_make, driver, elf))
    return Table(**json.loads((folder / "table").read_text())), folder / "code"
