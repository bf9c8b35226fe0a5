# SPDX-License-Identifier: GPL-2.0-or-later
"""From hits to lines and functions, and those in lcov's format."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from .targets import Target


@dataclass(frozen=True)
class Share:
    ran: int
    of: int

    def __str__(self) -> str:
        # Rounded down, so that 100% means all.
        return f"{self.ran} of {self.of}" + (
            f" ({1000 * self.ran // self.of / 10}%)" if self.of else "")


@dataclass
class File:
    name: str
    source: Path | None
    # Whether each ran. A function has its line too.
    lines: dict[int, bool] = field(default_factory=dict)
    functions: dict[str, tuple[int, bool]] = field(default_factory=dict)
    # Lines that begin no statement, and whether any instruction of theirs ran.
    # That proves nothing, as the compiler moves them ahead of branches.
    pieces: dict[int, bool] = field(default_factory=dict)


def line_share(files: Iterable[File]) -> Share:
    marks = [file.lines for file in files]
    return Share(sum(sum(each.values()) for each in marks),
                 sum(map(len, marks)))


def function_share(files: Iterable[File]) -> Share:
    marks = [ran for file in files for _, ran in file.functions.values()]
    return Share(sum(marks), len(marks))


def text_of(source: Path | None) -> list[str]:
    """Its lines, as a compiler counts them, if it can be read"""
    try:
        text = source.read_text(errors="replace") if source else ""
    except OSError:
        return []
    return text.removesuffix("\n").split("\n") if text else []


def files_of(target: Target, hits: bytes) -> list[File]:
    table, hit = target.table, hits.__getitem__
    return [File(name, target.source(name),
                 {line: any(map(hit, places)) for line, places in lines},
                 {function: (line, any(map(hit, places))) for
                  function, line, places in table.functions.get(name, ())},
                 {line: any(map(hit, places))
                  for line, places in table.pieces.get(name, ())})
            for name, lines in table.lines.items()]


def _either(one: dict[int, bool], other: dict[int, bool]) -> dict[int, bool]:
    return one | {line: ran or one.get(line, False)
                  for line, ran in other.items()}


def merged(drivers: Mapping[str, list[File]]) -> dict[str, File]:
    """By name. A header has code in several drivers."""
    files: dict[str, File] = {}
    for file in (file for each in drivers.values() for file in each):
        if other := files.get(file.name):
            entered = {name: mark for name, mark in other.functions.items()
                       if mark[1]}
            file = File(file.name, other.source or file.source,
                        _either(other.lines, file.lines),
                        other.functions | file.functions | entered,
                        _either(other.pieces, file.pieces))
        files[file.name] = file
    return files


def _record(file: File) -> Iterator[str]:
    functions, lines = function_share([file]), line_share([file])
    yield f"TN:\nSF:{file.source or file.name}"
    for name, (line, _) in file.functions.items():
        yield f"FN:{line},{name}"
    for name, (_, ran) in file.functions.items():
        yield f"FNDA:{ran:d},{name}"
    yield f"FNF:{functions.of}\nFNH:{functions.ran}"
    yield from [f"DA:{line},1" if ran else f"DA:{line},0"
                for line, ran in sorted(file.lines.items())]
    yield f"LF:{lines.of}\nLH:{lines.ran}\nend_of_record\n"


def as_lcov(files: Iterable[File]) -> str:
    return "".join("\n".join(_record(file)) for file in files)
