# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line."""

import argparse
import math
import os
import signal
import sys
from collections.abc import Callable
from dataclasses import replace
from types import FrameType
from typing import NoReturn

from . import (accel, bench, debian, fabric, fuzz_command, host, image, qemu,
               reports, session, suites, sweep, vm)
from .steps import Failure, say

# As timeout(1) has them, so that they differ from a command's usual ones.
EXIT_VIOLATION = 123
EXIT_TIME_LIMIT = 124
EXIT_FAILURE = 125

COMMAND_SECONDS = 1800
SHELL_SECONDS = 8 * 3600


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if 0 < (value := kind(text)) < math.inf:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return parse


def build(args: argparse.Namespace) -> int:
    host.require(host.BUILD)
    say(f"built {qemu.build()}")
    return 0


def test(args: argparse.Namespace) -> int:
    host.require(host.BUILD + host.GUEST + host.TEST)
    return suites.run(args.only or list(suites.SUITES), args.full)


def configure(args: argparse.Namespace) -> list[vm.Config]:
    host.require(host.BUILD + host.GUEST)
    binary, files = qemu.build(), image.prepare(args.kernel_suite)
    properties = [f"{name}={value}" for name in ("link", "model")
                  if (value := getattr(args, name))] + args.property
    first = vm.Config(
        binary, files, "run",
        args.timeout or (COMMAND_SECONDS if args.command else SHELL_SECONDS),
        accel=args.accel or accel.detect(binary, files), cpus=args.cpus,
        memory=args.memory, netdev=args.netdev, properties=properties,
        iommu=args.iommu, traces=args.trace, qemu_args=args.qemu_arg)
    configs = [first, replace(first, name="run-2", node=2)][:args.nodes]
    if args.pcap:
        capture = f"pcap={vm.option_text(os.path.abspath(args.pcap))}"
        configs[0] = replace(first, properties=[*first.properties, capture])
    return configs


def attend(guests: list[vm.Guest], command: list[str]) -> int:
    fabric.start_adapters(guests)
    if command:
        return session.run_command(guests, command)
    return session.run_shell(guests)


def run(args: argparse.Namespace) -> int:
    configs = configure(args)
    if sys.stderr.isatty():
        say(f"booting under {configs[0].accel.upper()}")
    if args.sweep_faults is not None:
        coped = sweep.sweep(configs[0], args.command, args.sweep_faults)
        return EXIT_VIOLATION if args.strict and not coped else 0

    with fabric.booted(configs) as guests:
        try:
            status = attend(guests, args.command)
        except vm.Paused as paused:
            say(str(paused))
            status = EXIT_VIOLATION
        finally:
            violated = reports.show(guests)
    if args.trace:
        say(f"the trace is in {guests[0].qemu_log}")
    return status or (EXIT_VIOLATION if violated and args.strict else 0)


def demo(args: argparse.Namespace) -> int:
    args.command, args.nodes = ["bash", "/host/demo"], 1
    args.sweep_faults = None
    return run(args)


def add_guest_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument
    option("--timeout", type=positive(float), metavar="SECONDS",
           help=f"end the guest after this long (default: {COMMAND_SECONDS}, "
           f"or {SHELL_SECONDS} for a shell)")
    option("--accel", choices=["kvm", "tcg"],
           help="default: KVM if a trial boot works")
    option("--cpus", type=positive(int), default=2, metavar="N",
           help="default: %(default)s")
    option("--memory", type=positive(int), default=2048, metavar="MIB",
           help="default: %(default)s")
    option("--link", choices=["eth", "ib"], help="ib starts OpenSM in the "
           "first guest, and waits for the port (default: eth)")
    option("--model", choices=["connectx5", "connectx4", "connectib"],
           help="default: connectx5")
    option("--iommu", action="store_true",
           help="put the adapter behind an IOMMU in strict mode")
    option("--netdev", default=vm.USER_NETWORK, metavar="BACKEND",
           help="what the port is plugged into, as for QEMU's -netdev but "
           "without an id (default: an isolated user network)")
    option("--pcap", metavar="FILE",
           help="capture what the (first) adapter sends and receives")
    option("--kernel-suite", choices=image.KERNEL_SUITES, default=debian.SUITE,
           help="boot the kernel of this Debian suite (default: %(default)s)")
    option("--property", action="append", default=[], metavar="NAME=VALUE",
           help="set a property of the device")
    option("--strict", action="store_true",
           help=f"end with status {EXIT_VIOLATION} if the driver broke a rule")
    option("--trace", action="append", default=[], metavar="PATTERN",
           help="log these trace events, such as 'mlx5emu_command*'")
    option("--qemu-arg", action="append", default=[], metavar="WORD",
           help="add a word to QEMU's command line, as in --qemu-arg=-s")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mlx5emu", description="An emulated ConnectX adapter for QEMU. "
        "Each command first installs and builds whatever it is missing.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    def command(action: Callable[[argparse.Namespace], int],
                summary: str) -> argparse.ArgumentParser:
        sub = commands.add_parser(action.__name__, help=summary,
                                  description=summary, allow_abbrev=False)
        sub.set_defaults(action=action)
        sub.add_argument("--qemu-src", metavar="DIR", help="add the device "
                         "to this QEMU 10.0 tree instead of Debian's")
        return sub

    add_guest_options(command(demo, "show the adapter and move RDMA data"))
    command(build, "build QEMU with the device")

    sub = command(run, "run a command, or a shell, in a guest")
    add_guest_options(sub)
    sub.add_argument("--nodes", type=int, choices=[1, 2], default=1,
                     help="2 joins two guests with a cable, and runs the "
                     "command in both")
    sub.add_argument("--sweep-faults", nargs="*", metavar="NAME",
                     help="fail each firmware command of a driver load and "
                     "unload in turn, or those named, and tabulate the results")
    sub.add_argument("command", nargs="*", metavar="-- COMMAND")

    bench.add_options(command(bench.bench, "measure the device beside its "
                              "peers"))
    fuzz_command.add_options(command(fuzz_command.fuzz, "fuzz the device"))

    sub = command(test, "run the linters and the tests")
    sub.add_argument("--full", action="store_true", help="add the long suites")
    sub.add_argument("--only", action="append", choices=list(suites.SUITES),
                     help="run only this suite")
    return parser


def exit_on_signal(number: int, frame: FrameType | None) -> NoReturn:
    sys.exit(128 + number)


def main() -> int:
    # Everything after the first "--" is the guest's, another "--" included.
    words = sys.argv[1:]
    split = words.index("--") if words[:1] == ["run"] and "--" in words else 0
    parser = make_parser()
    args = parser.parse_args(words[:split] or words)
    if args.action is run and args.nodes > 1 and args.netdev != vm.USER_NETWORK:
        parser.error("--nodes 2 brings its own cable, and takes no --netdev")
    if args.action is run and args.nodes > 1 and args.sweep_faults is not None:
        parser.error("--sweep-faults takes one node")
    if "check=off" in getattr(args, "property", ()) and (
            args.strict or getattr(args, "sweep_faults", None) is not None):
        parser.error("with check=off there are no reports to judge by")
    if split:
        args.command += words[split + 1:]
    if args.qemu_src:
        os.environ["MLX5EMU_QEMU_SRC"] = os.path.abspath(args.qemu_src)
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, exit_on_signal)

    try:
        return int(args.action(args))
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (Failure, OSError) as failure:
        say(str(failure))
        timed_out = isinstance(failure, vm.TimeLimit)
        return EXIT_TIME_LIMIT if timed_out else EXIT_FAILURE


if __name__ == "__main__":
    sys.exit(main())
