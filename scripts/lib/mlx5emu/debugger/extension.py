# SPDX-License-Identifier: GPL-2.0-or-later
"""Inside gdb: attaching, keeping the symbols current, and showing reports."""

import itertools
import json
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import gdb  # type: ignore[import]

from ..guest.binaries import KERNEL, LIBRARY
from ..guest.elf import Elf, Site
from . import issuer, linux

SETTINGS = ["confirm off", "pagination off", "breakpoint pending on",
            "debuginfod enabled off", "architecture i386:x86-64"]


def quietly(command: str) -> str:
    return str(gdb.execute(command, to_string=True))


def say(message: str) -> None:
    gdb.write(f"mlx5emu: {message}\n")


class Hook(gdb.Breakpoint):  # type: ignore[misc]
    """A breakpoint that the user does not see. `action` says if it stops."""

    def __init__(self, function: Any, action: Callable[[], bool]) -> None:
        # By address, as gdb would look a name up again for each new file.
        super().__init__(f"*{int(function.address):#x}", internal=True)
        self._action = action

    def stop(self) -> bool:
        return self._action()


class Symbols:
    """The files in `folder` that gdb has read, each where the guest has it."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        # By name, an address within each
        self._loaded: dict[str, int] = {}
        # For sections that are not in memory. No CPU has these addresses.
        self._nowhere = itertools.count(1 << 62, 1 << 32)

    def remove(self, name: str) -> None:
        if address := self._loaded.pop(name, None):
            quietly(f"remove-symbol-file -a {address:#x}")

    def add_kernel(self) -> None:
        file = self._folder / KERNEL
        quietly(f"symbol-file -o {linux.kernel_shift(file):#x} {file}")

    def add_module(self, module: Any) -> None:
        name = module["name"].string(errors="replace")
        # Linux frees the .init sections, and puts other code there.
        kept = {section: address for section, address
                in linux.sections(module).items()
                if not section.startswith(".init")}
        if not (name.isidentifier() and (self._folder / name).exists()
                and ".text" in kept):
            return
        self.remove(name)

        # If any section of a module has an address, gdb lays the lines and
        # frames of all sections over those of .text.
        elf, copy = Elf(self._folder / name), self._folder / f"{name}.ko"
        elf.copy_without_addresses(copy)
        quietly(f"add-symbol-file {copy}" + "".join(
            f" -s {section} {kept.get(section) or next(self._nowhere):#x}"
            for section in elf.allocated_sections()
            if re.fullmatch(r"[\w.-]+", section)))
        self._loaded[name] = kept[".text"]

    def add_library(self, site: Site) -> None:
        """If that is libmlx5's. Each process has it somewhere else."""
        file = self._folder / LIBRARY
        with suppress(OSError, ValueError):
            if len(found := Elf(file).find(site)) == 1:
                self.remove(LIBRARY)
                quietly(f"add-symbol-file {file} -o {site.pc - found[0]:#x}")
                self._loaded[LIBRARY] = site.pc


def _source_of(pc: int) -> list[str]:
    """The function at `pc`, after all that are inlined there.

    gdb tells that only of a frame. So the vCPU is put there for a moment.
    """
    lines, present = [], gdb.newest_frame().pc()
    gdb.newest_frame().select()
    quietly(f"set $pc = {pc:#x}")
    try:
        for frame in issuer.frames():
            line = frame.find_sal()
            lines.append((frame.name() or f"{pc:#x}") + (
                f" at {line.symtab.filename}:{line.line}" if line.symtab
                else ""))
            if frame.type() != gdb.INLINE_FRAME:
                break
    finally:
        quietly(f"set $pc = {present:#x}")
    return lines


class Session:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._settings = json.loads((folder / "settings").read_text())
        self._symbols = Symbols(folder / "files")
        self._graft = issuer.Graft()
        self._shown: set[tuple[str, str]] = set()

    def attach(self) -> None:
        for setting in SETTINGS:
            quietly(f"set {setting}")
        for tree in sorted((self._folder / "sources").iterdir(), reverse=True):
            quietly(f"directory {tree}")
        # A user's module has the same names as Debian's, for other sources.
        quietly("directory $cdir")
        say("reading the kernel's symbols")
        gdb.flush()
        quietly(f"target remote {self._folder / 'socket'}")
        self._symbols.add_kernel()
        for module in linux.modules():
            self._symbols.add_module(module)

        for name, action in {"do_init_module": self._module_comes,
                             "free_module": self._module_goes,
                             # QEMU would end, and take the evidence with it.
                             "panic": lambda: True}.items():
            if (function := linux.value(name)) is not None:
                Hook(function, action)

        gdb.unwinder.register_unwinder(None, self._graft)
        gdb.events.cont.connect(lambda _: self._going_on())
        gdb.events.stop.connect(lambda _: self._show_reports())
        if self._settings["ends_run"]:
            gdb.events.gdb_exiting.connect(lambda _: self._leave_stopped())
        say("the guest stands still; \"continue\" lets it go on")
        self._show_reports()

    def _going_on(self) -> None:
        self._graft.remove()
        # If the command ends now, so do we.
        gdb.flush()

    @staticmethod
    def _leave_stopped() -> None:
        with suppress(gdb.error):
            quietly("disconnect")

    def _module_comes(self) -> bool:
        self._symbols.add_module(linux.argument("module"))
        # QEMU tells of only one stop, if two vCPUs have one.
        return bool(self._new_reports()) and self._stops_at_reports()

    def _module_goes(self) -> bool:
        self._symbols.remove(linux.argument("module")["name"].string())
        return bool(self._new_reports()) and self._stops_at_reports()

    def _ask(self, adapter: str, name: str) -> Any:
        """None, for an adapter that has gone."""
        with suppress(ValueError):
            return json.loads(quietly(f"monitor qom-get {adapter} {name}"))
        return None

    def _stops_at_reports(self) -> bool:
        return any(self._ask(adapter, "check") == "stop"
                   for adapter in self._settings["adapters"])

    def _new_reports(self) -> dict[tuple[str, str], Any]:
        return {key: report for adapter in self._settings["adapters"]
                for report in self._ask(adapter, "violations") or ()
                if (key := (adapter, report["message"])) not in self._shown}

    def _show_reports(self) -> None:
        reports = self._new_reports()
        self._shown.update(reports)
        # Under check=warn they are old news, and the launcher lists them.
        if not reports or not self._stops_at_reports():
            return
        for report in reports.values():
            say(f"report: {report['message']} [{report['rule']}]")
            self._show_access(report.get("access"))
        if in_access := [report["access"]["cpu"] for report in reports.values()
                         if "cpu" in report.get("access", ())]:
            self._show_caller(in_access[0])

    def _show_access(self, access: Any) -> None:
        if not access:
            say("no access is behind it, and the vCPUs are just anywhere")
            return
        site = Site.of(access)
        if not site.in_kernel:
            self._symbols.add_library(site)
        gdb.set_convenience_variable("access", gdb.Value(site.pc).cast(
            gdb.newest_frame().read_register("pc").type))
        say(("the guest has stopped after this access:" if "cpu" in access
             else "the guest has gone on since this store announced the work:")
            + "".join(f"\n  {line}" for line in _source_of(site.pc)))

    def _show_caller(self, cpu: int) -> None:
        next(thread for thread in gdb.selected_inferior().threads()
             if thread.num == cpu + 1).switch()
        if who := issuer.select(self._graft):
            say(f"the command is from {who}")
        gdb.execute("frame")


def start(folder: str) -> None:
    try:
        Session(Path(folder)).attach()
    except (gdb.error, gdb.GdbError, OSError, ValueError,
            KeyboardInterrupt) as error:
        say(f"gdb cannot attach: {error}")
        gdb.execute("quit 1")
