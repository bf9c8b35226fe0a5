# SPDX-License-Identifier: GPL-2.0-or-later
"""A module's or a library's code, as it lies in a guest's pages."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..steps import output_of

PAGE = 4096

SECTION = re.compile(r"^ *\d+ (\S+) +(\w+) +(\w+) +\w+ +(\w+) +2\*\*(\d+) +"
                     r"CONTENTS, ALLOC.*CODE", re.M)
FUNCTION = re.compile(r"^(\w+) .{6}F (\S+)\s+\w+ .*?(\S+)$", re.M)
RELOCATION = re.compile(
    r"^RELOCATION RECORDS FOR \[(.*)\]|"
    r"^(\w+) R_X86_64_(\w+) +([^\s+-]+)([+-]0x\w+)?$", re.M)

# A module's lists of the instructions that Linux rewrites
PATCH_TABLES = [".altinstructions", ".ibt_endbr_seal", ".parainstructions",
                ".retpoline_sites", ".return_sites", ".smp_locks",
                ".static_call_sites", "__jump_table", "__mcount_loc"]
PATCH_BYTES = 6


@dataclass(frozen=True)
class Section:
    name: str
    size: int
    address: int
    file_offset: int
    alignment: int


def _aligned(value: int, alignment: int) -> int:
    return value + -value % alignment


class Code:
    """A place is an offset into `bytes`."""

    def __init__(self, elf: Path) -> None:
        self._elf, content = elf, elf.read_bytes()
        sections = [
            Section(name, int(size, 16), int(address, 16), int(offset, 16),
                    1 << int(power)) for name, size, address, offset, power
            in SECTION.findall(output_of(["objdump", "-hw", elf]))]
        self.bytes = bytearray()
        # It is 0 where a guest's bytes may be others.
        self._mask = bytearray()
        self._starts: dict[str, int] = {}
        self._is_module = b"\0vermagic=" in content
        if self._is_module:
            self._lay_out_module(sections, content)
        else:
            self._lay_out_library(sections, content)
        self.functions = [
            (name, place) for value, section, name
            in FUNCTION.findall(output_of(["objdump", "-tw", elf]))
            if (place := self.place(section, int(value, 16))) is not None]
        if self._is_module:
            for place, size in self._changed():
                self._mask[place:place + size] = bytes(size)

    def _add(self, content: bytes, alignment: int) -> int:
        start = _aligned(len(self.bytes), alignment)
        padding = bytes(start - len(self.bytes))
        self.bytes += padding + content
        self._mask += padding + b"\xff" * len(content)
        return start

    def _lay_out_module(self, sections: Sequence[Section],
                        content: bytes) -> None:
        """Linux has one run of pages for what stays, and one for the rest."""
        passing = (".init",) if b" mod_unload " in content else (".init",
                                                                 ".exit")
        for stays in True, False:
            for section in sections:
                if section.name.startswith(passing) != stays:
                    self._starts[section.name] = self._add(
                        content[section.file_offset:][:section.size],
                        section.alignment)
            self._add(b"", PAGE)

    def _lay_out_library(self, sections: Sequence[Section],
                         content: bytes) -> None:
        """Its pages are those of the file."""
        [text] = [each for each in sections if each.name == ".text"]
        self._add(bytes(text.address % PAGE) +
                  content[text.file_offset:][:text.size], PAGE)
        self._mask[:text.address % PAGE] = bytes(text.address % PAGE)
        self._add(b"", PAGE)
        self._starts[text.name] = text.address % PAGE - text.address

    def place(self, section: str, value: int) -> int | None:
        """`value` is as a symbol's: in a library, an address."""
        start = self._starts.get(section)
        return (start + value if start is not None
                and 0 <= start + value < len(self.bytes) else None)

    def _changed(self) -> Iterator[tuple[int, int]]:
        """Each place that Linux writes to as it loads, with the size."""
        targets = self._starts | dict(self.functions)
        listing = output_of(["objdump", "-rw", self._elf, *(
            f"--section={name}" for name in (*self._starts, *PATCH_TABLES))])
        section = ""
        for heading, offset, kind, target, addend in RELOCATION.findall(
                listing):
            section = heading or section
            if not heading and section in self._starts:
                yield (self._starts[section] + int(offset, 16),
                       8 if kind.endswith("64") else 4)
            elif target in targets:
                yield targets[target] + int(addend or "0", 16), PATCH_BYTES

    def for_plugin(self) -> bytes:
        """The KnownPage array of plugins/coverage.c"""
        return b"".join(part[start:start + PAGE]
                        for start in range(0, len(self.bytes), PAGE)
                        for part in (self.bytes, self._mask))
