# SPDX-License-Identifier: GPL-2.0-or-later
"""The subcommands, and their parser."""

import argparse
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from .. import SUMMARY, paths
from ..host import deps, qemu
from ..steps import say
from ..testing import runner
from . import bench, conform, doctor, fuzz, install, launch, manual, run, suite


@dataclass(frozen=True)
class Subcommand:
    name: str
    summary: str
    action: Callable[[argparse.Namespace], int]
    add_options: Callable[[argparse.ArgumentParser], object] = lambda _: None


def _add_build_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--arch", choices=qemu.TARGETS, default=qemu.NATIVE,
                        help="the machines to emulate (default: %(default)s)")


def _build(args: argparse.Namespace) -> int:
    deps.require(deps.for_qemu())
    say(f"built {qemu.build(target=args.arch)}")
    return 0


def _add_test_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--full", action="store_true", help="add the long suites")
    option("--only", action="append", choices=list(runner.SUITES),
           help="run only this suite")


def _test(args: argparse.Namespace) -> int:
    deps.require(deps.for_qemu() + deps.GUEST + deps.TEST)
    return runner.run(args.only or runner.usual(args.full), args.full)


def _add_install_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("prefix", type=launch.path, metavar="DIR",
                        help="such as /usr/local; the files can be moved later")


def _manual() -> dict[str, str]:
    # It is for man to break the lines, and not for our terminal.
    return manual.files(make_parser(installed=True, width=10000))


def _install(args: argparse.Namespace) -> int:
    install.install(args.prefix, _manual())
    return 0


def _deb(args: argparse.Namespace) -> int:
    say(f"built {install.make_deb(_manual())}")
    return 0


FOR_USERS = [
    Subcommand("demo", "show the adapter and move RDMA data", run.run,
               run.add_demo_options),
    Subcommand("run", "run a command, or a shell, in a guest", run.run,
               run.add_options),
    Subcommand("suite", "run a third-party test suite in guests", suite.suite,
               suite.add_options),
    Subcommand("conform", "compare the adapter with real cards",
               conform.conform, conform.add_options),
    Subcommand("bench", "measure the device beside its peers", bench.bench,
               bench.add_options),
    Subcommand("doctor", "say what this host lacks", doctor.doctor),
]
# These need the device's source.
IN_A_CHECKOUT = [
    Subcommand("build", "build QEMU with the device", _build,
               _add_build_options),
    Subcommand("test", "run the linters and the tests", _test,
               _add_test_options),
    Subcommand("fuzz", "fuzz the device", fuzz.fuzz, fuzz.add_options),
    Subcommand("install", "copy the command, QEMU and the qtest library to a "
               "prefix", _install, _add_install_options),
    Subcommand("deb", "make a Debian package of the same", _deb),
]


def _fill(parser: argparse.ArgumentParser, command: Subcommand,
          installed: bool) -> None:
    parser.set_defaults(action=command.action, usage_error=lambda _: None)
    parser.add_argument("--logs", type=launch.path, metavar="DIR",
                        help="where logs go (default: " +
                        ("~/.cache/mlx5emu" if installed else "build") +
                        "/logs)")
    if not installed:
        option = parser.add_mutually_exclusive_group().add_argument
        option("--qemu-src", type=launch.path, metavar="DIR",
               help="add the device to this QEMU tree instead of Debian's")
        option("--qemu-suite", choices=qemu.SUITES, help="take QEMU from this "
               f"Debian suite (default: {qemu.SUITES[0]})")
    command.add_options(parser)


def make_parser(installed: bool = paths.INSTALLED,
                width: int | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mlx5emu", description=f"This is {SUMMARY}. Each command first "
        "installs and builds whatever it is missing.")
    parser.add_argument("--version", action="version",
                        version=f"%(prog)s {paths.VERSION}")
    choices = parser.add_subparsers(title="commands", required=True,
                                    metavar="COMMAND")
    for command in FOR_USERS + ([] if installed else IN_A_CHECKOUT):
        _fill(choices.add_parser(
            command.name, help=command.summary, description=command.summary,
            formatter_class=partial(argparse.HelpFormatter, width=width),
            allow_abbrev=False), command, installed)
    return parser
