# SPDX-License-Identifier: GPL-2.0-or-later
"""Inside gdb: from the worker that rings a command to the task that wants it.

That task is on another vCPU, or else its frames are shown below the worker's.
"""

from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from types import SimpleNamespace
from typing import Any

import gdb  # type: ignore[import]
from gdb.unwinder import Unwinder  # type: ignore[import]

from . import linux

MOST_FRAMES = 100
WORKER, ISSUER = "cmd_work_handler", "mlx5_cmd_invoke"
# It only passes a command on.
PLUMBING = "core/cmd.c"


class Graft(Unwinder):  # type: ignore[misc]
    """Makes a sleeping task the caller of one frame, until the guest runs."""

    def __init__(self) -> None:
        super().__init__("mlx5emu")
        self._place: tuple[int, int] | None = None
        self._registers: dict[str, int] = {}

    def attach(self, place: tuple[int, int], task: Any) -> None:
        self._place, self._registers = place, linux.registers_of(task)
        gdb.invalidate_cached_frames()

    def remove(self) -> None:
        self._place = None

    def __call__(self, frame: Any) -> Any:
        if not self._place or _place_of(frame) != self._place:
            return None
        pc, sp = frame.read_register("rip"), frame.read_register("rsp")
        caller = frame.create_unwind_info(SimpleNamespace(sp=sp, pc=pc))
        for name, value in self._registers.items():
            caller.add_saved_register(name, gdb.Value(value).cast(sp.type))
        return caller


def _place_of(frame: Any) -> tuple[int, int]:
    return int(frame.read_register("rip")), int(frame.read_register("rsp"))


def frames() -> Iterator[Any]:
    """Those of the selected thread, from the newest."""
    def walk() -> Iterator[Any]:
        frame = gdb.newest_frame()
        with suppress(gdb.error):
            while frame:
                yield frame
                frame = frame.older()

    return islice(walk(), MOST_FRAMES)


def _named(name: str) -> Any:
    return next((frame for frame in frames() if frame.name() == name), None)


def _entry_in(frame: Any) -> int | None:
    """The mlx5_cmd_work_ent that a frame is about."""
    with suppress(gdb.error, ValueError):
        return int(frame.read_var("ent")) if frame else None
    return None


def _select_caller(entry: int) -> bool:
    """In the selected thread, of the command that has this entry."""
    invoke = _named(ISSUER)
    if _entry_in(invoke) != entry:
        return False
    for frame in frames():
        source = frame.find_sal().symtab
        if frame.level() > invoke.level() and not (
                source and source.filename.endswith(PLUMBING)):
            frame.select()
            break
    return True


def select(graft: Graft) -> str | None:
    """Select the frame that has sent the command, and say whose it is."""
    if not (entry := _entry_in(_named(WORKER))):
        return None
    if _select_caller(entry):
        return "this task"

    if last := _named("worker_thread"):
        place = _place_of(last)
        for task in linux.waiting_tasks():
            if entry.to_bytes(8, "little") in linux.stack_of(task):
                graft.attach(place, task)
                if _select_caller(entry):
                    name = task["comm"].string(errors="replace")
                    return (f"{name!a} (pid {int(task['pid'])}), whose frames "
                            "follow the worker's")
        graft.remove()
        gdb.invalidate_cached_frames()

    worker = gdb.selected_thread()
    for thread in gdb.selected_inferior().threads():
        thread.switch()
        if _select_caller(entry):
            return f"the task in thread {thread.num}"
    worker.switch()
    return ("a task that does not wait for it, or is in an interrupt or a "
            "switch; try --cpus 1")
