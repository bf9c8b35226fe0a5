# SPDX-License-Identifier: GPL-2.0-or-later
"""The program: from the command line to an exit status."""

import os
import signal
import sys
from contextlib import ExitStack
from types import FrameType
from typing import NoReturn

from . import status
from .commands import cli
from .runtime import vm
from .steps import Failure, say

# Options that say where things are. Child processes follow them too.
SETTINGS = {"qemu_src": "MLX5EMU_QEMU_SRC", "qemu_suite": "MLX5EMU_QEMU_SUITE",
            "logs": "MLX5EMU_LOGS"}
STATUSES: dict[type[Exception], int] = {
    vm.Crashed: status.CRASH, vm.Paused: status.VIOLATION,
    vm.TimeLimit: status.TIME_LIMIT,
}


def exit_on_signal(number: int, frame: FrameType | None) -> NoReturn:
    sys.exit(128 + number)


def main() -> int:
    # Everything after the first "--" is the guest's, another "--" included.
    words = sys.argv[1:]
    split = words.index("--") if words[:1] == ["run"] and "--" in words else 0
    parser = cli.make_parser()
    args = parser.parse_args(words[:split] or words)
    if usage_error := args.usage_error(args):
        parser.error(usage_error)
    if split:
        args.command += words[split + 1:]
    for option, variable in SETTINGS.items():
        if value := getattr(args, option, None):
            os.environ[variable] = str(value)
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, exit_on_signal)

    try:
        with ExitStack() as args.at_end:
            result = int(args.action(args))
        return result
    except BrokenPipeError:
        return 128 + signal.SIGPIPE
    except (Failure, OSError) as failure:
        say(str(failure))
        return STATUSES.get(type(failure), status.FAILURE)


if __name__ == "__main__":
    sys.exit(main())
