# SPDX-License-Identifier: GPL-2.0-or-later
"""The coverage of one command: what its guests record, and the report."""

import sys
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from .. import progress
from ..steps import locked, say
from . import pages, patch, results, store
from .results import File
from .targets import Target

LCOV = "coverage.info"
PATCH_RESULT = "patch.txt"


class Session:
    def __init__(self, top: Path, targets: Sequence[Target],
                 hunks: Sequence[patch.Hunk] = ()) -> None:
        self._top, self._targets, self._hunks = top, targets, hunks
        self._hits = b""
        self._lock = threading.Lock()
        # What would spoil the report is to show before a long run.
        (top / store.FOLDER).mkdir(parents=True, exist_ok=True)
        with locked(top / store.FOLDER, quiet=True):
            for target in targets:
                store.load(top, target)
        for target in targets:
            for source in target.edited_sources()[:1]:
                say(f"warning: {source} is newer than {target.elf.name}, so "
                    "its lines may have moved")

    def take(self, hits: bytes) -> None:
        """Those of one guest, for all targets in their order"""
        with self._lock:
            # A QEMU that has not started leaves none.
            if hits:
                self._hits = store.union(hits, self._hits)

    def _merge(self) -> dict[str, list[File]]:
        drivers, rest = {}, self._hits
        for target in self._targets:
            hits, rest = rest[:target.table.size], rest[target.table.size:]
            drivers[target.name] = results.files_of(
                target, store.add(self._top, target, hits))
            if store.has_other_builds(self._top, target):
                say(f"earlier runs with another build of {target.name} do not "
                    "count")
        return drivers

    def _judge_patch(self, files: Mapping[str, File]) -> None:
        (self._top / PATCH_RESULT).unlink(missing_ok=True)
        if not self._hunks:
            return
        *lines, summary = patch.judge(self._hunks, files).lines()
        (self._top / PATCH_RESULT).write_text(
            "\n".join([*lines, summary, ""]), errors="replace")
        for line in lines:
            progress.write(line, sys.stderr)
        say(summary)

    def report(self) -> None:
        if not self._hits:
            return
        with locked(self._top / store.FOLDER, quiet=True):
            drivers = self._merge()
            files = results.merged(drivers)
            partial = self._top / f"{LCOV}.partial"
            partial.write_text(results.as_lcov(files.values()),
                               errors="surrogateescape")
            partial.replace(self._top / LCOV)
            pages.write(self._top, drivers, files)
            for name, own in drivers.items():
                say(f"{name}: {results.function_share(own)} functions, "
                    f"{results.line_share(own)} lines")
            say(f"wrote {self._top / LCOV} and {self._top / pages.INDEX}")
            self._judge_patch(files)
