# SPDX-License-Identifier: GPL-2.0-or-later
"""What a suite is to us, and what its cases come to."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..runtime import notes, reports
from ..runtime.machine import Config
from ..runtime.vm import Guest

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
    # The name of the bug or other cause for which it is excused
    excuse: str = ""
    # What came while it ran, and it does not provoke on purpose
    reports: Sequence[str] = ()
    kernel_messages: Sequence[str] = ()
    # Why its RDMA work has failed, on purpose or not
    notes: Sequence[str] = ()

    def excused_by(self, symptoms: Mapping[str, str],
                   excuse: str = "") -> "Case":
        """`symptoms` maps a pattern for the name to one for the output."""
        known = any(re.match(name, self.name) and re.search(text, self.output)
                    for name, text in symptoms.items())
        return (replace(self, outcome=EXCUSED, excuse=excuse)
                if known and self.outcome == FAILED else self)


# A suite's smallest parts that can run alone, by their names
Units = Mapping[str, Callable[[], Sequence[Case]]]


@dataclass(frozen=True)
class Suite:
    summary: str
    # Takes guests whose adapters are up. They run one unit at a time.
    prepare: Callable[[Sequence[Guest]], Units]
    nodes: int = 1
    # How many of the host's cores those guests keep busy
    cores: int = 1
    packages: Sequence[str] = ()
    # Called before any guest's time starts to run
    adapt: Callable[[Config], Config] = lambda config: config
    # Unless the user says otherwise
    kernel_suite: str | None = None
    cpus: int | None = None
    memory: int | None = None
    # By a pattern for the start of cases' names, the patterns for the reports
    # and kernel messages that those cases cause on purpose
    provokes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # By the name of a cause other than the device, what excused_by() takes
    excuses: Mapping[str, Mapping[str, str]] = field(default_factory=dict)

    def _unprovoked(self, case: Case, guests: Sequence[Guest],
                    take: Callable[[Guest], list[str]]) -> list[str]:
        patterns = [pattern for name, patterns in self.provokes.items()
                    if re.match(name, case.name) for pattern in patterns]
        return [reports.of_node(guest, guests, reports.with_access(guest, text))
                for guest in guests for text in take(guest)
                if not any(re.search(pattern, text) for pattern in patterns)]

    def judge(self, guests: Sequence[Guest],
              cases: Sequence[Case]) -> Iterator[Case]:
        """Each answers for all that came since the one before."""
        for case in cases:
            for excuse, symptoms in self.excuses.items():
                case = case.excused_by(symptoms, excuse)
            yield replace(
                case, reports=self._unprovoked(case, guests, reports.take),
                kernel_messages=self._unprovoked(case, guests,
                                                 Guest.take_kernel_messages),
                notes=notes.condense(notes.take(guests,
                                                case.outcome == FAILED)))
