# SPDX-License-Identifier: GPL-2.0-or-later
"""The lines that a patch adds, and which of them never ran."""

import codecs
import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..steps import Failure
from .results import File, text_of

HUNK = re.compile(r"@@ -\d+(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@")
COLOUR = re.compile(r"\x1b\[[\d;]*m")
# A mail program or an editor may have changed the white space.
BLANKS = re.compile(r"\s+")


@dataclass
class Hunk:
    file: str
    start: int
    # As the file has them afterwards, and whether the patch adds each
    lines: list[tuple[str, bool]] = field(default_factory=list)


def _decoded(path: Path) -> str:
    content = path.read_bytes()
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return COLOUR.sub("", content.decode("utf-16" if wide else "utf-8-sig",
                                         "replace"))


def read(path: Path) -> list[Hunk]:
    """Of a unified diff, or of mails that hold some"""
    hunks: list[Hunk] = []
    file, old, new = "", 0, 0
    lines = re.split(r"\r\n|\r|\n", _decoded(path).rstrip("\r\n"))
    for number, line in enumerate(lines, 1):
        if old or new:
            sign = line[:1] if line[:1] in ("+", "-", "\\") else " "
            old, new = old - (sign in "- "), new - (sign in "+ ")
            if min(old, new) < 0 or sign == " " and line[:1].strip():
                raise Failure(f"{path}:{number}: this line does not fit its "
                              "hunk; has a mail program wrapped it?")
            if sign in "+ ":
                hunks[-1].lines.append((line[line[:1] != "\t":], sign == "+"))
        elif line.startswith("+++ "):
            file = line[4:].partition("\t")[0].strip().strip('"')
        elif file and (found := HUNK.match(line)):
            old, new = int(found[1] or 1), int(found[3] or 1)
            hunks.append(Hunk(file, int(found[2])))
    # Empty lines of context at the very end may have been stripped.
    if old != new:
        raise Failure(f"{path} ends in the middle of a hunk")
    if not hunks:
        raise Failure(f"{path} is no unified diff, as git diff or diff -u make")
    return hunks


def _matching(name: str, files: Mapping[str, File]) -> list[File]:
    """The patch may go from the tree's top, or from above or below that."""
    parts = posixpath.normpath(name).split("/")
    return [file for file in files.values()
            if f"/{'/'.join(parts)}".endswith(f"/{file.name}")] or [
        file for file in files.values() if any(
            file.name.endswith(f"/{'/'.join(parts[first:])}")
            for first in ((0, 1) if len(parts) > 1 else (0,)))]


def _locate(hunk: Hunk, text: Sequence[str]) -> int | None:
    """The line where it starts now. As for patch(1), context may differ."""
    wanted = [BLANKS.sub("", line) for line, _ in hunk.lines]
    actual = [BLANKS.sub("", line) for line in text]
    added = [index for index, (_, adds) in enumerate(hunk.lines) if adds]
    for fuzz in range(3):
        first = min(fuzz, added[0])
        end = max(len(wanted) - fuzz, added[-1] + 1)
        part = wanted[first:end]
        if starts := [index - first + 1 for index, line in enumerate(actual)
                      if line == part[0]
                      and actual[index:index + len(part)] == part]:
            return min(starts, key=lambda start: abs(start - hunk.start))
    return None


@dataclass
class Verdict:
    # By file and line, with its text
    missed: dict[tuple[str, int], str] = field(default_factory=dict)
    ran: set[tuple[str, int]] = field(default_factory=set)
    without_code: set[tuple[str, int]] = field(default_factory=set)
    # How many lines cannot be judged, by the reason
    unknown: Counter[str] = field(default_factory=Counter)

    def lines(self) -> Iterator[str]:
        for (file, number), text in sorted(self.missed.items()):
            yield f"{file}:{number}: never ran: {text}"
        for reason, count in self.unknown.items():
            yield f"{reason}; added lines not judged: {count}"
        yield (f"of the patch's added lines, {len(self.ran)} ran, "
               f"{len(self.missed)} never ran, {len(self.without_code)} begin "
               f"no statement, and {self.unknown.total()} were not judged")

    def take(self, hunk: Hunk, file: File, start: int) -> None:
        for number, (text, adds) in enumerate(hunk.lines, start):
            if not adds:
                continue
            ran = file.lines.get(number)
            if ran is None and file.pieces.get(number, True):
                self.without_code.add((file.name, number))
            elif ran:
                self.ran.add((file.name, number))
            else:
                self.missed[file.name, number] = "".join(
                    each if each.isprintable() else " "
                    for each in text).strip()


def judge(hunks: Sequence[Hunk], files: Mapping[str, File]) -> Verdict:
    verdict = Verdict()
    for hunk in hunks:
        if not (count := sum(adds for _, adds in hunk.lines)):
            continue
        texts = [(file, text_of(file.source))
                 for file in _matching(hunk.file, files)]
        found = [(file, start) for file, text in texts
                 if (start := _locate(hunk, text)) is not None]
        if len(found) == 1:
            verdict.take(hunk, *found[0])
            continue
        reason = (
            "no code of this file is in the measured drivers" if not texts else
            "several files have this name and these lines" if found else
            "the build's source was not found"
            if not any(text for _, text in texts) else
            f"the build's source lacks the hunk at line {hunk.start}")
        verdict.unknown[f"{ascii(hunk.file)[1:-1]}: {reason}"] += count
    return verdict
