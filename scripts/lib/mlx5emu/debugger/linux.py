# SPDX-License-Identifier: GPL-2.0-or-later
"""Inside gdb: where a running Linux has its code, its modules and its tasks."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gdb  # type: ignore[import]

from ..guest.elf import Elf

# KASLR moves the kernel up by one of these.
SHIFTS = range(0, 1 << 30, 2 << 20)
# Lists in a damaged kernel may never end.
LONGEST_LIST = 1 << 16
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


def container_of(pointer: Any, kind: Any, member: str) -> Any:
    return gdb.Value(int(pointer) - kind[member].bitpos // 8).cast(
        kind.pointer())


def _entries(head: Any, kind: Any, member: str) -> Iterator[Any]:
    link = head["next"]
    for _ in range(LONGEST_LIST):
        if link == head.address:
            return
        yield container_of(link, kind, member)
        link = link["next"]


def modules() -> Iterator[Any]:
    if head := gdb.lookup_global_symbol("modules") or gdb.lookup_static_symbol(
            "modules"):
        yield from _entries(head.value(), gdb.lookup_type("struct module"),
                            "list")


def sections(module: Any) -> dict[str, int]:
    """Their addresses, as /sys/module shows them."""
    found = {}
    group = module["sect_attrs"]["grp"] if module["sect_attrs"] else None
    for number in range(LONGEST_LIST if group is not None else 0):
        if not (attribute := group["bin_attrs"][number]):
            break
        # Up to Linux 6.13, the address follows the attribute.
        address = int(attribute["private"]) or int(
            (attribute + 1).cast(attribute["private"].type.pointer())[0])
        name = attribute["attr"]["name"].string(errors="replace")
        if re.fullmatch(r"[\w.]+", name):
            found[name] = address
    return found


def tasks() -> Iterator[Any]:
    first = gdb.lookup_global_symbol("init_task").value()
    for process in _entries(first["tasks"], first.type, "tasks"):
        yield from _entries(process["signal"]["thread_head"], first.type,
                            "thread_node")


def stack_of(task: Any) -> bytes:
    """What a task that is not running has on it."""
    size = (int(gdb.parse_and_eval("(long)&__end_init_stack"))
            - int(gdb.parse_and_eval("(long)&init_stack")))
    used = int(task["stack"]) + size - int(task["thread"]["sp"])
    return read(int(task["thread"]["sp"]), used) if 0 < used <= size else b""


def registers_of(task: Any) -> dict[str, int]:
    """Those with which a task that is not running will go on."""
    saved = task["thread"]["sp"].cast(
        gdb.lookup_type("struct inactive_task_frame").pointer())
    return {"rsp": int(saved + 1), **{
        name: int(saved[field]) for name, field in SAVED_REGISTERS.items()}}
