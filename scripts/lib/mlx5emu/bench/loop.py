# SPDX-License-Identifier: GPL-2.0-or-later
"""How long a user waits for `run`, from its start to its exit."""

import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from .. import paths
from ..runtime import machine
from ..steps import output_of
from .results import Goal, Results, Row

MODULE = "mlx5_core.ko"
GOALS = {(): 1 / 6, ("--module", MODULE): 1 / 3}


def _run(config: machine.Config, folder: Path, *words: str) -> float:
    started = time.monotonic()
    output_of(["env", f"PYTHONPATH={paths.PACKAGE.parent}", sys.executable,
               "-P", "-m", "mlx5emu", "run", "--accel", config.accel, *words],
              folder)
    return time.monotonic() - started


def measure(config: machine.Config, found: Results) -> None:
    def verdict(*options: str) -> float:
        # As after the compiler, the module is a new file each time.
        (Path(folder) / MODULE).touch()
        return run(*options, "--", "ibv_devices")

    with tempfile.TemporaryDirectory(prefix="mlx5emu-") as folder:
        run = partial(_run, config, Path(folder))
        run("--", "sh", "-c", "cp $(modinfo --filename mlx5_core) .")
        for options, share in GOALS.items():
            verdict(*options)
            again, cold = found.sample(partial(verdict, *options),
                                       partial(verdict, *options, "--cold"))
            found.rows.append(Row(
                " ".join(["run", *options, "-- ibv_devices, again"]), "s",
                again, "--cold", cold, Goal(share, at_most=True)))
