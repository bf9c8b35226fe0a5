# SPDX-License-Identifier: GPL-2.0-or-later
"""The subcommand `bench`: the device beside its peers, in one run."""

import argparse
from pathlib import Path

from .. import paths
from ..bench import groups, results
from ..guest import image
from ..host import deps, qemu
from ..progress import Progress
from ..runtime import machine
from ..steps import say

TIME_LIMIT = 3600


def add_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--only", action="append", choices=list(groups.GROUPS),
           metavar="GROUP",
           help=f"measure only this group: {', '.join(groups.GROUPS)}")
    option("--repeats", type=int, choices=range(1, 100, 2), default=3,
           metavar="N", help="an odd number of runs for each median "
           "(default: %(default)s)")
    option("--accel", choices=["kvm", "tcg"], default="tcg",
           help="default: %(default)s")
    option("--output", type=Path, metavar="DIR",
           help="for bench.json and the graphs (default: bench/, beside the "
           "logs)")


def bench(args: argparse.Namespace) -> int:
    deps.require(deps.for_qemu() + deps.GUEST + deps.BENCH)
    folder = args.output or paths.build_dir() / "bench"
    folder.mkdir(parents=True, exist_ok=True)
    config = machine.Config(qemu.provide(), image.prepare(), "bench",
                            TIME_LIMIT, accel=args.accel)
    found = results.Results(args.repeats, args.accel)
    names = args.only or groups.GROUPS
    with Progress(len(names)) as shown:
        for name in names:
            say(f"measuring: {name}")
            groups.GROUPS[name](config, found)
            # A group that fails is not to lose those before it.
            found.write(folder)
            shown.advance()
    print(found.table())
    say(f"wrote {folder}")
    return 0
