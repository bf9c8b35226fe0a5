# SPDX-License-Identifier: GPL-2.0-or-later
"""What an outside suite is to us, and what its cases come to."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..machine import Config
from ..vm import Guest

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"
# It fails whatever the adapter does, and with the message of that cause.
EXCUSED = "excused"
OUTCOMES = (PASSED, FAILED, EXCUSED, SKIPPED)


@dataclass(frozen=True)
class Case:
    name: str
    outcome: str
    output: str = ""
    seconds: float = 0

    def excused_by(self, causes: Mapping[str, str]) -> "Case":
        """`causes` has a pattern for the output, by a pattern for the name."""
        known = any(re.match(name, self.name) and re.search(cause, self.output)
                    for name, cause in causes.items())
        return (replace(self, outcome=EXCUSED)
                if known and self.outcome == FAILED else self)


def is_wanted(name: str, wanted: Sequence[str]) -> bool:
    return not wanted or any(part in name for part in wanted)


@dataclass(frozen=True)
class Suite:
    summary: str
    # Takes guests whose adapters are up, and parts of the wanted names.
    run: Callable[[Sequence[Guest], Sequence[str]], Iterator[Case]]
    nodes: int = 1
    packages: Sequence[str] = ()
    # Called before any guest's time starts to run
    adapt: Callable[[Config], Config] = lambda config: config
    # Unless the user says otherwise
    kernel_suite: str | None = None
    cpus: int | None = None
    memory: int | None = None
    # Patterns for the reports and kernel messages that it causes on purpose
    on_purpose: Sequence[str] = ()
