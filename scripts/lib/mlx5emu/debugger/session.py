# SPDX-License-Identifier: GPL-2.0-or-later
"""The launcher's side of a gdb: its files, its socket and its process."""

import json
import os
import signal
import subprocess
import tempfile
import termios
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .. import paths
from ..guest import binaries, library_symbols, symbols
from ..host import deps
from ..runtime import child, reports
from ..runtime.machine import Config
from ..runtime.vm import Guest, Paused
from ..steps import Failure, environment, say

INIT = """python
import sys
sys.path.insert(0, {library!a})
from mlx5emu.debugger import extension
extension.start({folder!a})
end
"""


def _find_files(config: Config,
                folder: Path) -> tuple[dict[str, Path], list[Path]]:
    """The best file for each piece of code, and the folders with sources."""
    image, own = config.image, binaries.by_name(config.own_code)
    found = symbols.find(image)
    if not found.vmlinux or not symbols.has_lines(found.vmlinux):
        raise Failure("--gdb needs the kernel's vmlinux with debug "
                      "information: build it with CONFIG_DEBUG_INFO_DWARF5, or "
                      "add its -dbg package as another --kernel")
    files = {**binaries.collect(image, (), folder), **found.modules,
             binaries.KERNEL: found.vmlinux, **own}
    sources = [symbols.sources(image), *(file.parent for file in own.values())]
    if binaries.LIBRARY not in own:
        try:
            files[binaries.LIBRARY], tree = library_symbols.find(image)
            sources.append(tree)
        except library_symbols.Unavailable as failure:
            say(f"libmlx5 gets no source lines: {failure}")
    return files, list(filter(None, sources))


class Debugger:
    """gdb runs `script`, or on our terminal, or else the user starts it."""

    def __init__(self, folder: Path, script: Path | None,
                 has_terminal: bool) -> None:
        self._folder, self._running = folder, ExitStack()
        self._script, self._has_terminal = script, has_terminal
        self._process: subprocess.Popen[bytes] | None = None
        self._attached = False

    def prepare(self, config: Config) -> None:
        """gdb's commands get only links of ours, which need no quoting."""
        copies, links, sources = (self._folder / name
                                  for name in ("copies", "files", "sources"))
        for folder in copies, links, sources:
            folder.mkdir()
        files, trees = _find_files(config, copies)
        for name, file in files.items():
            (links / name).symlink_to(file)
        for number, tree in enumerate(trees):
            (sources / str(number)).symlink_to(tree)
        (self._folder / "gdbinit").write_text(INIT.format(
            library=str(paths.PACKAGE.parent), folder=str(self._folder)))

    def attach(self, guest: Guest) -> None:
        """The guest then stands still until gdb lets it go on."""
        if self._attached:
            return
        self._attached = True
        guest.pause()
        (self._folder / "settings").write_text(json.dumps({
            "adapters": [adapter.path for adapter in reports.adapters(guest)],
            "ends_run": bool(self._script or self._has_terminal)}))
        guest.qmp("chardev-add", id="debugger", backend={
            "type": "socket", "data": {"server": True, "wait": False, "addr": {
                "type": "unix",
                "data": {"path": str(self._folder / "socket")}}}})
        answer = guest.qmp("human-monitor-command",
                           **{"command-line": "gdbserver chardev:debugger"})
        if not answer.startswith("Waiting"):
            raise Failure(f"QEMU takes no debugger: {answer.strip()}")
        self._start(["gdb", "-q", "-x", str(self._folder / "gdbinit")])

    def _start(self, command: list[str]) -> None:
        if self._script:
            command += ["-batch", "-nx", "-x", str(self._script)]
        elif not self._has_terminal:
            say(f"the guest waits; in another terminal, run\n  "
                f"{' '.join(command)}")
            return
        self._running.callback(setattr, self, "_process", None)
        if not self._script and os.isatty(0):
            terminal = self._running.enter_context(open(os.dup(0)))
            self._running.callback(termios.tcsetattr, terminal,
                                   termios.TCSADRAIN, termios.tcgetattr(0))
        self._process = self._running.enter_context(subprocess.Popen(
            [*child.DIE_WITH_US, *command], env=environment(),
            stdin=subprocess.DEVNULL if self._script else None))
        # It would meet any milder end with errors, while the guest runs.
        self._running.callback(self._process.kill)
        if not self._script:
            self._give_up_terminal()

    def _give_up_terminal(self) -> None:
        """The input and Ctrl-C are gdb's, and the command reads nothing."""
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        self._running.callback(signal.signal, signal.SIGINT,
                               signal.signal(signal.SIGINT, signal.SIG_IGN))

    def end(self) -> None:
        """Before QEMU's end, of which gdb would complain."""
        self._running.close()

    def watch(self, guest: Guest, is_paused: bool) -> None:
        """The guest's, in each wait. Our own gdb takes the run with it."""
        if is_paused:
            # A driver that is built in can get a report during the boot.
            self.attach(guest)
        if not self._process or self._process.poll() is None:
            return
        guest.check_console()
        if self._process.returncode:
            raise Failure(f"gdb has failed, with status "
                          f"{self._process.returncode}")
        if guest.config.stops_at_reports and any(
                guest.inspect("violations", adapter.path)
                for adapter in reports.adapters(guest)):
            raise Paused("gdb has ended after a violation")
        raise Failure("gdb has ended before the command")


@contextmanager
def prepared(config: Config, script: Path | None,
             has_terminal: bool) -> Iterator[Debugger]:
    if script and not script.is_file():
        raise Failure(f"{script} is not a file")
    deps.require(deps.DEBUGGER)
    # Not the guest's folder, to which it can write. Nor $TMPDIR, which may be
    # too long for a socket's name.
    with tempfile.TemporaryDirectory(prefix="mlx5emu-gdb-", dir="/tmp") as name:
        debugger = Debugger(Path(name), script, has_terminal)
        debugger.prepare(config)
        try:
            yield debugger
        finally:
            debugger.end()
