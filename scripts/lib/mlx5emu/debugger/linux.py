# SPDX-License-Identifier: GPL-2.0-or-later
"""Inside gdb: where a running Linux has its code, its modules and its tasks."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import gdb  # type: ignore[import]

from ..guest.elf import PAGE, Elf

# KASLR moves the kernel up by one of these.
SHIFTS = range(0, 1 << 30, 2 << 20)
# Lists in a damaged kernel may never end.
LONGEST_LIST = 1 << 16
# From a context switch to the function that waits
STACK_BYTES = 1024
# As the context switch leaves them in struct inactive_task_frame
SAVED_REGISTERS = {"r15": "r15", "r14": "r14", "r13": "r13", "r12": "r12",
                   "rbx": "bx", "rbp": "bp", "rip": "ret_addr"}


def read(address: int, size: int) -> bytes:
    """Nothing, if it is not mapped."""
    try:
        return bytes(gdb.selected_inferior().read_memory(address, size))
    except gdb.MemoryError:
        return b""


def kernel_shift(vmlinux: Path) -> int:
    """The banner has the time of the build, and so also proves the file."""
    if banner := Elf(vmlinux).variable("linux_banner"):
        address, text = banner
        for shift in SHIFTS:
            if read(address + shift, len(text)) == text:
                return shift
    raise gdb.GdbError(f"{vmlinux.resolve()} is not the kernel that runs")


@cache
def structure(name: str) -> Any:
    """gdb's parser would take seconds, as it looks for a variable first."""
    return gdb.lookup_type(f"struct {name}")


def value(name: str) -> Any:
    """A variable or function, or None."""
    symbol = gdb.lookup_global_symbol(name) or gdb.lookup_static_symbol(name)
    return symbol.value() if symbol else None


def argument(kind: str) -> Any:
    """The first one at a function's start, which points to such a structure."""
    return gdb.newest_frame().read_register("rdi").cast(
        structure(kind).pointer())


def _container_of(pointer: Any, kind: Any, member: str) -> Any:
    return gdb.Value(int(pointer) - kind[member].bitpos // 8).cast(
        kind.pointer())


def _entries(head: Any, kind: Any, member: str) -> Iterator[Any]:
    link = head["next"]
    for _ in range(LONGEST_LIST):
        if link == head.address:
            return
        yield _container_of(link, kind, member)
        link = link["next"]


def modules() -> Iterator[Any]:
    if (head := value("modules")) is not None:
        yield from _entries(head, structure("module"), "list")


def sections(module: Any) -> dict[str, int]:
    """Their addresses, as /sys/module shows them."""
    found: dict[str, int] = {}
    if "sect_attrs" not in structure("module").keys() or not (
            attributes := module["sect_attrs"]):
        return found
    for number in range(LONGEST_LIST):
        if not (attribute := attributes["grp"]["bin_attrs"][number]):
            break
        # Up to Linux 6.13, the address follows the attribute.
        address = int(attribute["private"]) or int(
            (attribute + 1).cast(attribute["private"].type.pointer())[0])
        found[attribute["attr"]["name"].string(errors="replace")] = address
    return found


def waiting_tasks() -> Iterator[Any]:
    """Those that are on no CPU. Only a kernel for several can tell."""
    first = value("init_task")
    for process in _entries(first["tasks"], first.type, "tasks"):
        for task in _entries(process["signal"]["thread_head"], first.type,
                             "thread_node"):
            if "on_cpu" not in first.type.keys() or not task["on_cpu"]:
                yield task


def stack_of(task: Any) -> bytes:
    """What a waiting task has put on it last."""
    top = int(task["thread"]["sp"])
    # A stack ends at the end of a page.
    return read(top, STACK_BYTES) or read(top, -top % PAGE)


def registers_of(task: Any) -> dict[str, int]:
    """Those with which a waiting task will go on."""
    saved = task["thread"]["sp"].cast(
        structure("inactive_task_frame").pointer())
    return {"rsp": int(saved + 1), **{
        name: int(saved[field]) for name, field in SAVED_REGISTERS.items()}}
