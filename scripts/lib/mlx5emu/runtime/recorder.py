# SPDX-License-Identifier: GPL-2.0-or-later
"""The plugin that records which instructions of the drivers a guest runs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ..steps import fingerprint, stamps


@dataclass(frozen=True)
class Recorder:
    """plugins/coverage.c says what the code and the hits are."""

    plugin: Path
    code: Sequence[Path]
    # It gets a guest's hits once that has ended, in whatever way.
    take: Callable[[bytes], None]

    @property
    def name(self) -> str:
        """Hits mean the same to all recorders of one name."""
        return f"hits-{fingerprint(stamps([self.plugin]), self.code)}"
