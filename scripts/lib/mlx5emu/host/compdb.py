# SPDX-License-Identifier: GPL-2.0-or-later
"""How QEMU's build compiles and links our files, for those who build on it."""

import json
import re
import shlex
from collections.abc import Sequence

from ..steps import output_of
from . import qemu

# What is kept of the words of gcc's command; the rest is warnings and output.
KEPT_FLAG = re.compile(
    r"-([IDUm]|std=|pthread|fPIE|fwrapv|fno-(strict|common))")
FLAGS_WITH_PATH = ("-iquote", "-isystem")


def ninja_tool(*words: str) -> str:
    return output_of(["ninja", "-t", *words], qemu.object_dir())


def commands() -> dict[str, list[str]]:
    """The words of the command for each object and program."""
    database = ninja_tool("compdb", "-x", "c_COMPILER", "c_LINKER",
                          "c_LINKER_RSP")
    return {entry["output"]: shlex.split(entry["command"])
            for entry in json.loads(database)
            if "mlx5emu" in entry["output"] or entry["output"] == qemu.BINARY}


def portable_flags(command: Sequence[str]) -> list[str]:
    return [word for before, word in zip(["", *command], command)
            if KEPT_FLAG.match(word) or word in FLAGS_WITH_PATH
            or before in FLAGS_WITH_PATH]
