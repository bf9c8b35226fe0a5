# SPDX-License-Identifier: GPL-2.0-or-later
"""Counting outcomes, of checks that run side by side or ran before."""

import json
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from modulefinder import ModuleFinder
from pathlib import Path

from .. import paths
from ..host import qemu
from ..progress import Progress
from ..steps import cores, fingerprint, say

SOURCE_FOLDERS = ("examples", "hw", "include", "patches", "plugins", "scripts",
                  "tests")


@dataclass(frozen=True)
class Tally:
    passed: int = 0
    failed: tuple[str, ...] = ()
    skipped: tuple[str, ...] = ()

    @classmethod
    def of(cls, outcomes: Iterable[tuple[str, str]]) -> "Tally":
        """Each is a check's name and its outcome."""
        names: dict[str, list[str]] = {"passed": [], "failed": [],
                                       "skipped": []}
        for name, outcome in outcomes:
            names[outcome].append(name)
        return cls(len(names["passed"]), tuple(names["failed"]),
                   tuple(names["skipped"]))

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.passed + other.passed, self.failed + other.failed,
                     self.skipped + other.skipped)

    def __str__(self) -> str:
        return (f"{self.passed} passed, {len(self.failed)} failed, "
                f"{len(self.skipped)} skipped")

    def is_pass(self) -> bool:
        return self.passed > 0 and not self.failed and not self.skipped


def sources() -> list[Path]:
    return sorted(path for top in SOURCE_FOLDERS
                  for path in (paths.PROJECT / top).rglob("*")
                  if path.is_file() and "__pycache__" not in path.parts)


def side_by_side(check: Callable[[str], str], items: Sequence[str],
                 per_core: int = 1) -> Tally:
    """`check` returns an outcome."""
    def run(item: str) -> str:
        outcome = check(item)
        shown.advance(item)
        return outcome

    with (Progress(len(items)) as shown,
          ThreadPoolExecutor(per_core * cores()) as pool):
        return Tally.of(zip(items, pool.map(run, items)))


def _test_code(file: Path) -> list[bytes]:
    """A test file, its conftest.py, and the helpers that they import."""
    finder = ModuleFinder([str(file.parent)])
    for root in (file, *file.parent.glob("conftest.py")):
        finder.load_file(str(root))
    return [path.read_bytes() for path in sorted(file.parent.glob("*.py"))
            if path.stem in finder.modules]


class Record:
    """What has passed on the source as it is now."""

    def __init__(self, full: bool, resume: bool) -> None:
        top = paths.build_dir() / "passed"
        source = top / fingerprint(qemu.source_dir(), [
            (path, path.read_bytes()) for path in sources()
            if not path.match("tests/*/*.py")])  # journal() minds those.
        self.folder = source / ("full" if full else "usual")
        self.resume = resume and self.folder.exists()
        if resume and not self.resume:
            say("no earlier run had this source, so all tests run")
        if not source.exists():
            shutil.rmtree(top, ignore_errors=True)
        self.folder.mkdir(parents=True, exist_ok=True)

    def file(self, name: str) -> Path:
        """It is empty, unless an earlier run is to go on."""
        path = self.folder / name
        if not self.resume or not path.exists():
            path.write_text("")
        return path

    def journal(self, name: str, tests: Path) -> Path:
        """A file(), without the lines of tests whose code has changed."""
        path, noted = self.file(name), self.file(f"{name}-files")
        now = {str(file.relative_to(tests)): fingerprint(_test_code(file))
               for file in tests.rglob("test_*.py")}
        then = json.loads(noted.read_text() or "{}")
        same = {file for file in now if then.get(file) == now[file]}
        path.write_text("".join(
            line for line in path.read_text().splitlines(True)
            if line.split(" ", 1)[1].partition("::")[0] in same))
        noted.write_text(json.dumps(now))
        return path

    def once(self, name: str, run: Callable[[], Tally]) -> Tally:
        file = self.file(name)
        if text := file.read_text():
            say(f"{name} has passed before")
            return Tally(int(text))
        if (tally := run()).is_pass():
            file.write_text(str(tally.passed))
        return tally
