# SPDX-License-Identifier: GPL-2.0-or-later
"""How many mechanical edits to the drivers the device can name."""

from dataclasses import dataclass

import pytest

from drivers import LIBMLX5, MLX5_CORE, MLX5_IB
from mlx5emu import paths
from mutations import Mutable, Site
from trials import Outcome, Rig

pytestmark = [pytest.mark.full, pytest.mark.mutants]

# How many of the edits that the control reaches are tried
DRAWN = {LIBMLX5: 72, MLX5_IB: 24, MLX5_CORE: 24}
LEAST_TRIED = 60
LEAST_NAMED = 0.85


@dataclass(frozen=True)
class Mutant:
    site: Site
    reached: bool
    outcome: Outcome

    @property
    def changes(self):
        return self.reached and self.outcome.change is not None

    @property
    def is_named(self):
        return self.changes and bool(self.outcome.findings)


@dataclass(frozen=True)
class Run:
    edits: int
    control: Outcome
    mutants: list[Mutant]


def row(*cells):
    return "| " + " | ".join(str(cell).replace("|", r"\|")
                             for cell in cells) + " |"


def head(*titles):
    return row(*titles) + "\n" + "|---" * len(titles) + "|"


def describe(mutant):
    result = (mutant.outcome.change or "the same" if mutant.reached
              else "not reached")
    return row(mutant.site, mutant.site.operator, result[:60],
               ", ".join(mutant.outcome.findings)
               or ("MISSED" if mutant.changes else ""))


def try_driver(driver, log):
    mutable, mutants = Mutable(driver), []
    print(f"\n{driver.name}\n\n" + head("Place", "Edit", "Result", "Named by"))
    with Rig(mutable) as rig:
        control = rig.run(0)
        assert control.change is None, f"{driver.name} fails without an edit"
        for number in mutable.draw(control.reached, DRAWN[driver]):
            outcome = rig.run(number)
            mutant = Mutant(mutable.sites[number], number in outcome.reached,
                            outcome)
            mutants.append(mutant)
            print(describe(mutant), flush=True)
            print(describe(mutant), mutant.site.code,
                  *outcome.findings.values(), sep="\n    ", file=log,
                  flush=True)
    return Run(len(mutable.sites), control, mutants)


def count(runs):
    mutants = [mutant for run in runs for mutant in run.mutants]
    return {"Edits": sum(run.edits for run in runs),
            "In the workload's way": sum(len(run.control.reached)
                                         for run in runs),
            "Tried": len(mutants),
            "Reached": sum(mutant.reached for mutant in mutants),
            "Change the result": sum(mutant.changes for mutant in mutants),
            "Named": sum(mutant.is_named for mutant in mutants)}


@pytest.fixture(scope="module")
def runs():
    with (paths.log_dir() / "mutants.log").open("w") as log:
        runs = {driver.name: try_driver(driver, log) for driver in DRAWN}
    total = count(runs.values())
    print("\n" + head("Driver", *total),
          *(row(name, *count([run]).values()) for name, run in runs.items()),
          row("all", *total.values()), sep="\n")
    return runs


@pytest.mark.parametrize("name", [driver.name for driver in DRAWN])
def test_the_control_is_silent(runs, name):
    assert runs[name].control.findings == {}


def test_most_are_named(runs):
    total = count(runs.values())
    share = total["Named"] / total["Change the result"]
    print(f"{share:.0%} of the mutants that change the result are named")
    assert total["Reached"] >= LEAST_TRIED
    assert share >= LEAST_NAMED
