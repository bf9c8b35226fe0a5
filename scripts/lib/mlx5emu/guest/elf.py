# SPDX-License-Identifier: GPL-2.0-or-later
"""Finding a guest's instruction in an ELF file, by the code around it."""

import mmap
import re
import struct
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

MAGIC = b"\x7fELF\x02\x01"
SECTION_TABLE = struct.Struct("<40xQ12xHH")
SECTION = struct.Struct("<IIQQQQI20x")
ADDRESS_IN_SECTION = 16
SYMBOL = struct.Struct("<IBxHQQ")
SYMBOL_TABLES = (2, 11)
FUNCTION = 2
ALLOCATED = 2

# Wherever code is loaded, it keeps its place within a page.
PAGE = 4096
# Linux relocates and patches its code, but not a store.
SAME_PART = 0.75
STORE_BYTES = 2


class Section(NamedTuple):
    name: int
    type: int
    flags: int
    address: int
    offset: int
    size: int
    link: int


class Symbol(NamedTuple):
    name: str
    type: int
    section: int
    address: int
    size: int


@dataclass(frozen=True)
class Site:
    """An instruction, with the aligned block of code that it starts in."""

    pc: int
    code: bytes

    @staticmethod
    def of(access: Mapping[str, str]) -> "Site":
        """That of a report's `access`, as QMP gives it."""
        return Site(int(access["pc"], 16), bytes.fromhex(access["code"]))

    @property
    def in_kernel(self) -> bool:
        return self.pc >> 63 == 1

    @property
    def start(self) -> int:
        return self.pc - self.pc % len(self.code)

    def looks_like(self, code: bytes) -> bool:
        if not self.in_kernel:
            return code == self.code
        same = [ours == theirs for ours, theirs in zip(self.code, code)]
        return (sum(same) >= SAME_PART * len(self.code)
                and all(same[self.pc - self.start:][:STORE_BYTES]))


class Elf:
    """A file of 64 bits, little-endian. Others raise ValueError."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            if self._data[:len(MAGIC)] != MAGIC:
                raise ValueError(f"{path} is not an ELF file of 64 bits")
            self._table, count, names = SECTION_TABLE.unpack_from(self._data)
            self._sections = [
                Section(*SECTION.unpack_from(self._data, self._header(number)))
                for number in range(count)]
            self._numbers = {self._string(names, section.name): number
                             for number, section in enumerate(self._sections)}
        except (struct.error, IndexError) as error:
            raise ValueError(f"{path} is damaged") from error

    def _header(self, section: int) -> int:
        return int(self._table + section * SECTION.size)

    def _string(self, section: int, offset: int) -> str:
        start = self._sections[section].offset + offset
        return self._data[start:self._data.find(b"\0", start)].decode(
            errors="replace")

    def _bytes(self, section: Section) -> bytes:
        return self._data[section.offset:section.offset + section.size]

    def _symbols(self) -> Iterator[Symbol]:
        for table in self._sections:
            if table.type in SYMBOL_TABLES:
                for name, info, *rest in SYMBOL.iter_unpack(self._bytes(table)):
                    yield Symbol(self._string(table.link, name), info & 0xf,
                                 *rest)

    def has(self, section: str) -> bool:
        return section in self._numbers

    def allocated_sections(self) -> list[str]:
        return [name for name, number in self._numbers.items()
                if self._sections[number].flags & ALLOCATED]

    def copy_without_addresses(self, copy: Path) -> None:
        """Of a module, in which those of the sections mean nothing."""
        copy.unlink(missing_ok=True)
        with copy.open("wb") as file:
            file.write(self._data)
            for number in range(len(self._sections)):
                file.seek(self._header(number) + ADDRESS_IN_SECTION)
                file.write(bytes(8))

    def module_name(self) -> str | None:
        found = self.has(".modinfo") and re.search(
            rb"(?:^|\0)name=(\w+)\0",
            self._bytes(self._sections[self._numbers[".modinfo"]]))
        return found[1].decode() if found else None

    def variable(self, name: str) -> tuple[int, bytes] | None:
        """Its address, and its first value."""
        for symbol in self._symbols():
            if symbol.name == name:
                section = self._sections[symbol.section]
                start = section.offset + symbol.address - section.address
                return symbol.address, self._data[start:start + symbol.size]
        return None

    def find(self, site: Site) -> list[int]:
        """The addresses in .text at which that instruction may be."""
        if not self.has(".text"):
            return []
        text = self._sections[self._numbers[".text"]]
        code, size = self._bytes(text), len(site.code)
        first = (site.start - text.address) % PAGE
        return [text.address + offset + site.pc - site.start
                for offset in range(first, len(code), PAGE)
                if site.looks_like(code[offset:offset + size])]

    def function_at(self, address: int) -> str | None:
        """As "name+0x12", for an address in .text."""
        return next((f"{symbol.name}+{address - symbol.address:#x}"
                     for symbol in self._symbols() if symbol.type == FUNCTION
                     and symbol.section == self._numbers[".text"]
                     and 0 <= address - symbol.address < symbol.size), None)
