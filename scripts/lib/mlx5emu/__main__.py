# SPDX-License-Identifier: GPL-2.0-or-later
"""The command line."""

import argparse
import math
import os
import signal
import sys
from collections.abc import Callable
from types import FrameType
from typing import NoReturn

from . import accel, host, image, qemu, session, suites, vm
from .steps import Failure, say

# As timeout(1) has them, so that they differ from a command's usual ones.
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


def run(args: argparse.Namespace) -> int:
    host.require(host.BUILD + host.GUEST)
    binary, files = qemu.build(), image.prepare()
    config = vm.Config(
        binary, files, "run",
        args.timeout or (COMMAND_SECONDS if args.command else SHELL_SECONDS),
        accel=args.accel or accel.detect(binary, files), cpus=args.cpus,
        memory=args.memory, netdev=args.netdev, properties=args.property,
        traces=args.trace, qemu_args=args.qemu_arg)
    with vm.Guest(config) as guest:
        if sys.stderr.isatty():
            say(f"booting the guest under {config.accel.upper()}")
        guest.boot()
        guest.adapter_up()
        try:
            if args.command:
                return session.run_command(guest, args.command)
            return session.run_shell(guest)
        finally:
            if guest.qemu_log.stat().st_size:
                say(f"QEMU has logged something in {guest.qemu_log}")


def demo(args: argparse.Namespace) -> int:
    args.command = ["bash", "/host/demo", f"{vm.SUBNET}.1"]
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
    option("--netdev", default=vm.USER_NETWORK, metavar="BACKEND",
           help="what the port is plugged into, as for QEMU's -netdev but "
           "without an id (default: an isolated user network)")
    option("--property", action="append", default=[], metavar="NAME=VALUE",
           help="set a property of the device")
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
    sub.add_argument("command", nargs="*", metavar="-- COMMAND")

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
    args = make_parser().parse_args(words[:split] or words)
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
