# SPDX-License-Identifier: GPL-2.0-or-later
"""The subcommand `fuzz`."""

import argparse
from pathlib import Path

from ..host import deps
from ..progress import Progress
from ..testing import coverage, fuzzer
from . import launch


def _target(name: str) -> str:
    # With choices=, older versions of argparse refuse an empty list.
    if name not in fuzzer.TARGETS:
        raise argparse.ArgumentTypeError(f"there is no target {name!r}")
    return name


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("targets", nargs="*", type=_target, metavar="TARGET",
                        help=f"{', '.join(fuzzer.TARGETS)} (default: all)")
    option = parser.add_mutually_exclusive_group().add_argument
    # libFuzzer takes 0 for "forever".
    option("--seconds", type=launch.positive(int), default=60, metavar="N",
           help="how long each target runs (default: %(default)s)")
    option("--replay", type=Path, metavar="FILE", help="run one saved input")
    option("--coverage", action="store_true", help="measure the lines that "
           "the qtests and the targets' corpus cover")


def fuzz(args: argparse.Namespace) -> int:
    deps.require(deps.BUILD + deps.CLANG)
    targets = args.targets or list(fuzzer.TARGETS)
    if args.replay:
        results = [fuzzer.replay(args.replay)]
    elif args.coverage:
        results = [coverage.measure(targets)]
    else:
        program, results = fuzzer.sanitized(), []
        with Progress(len(targets)) as shown:
            for target in targets:
                results.append(fuzzer.explore(program, target, args.seconds))
                shown.advance()
    return 0 if all(results) else 1
