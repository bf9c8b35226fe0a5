# SPDX-License-Identifier: GPL-2.0-or-later
"""The output of the program, and how two of them differ."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..steps import Failure

# Of "case.fact", or of a case that was skipped as a whole
Facts = dict[str, str]

HERE = Path(__file__).parent
RECORD = HERE / "record.txt"
LINE = re.compile(r"(\w+(?:\.\w+)?): +(.+)")
SKIPPED = "skipped, "


def _parse(text: str, file: Path) -> Facts:
    facts: Facts = {}
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if not line or line.startswith("#"):
            continue
        if not (found := LINE.fullmatch(line)):
            raise Failure(f"{file}:{number}: expected 'case.fact: value' in "
                          f"UTF-8, as the program prints it, not {line[:60]!r}")
        if facts.setdefault(found[1], found[2]) != found[2]:
            raise Failure(f"{file}:{number}: a second value for {found[1]}")
    if not facts:
        raise Failure(f"{file} holds no results")
    return facts


def read(file: Path) -> Facts:
    return _parse(file.read_text(encoding="utf-8-sig", errors="replace"), file)


def record(model: str, link: str) -> Facts:
    """What such cards have been seen to do."""
    common, *sections = RECORD.read_text().split("\n[")
    facts = _parse(common, RECORD)
    for section in sections:
        condition, _, text = section.partition("]")
        if set(condition.split()) <= {model, link}:
            facts |= _parse(text, RECORD)
    return facts


def case_of(name: str) -> str:
    return name.partition(".")[0]


def _skipped(facts: Facts, name: str) -> bool:
    return any(facts.get(each, "").startswith(SKIPPED)
               for each in (name, case_of(name)))


@dataclass
class Comparison:
    agreed: int = 0
    differed: int = 0
    skipped: int = 0
    # Only the adapter has these.
    unmatched: int = 0
    diff: list[str] = field(default_factory=list)

    def __str__(self) -> str:
        return (f"{self.agreed} facts agree, {self.differed} differ, "
                f"{self.skipped} were skipped, and {self.unmatched} have "
                "nothing to be compared with")


def compare(card: Facts, adapter: Facts, cases: Sequence[str]) -> Comparison:
    """Without `cases`, all of them count."""
    result = Comparison()
    for name in card | adapter:
        if "." not in name or cases and case_of(name) not in cases:
            continue
        if _skipped(card, name) or _skipped(adapter, name):
            result.skipped += 1
        elif name not in card:
            result.unmatched += 1
        elif card[name] == adapter.get(name):
            result.agreed += 1
        else:
            result.differed += 1
            result.diff += [f"{sign}{name}: {facts[name]}" for sign, facts
                            in (("-", card), ("+", adapter)) if name in facts]
    return result
