# SPDX-License-Identifier: GPL-2.0-or-later
"""A suite's units, spread over sets of guests that work side by side."""

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass

from ..progress import Progress
from ..runtime.vm import Guest
from .case import Case, Suite, Units


@dataclass(frozen=True)
class Selection:
    # Parts of the wanted names; without any, all are wanted.
    only: Sequence[str] = ()
    # Which part, counted from 1, and of how many
    shard: tuple[int, int] = (1, 1)

    def wanted(self, units: Units) -> list[str]:
        return [name for name in units
                if not self.only or any(part in name for part in self.only)]

    def ours(self, units: Units) -> list[str]:
        """Neighbours take about as long, so they are dealt out like cards."""
        number, count = self.shard
        return self.wanted(units)[number - 1::count]


def run(suite: Suite, hire: Callable[[], Sequence[Guest]], jobs: int,
        selection: Selection, take: Callable[[Case], None]) -> int:
    """Return how many units are wanted, in all shards together.

    `hire` starts a set of guests, and `take` gets each case, in any thread.
    """
    first = hire()
    first_units = suite.prepare(first)
    waiting = deque(selection.ours(first_units))

    def work(guests: Sequence[Guest], units: Units | None) -> None:
        units = units or suite.prepare(guests)
        while name := next_name():
            for case in suite.judge(guests, units[name]()):
                take(case)
            shown.advance(name)

    def next_name() -> str | None:
        with suppress(IndexError):
            return waiting.popleft()
        return None

    hired = [first]
    with Progress(len(waiting)) as shown, ThreadPoolExecutor(jobs) as pool:
        try:
            workers = [pool.submit(work, first, first_units)]
            while len(workers) < min(jobs, len(waiting)):
                hired.append(hire())
                workers.append(pool.submit(work, hired[-1], None))
            for worker in wait(workers, return_when=FIRST_EXCEPTION).done:
                worker.result()
        except BaseException:
            waiting.clear()
            for guests in hired:
                for guest in guests:
                    guest.end_time()
            raise
    return len(selection.wanted(first_units))
