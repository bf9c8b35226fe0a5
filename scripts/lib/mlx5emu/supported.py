# SPDX-License-Identifier: GPL-2.0-or-later
"""Write docs/reference/supported.md from what the device says of itself."""

import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import Any

from . import paths
from .host import pylibs, qemu
from .steps import Failure, say

PAGE = paths.PROJECT / "docs/reference/supported.md"
QEMU_SECONDS = 120

# A column's heading, and the properties that make its adapter
ADAPTERS = {
    "CX-5 eth": "model=connectx5,link=eth",
    "CX-5 ib": "model=connectx5,link=ib",
    "CX-7 eth": "model=connectx7,link=eth",
    "CX-7 ib": "model=connectx7,link=ib",
    "CX-4 eth": "model=connectx4,link=eth",
    "CX-4 ib": "model=connectx4,link=ib",
    "C-IB": "model=connectib",
    "CX-5 eth PF": "model=connectx5,link=eth,vfs=1,sfs=1",
    "CX-7 eth PF": "model=connectx7,link=eth,vfs=1,sfs=1",
    "CX-4 eth PF": "model=connectx4,link=eth,vfs=1",
}

INTRODUCTION = """\
# Supported commands and capabilities

The columns are the ConnectX-5, -7 and -4 with each `link`, and the
Connect-IB. A "PF" has [VFs](virtualization.md), a second port, and SFs if its
model can. Names with the same values share a row. This page is generated from
the device's `commands` and `capabilities` properties, which `qom-get` reads for
any other configuration.
"""

COMMANDS = """\
## Commands

Each command has its opcode beside it. A dash means that the adapter refuses the
command, or cannot have the objects that it works on. "Users" marks those that a
[user context](direct.md#devx) may send. A command that is not listed gets "bad
opcode".
"""

CAPABILITIES = """\
## Capabilities

Each value is the maximum that `QUERY_HCA_CAP` gives, and the default of the
[`cap-` property](device.md#capabilities) of that name. A dash means that the
adapter does not advertise the page, and a star that the driver can choose the
value with `SET_HCA_CAP`. A capability that is not listed is 0, except for
those that follow from others: addresses, `vhca_id`, and what other
types of flow table have in common with receive tables.
"""

# One command or capability, as each of the adapters describes it
Row = Sequence[Mapping[str, Any]]


def _ask(binary: Path, *properties: str) -> list[list[Row]]:
    """The rows of each property, from one QEMU that has all the adapters."""
    pylibs.load(pylibs.QMP)
    from .runtime.qmp import Monitor

    devices = {f"adapter{index}": options
               for index, options in enumerate(ADAPTERS.values())}
    command = ["timeout", str(QEMU_SECONDS), str(binary), "-nodefaults", "-S",
               "-machine", "q35", "-display", "none", "-qmp", "stdio"]
    for name, options in devices.items():
        if "vfs" in options:
            command += [
                "-device", f"pcie-root-port,id={name}-bay,slot={len(command)}",
                "-device", f"mlx5emu,bus={name}-bay,addr=0.1"]
            options += f",bus={name}-bay,addr=0.0,multifunction=on"
        command += ["-device", f"mlx5emu,id={name},{options}"]

    ours, theirs = socket.socketpair()
    with theirs:
        process = subprocess.Popen(command, text=True, stderr=subprocess.PIPE,
                                   stdin=theirs.fileno(),
                                   stdout=theirs.fileno())
    with process, ours, closing(Monitor(ours, lambda: QEMU_SECONDS)) as monitor:
        try:
            return [list(zip(*(monitor.execute("qom-get", path=device,
                                               property=name)
                               for device in devices), strict=True))
                    for name in properties]
        except ConnectionError:
            raise Failure("QEMU ended before it had answered\n"
                          + process.communicate()[1]) from None
        finally:
            process.terminate()


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Rows that differ only in their first cell become one."""
    def line(cells: Sequence[str]) -> str:
        return f"| {' | '.join(cells)} |\n"

    names: dict[tuple[str, ...], list[str]] = {}
    for name, *values in rows:
        names.setdefault(tuple(values), []).append(name)
    return "".join([line(headings), "|---" * len(headings) + "|\n",
                    *(line([", ".join(alike), *values])
                      for values, alike in names.items())])


def _command_cells(row: Row) -> list[str]:
    return [f"`{row[0]['name']}` ({row[0]['opcode']:#x})",
            "yes" if row[0]["for-users"] else "",
            *("yes" if command["available"] else "-" for command in row)]


def _capability_cells(row: Row) -> list[str]:
    return [f"`{row[0]['name']}`" + (" \\*" if row[0]["writable"] else ""),
            *(str(capability.get("maximum", "-")) for capability in row)]


def _sections(commands: list[Row], capabilities: list[Row]) -> Iterator[str]:
    yield INTRODUCTION
    yield COMMANDS
    yield _table(["Commands", "Users", *ADAPTERS],
                 map(_command_cells, commands))
    yield CAPABILITIES
    for page, rows in groupby(capabilities, lambda row: str(row[0]["page"])):
        yield f"### The `{page}` page\n"
        yield _table(["Capabilities", *ADAPTERS], map(_capability_cells, rows))


def page_text(binary: Path) -> str:
    """The page, as the device in this QEMU would have it."""
    return "\n".join(_sections(*_ask(binary, "commands", "capabilities")))


if __name__ == "__main__":
    try:
        PAGE.write_text(page_text(qemu.build()))
    except Failure as failure:
        say(str(failure))
        sys.exit(1)
