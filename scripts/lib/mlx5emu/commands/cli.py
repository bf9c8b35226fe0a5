# SPDX-License-Identifier: GPL-2.0-or-later
"""The subcommands, and their parser."""

import argparse
from collections.abc import Callable
from functools import partial

from .. import SUMMARY, paths
from ..host import deps, qemu
from ..steps import say
from ..testing import runner
from . import bench, conform, doctor, fuzz, install, launch, manual, run, suite


def _build(args: argparse.Namespace) -> int:
    deps.require(deps.for_qemu())
    say(f"built {qemu.build(target=args.arch)}")
    return 0


def _test(args: argparse.Namespace) -> int:
    deps.require(deps.for_qemu() + deps.GUEST + deps.TEST)
    return runner.run(args.only or runner.usual(args.full), args.full,
                      args.resume)


def _manual() -> dict[str, str]:
    deps.require(deps.BUILD)
    # It is for man to break the lines, and not for our terminal.
    return manual.files(make_parser(installed=True, width=10000))


def _install(args: argparse.Namespace) -> int:
    install.install(args.prefix, _manual())
    return 0


def _deb(args: argparse.Namespace) -> int:
    say(f"built {install.make_deb(_manual())}")
    return 0


def _add_common_options(parser: argparse.ArgumentParser,
                        installed: bool) -> None:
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


def make_parser(installed: bool = paths.INSTALLED,
                width: int | None = None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mlx5emu", description=f"This is {SUMMARY}. Each command first "
        "installs and builds whatever it is missing.")
    parser.add_argument("--version", action="version",
                        version=f"%(prog)s {paths.VERSION}")
    commands = parser.add_subparsers(title="commands", required=True,
                                     metavar="COMMAND")

    def add(name: str, action: Callable[[argparse.Namespace], int],
            summary: str) -> argparse.ArgumentParser:
        command = commands.add_parser(
            name, help=summary, description=summary, allow_abbrev=False,
            formatter_class=partial(argparse.HelpFormatter, width=width))
        command.set_defaults(action=action, usage_error=lambda _: None)
        _add_common_options(command, installed)
        return command

    run.add_demo_options(
        add("demo", run.run, "show the adapter and move RDMA data"))
    run.add_options(
        add("run", run.run, "run a command, or a shell, in a guest"))
    suite.add_options(
        add("suite", suite.suite, "run a test suite in guests"))
    conform.add_options(
        add("conform", conform.conform, "compare the adapter with real cards"))
    bench.add_options(
        add("bench", bench.bench, "measure the device beside its peers"))
    add("doctor", doctor.doctor, "say what this host lacks")
    if installed:
        return parser

    # These need the device's source.
    option = add("build", _build, "build QEMU with the device").add_argument
    option("--arch", choices=qemu.TARGETS, default=qemu.NATIVE,
           help="the machines to emulate (default: %(default)s)")
    option = add("test", _test, "run the linters and the tests").add_argument
    option("--full", action="store_true", help="add the long suites")
    option("--resume", action="store_true",
           help="do not repeat what has passed, unless the source has changed")
    option("--only", action="append", choices=list(runner.SUITES),
           help="run only this suite")
    fuzz.add_options(add("fuzz", fuzz.fuzz, "fuzz the device"))
    option = add("install", _install, "copy the command, QEMU and the qtest "
                 "library to a prefix").add_argument
    option("prefix", type=launch.path, metavar="DIR",
           help="such as /usr/local; the files can be moved later")
    add("deb", _deb, "make a Debian package of the same")
    return parser
