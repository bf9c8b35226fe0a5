# SPDX-License-Identifier: GPL-2.0-or-later
"""The subcommands `run` and `demo`."""

import argparse
import sys

from .. import status
from ..runtime import machine, reports, session, start, sweep, vm
from ..steps import say
from . import launch

COMMAND_SECONDS = 1800
SHELL_SECONDS = 8 * 3600


def add_demo_options(parser: argparse.ArgumentParser) -> None:
    launch.add_options(parser, str(COMMAND_SECONDS))
    parser.set_defaults(command=["bash", "/host/demo"], nodes=1,
                        sweep_faults=None, usage_error=launch.usage_error)


def add_options(parser: argparse.ArgumentParser) -> None:
    launch.add_options(parser,
                       f"{COMMAND_SECONDS}, or {SHELL_SECONDS} for a shell")
    option = parser.add_argument
    option("--nodes", type=int, choices=[1, 2], default=1,
           help="2 joins two guests with a cable, and runs the command in both")
    option("--sweep-faults", nargs="*", metavar="NAME",
           help="fail each firmware command of a driver load and unload in "
           "turn, or those named, and tabulate the results")
    option("command", nargs="*", metavar="-- COMMAND",
           help="its arguments, streams and exit status pass through")
    parser.set_defaults(usage_error=_usage_error)


def _usage_error(args: argparse.Namespace) -> str | None:
    if args.nodes > 1 and args.netdev != machine.USER_NETWORK:
        return "--nodes 2 brings its own cable, and takes no --netdev"
    if args.sweep_faults is not None and args.nodes > 1:
        return "--sweep-faults takes one node"
    if args.sweep_faults is not None and "check=off" in args.property:
        return "with check=off there are no reports to judge by"
    return launch.usage_error(args)


def _start_adapters(nodes: start.Nodes) -> None:
    """If an injected fault stops that, the command is to see the outcome."""
    try:
        nodes.start_adapters()
    except vm.JobFailed as failure:
        if not any(nodes.guests[0].inspect("counters")["faults"].values()):
            raise
        say(f"going on after the injected fault, although {failure}")


def _run_in(nodes: start.Nodes, command: list[str]) -> int:
    guests = nodes.guests
    try:
        _start_adapters(nodes)
        if command:
            return session.run_command(guests, command)
        return session.run_shell(guests)
    except vm.Paused as paused:
        say(str(paused))
        return status.VIOLATION


def run(args: argparse.Namespace) -> int:
    configs = launch.configure(
        args, "run", COMMAND_SECONDS if args.command else SHELL_SECONDS,
        args.nodes)
    if sys.stderr.isatty():
        say(f"starting under {configs[0].accel.upper()}")
    if args.sweep_faults is not None:
        coped = sweep.sweep(configs[0], args.command, args.sweep_faults)
        return status.VIOLATION if args.strict and not coped else 0

    with start.nodes(configs) as nodes:
        try:
            own_status = _run_in(nodes, args.command)
        finally:
            violated = bool(reports.show(nodes.guests))
        return launch.judge(nodes.guests, args.strict, own_status, violated)
