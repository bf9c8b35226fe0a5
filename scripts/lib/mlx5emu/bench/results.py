# SPDX-License-Identifier: GPL-2.0-or-later
"""What was measured, as a table, as JSON and as graphs."""

import json
import os
import re
import statistics
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from ..steps import Step

GRAPH = """
set terminal svg size 640,360 background "white" font "sans,13"
set output "{name}.svg"
set logscale x 2
set logscale y
set format x "%.0b %BB"
set xtics 4
set grid
set key top left
set xlabel "Message size"
set ylabel "{label}"
plot {plots}
"""


@dataclass(frozen=True)
class Goal:
    """For the ratio to the peer, or for the figure itself if there is none."""

    value: float
    at_most: bool = False

    def verdict(self, figure: float) -> str:
        sign, met = (("<=", figure <= self.value) if self.at_most else
                     (">=", figure >= self.value))
        return f"{sign} {rounded(self.value)}: {'met' if met else 'MISSED'}"


@dataclass(frozen=True)
class Row:
    work: str
    unit: str
    ours: Sequence[float]
    peer: str = ""
    theirs: Sequence[float] = ()
    goal: Goal | None = None

    @property
    def figure(self) -> float:
        """The ratio of the medians, or without a peer, the median."""
        ours = statistics.median(self.ours)
        return ours / statistics.median(self.theirs) if self.theirs else ours

    def cells(self) -> list[str]:
        def median(samples: Sequence[float]) -> str:
            return f"{rounded(statistics.median(samples))} {self.unit}".strip()

        return [self.work, median(self.ours),
                f"{self.peer}: {median(self.theirs)}" if self.theirs else "",
                rounded(self.figure) if self.theirs else "",
                self.goal.verdict(self.figure) if self.goal else ""]


def rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


class Results:
    def __init__(self, repeats: int, accel: str) -> None:
        self.repeats = repeats
        self.accel = accel
        self.rows: list[Row] = []
        # From a graph's name and label, and a line's name, to its points
        self.curves: dict[tuple[str, str], dict[str, dict[int, float]]] = {}

    def sample(self, *runs: Callable[[], float]) -> list[list[float]]:
        """The runs take turns, so that a slow spell of the host hits all."""
        rounds = [[run() for run in runs] for _ in range(self.repeats)]
        return [list(samples) for samples in zip(*rounds)]

    def table(self) -> str:
        lines = [["Work", "mlx5emu", "Beside", "Ratio", "Target"], ["---"] * 5,
                 *(row.cells() for row in self.rows)]
        return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)

    def _draw(self, folder: Path, name: str, label: str,
              lines: dict[str, dict[int, float]]) -> None:
        script = folder / f"{name}.gnuplot"
        script.write_text(GRAPH.format(name=name, label=label, plots=", ".join(
            f'"-" with linespoints linewidth 2 title "{title}"'
            for title in lines)) + "".join(
                "".join(f"{x} {y}\n" for x, y in points.items()) + "e\n"
                for points in lines.values()))
        Step("bench-graph", "drawing a graph").run(["gnuplot", script.name],
                                                   folder)
        script.unlink()

    def write(self, folder: Path) -> None:
        cpu = re.search(r"model name\s*: (.*)",
                        Path("/proc/cpuinfo").read_text())
        (folder / "bench.json").write_text(json.dumps({
            "cpu": cpu and cpu[1], "cores": len(os.sched_getaffinity(0)),
            "accel": self.accel,
            "rows": [asdict(row) | {"figure": row.figure} for row in self.rows],
            "curves": {name: lines for (name, _), lines in self.curves.items()},
        }, indent=1) + "\n")
        for (name, label), lines in self.curves.items():
            self._draw(folder, name, label, lines)
