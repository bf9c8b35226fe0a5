# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest command, or shell, on our own standard streams."""

import os
import select
import shlex
import shutil
import socket
import sys
import termios
import threading
import tty
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from .vm import Guest

CHUNK = 1 << 16


@contextmanager
def _raw_terminal() -> Iterator[None]:
    saved = termios.tcgetattr(0)
    tty.setraw(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, saved)


def _feed(port: socket.socket) -> None:
    """Copy our input to the guest. Closing the port is its end of file."""
    with suppress(OSError):
        while data := os.read(0, CHUNK):
            port.sendall(data)
    with suppress(OSError):
        port.shutdown(socket.SHUT_WR)


def _relay(outputs: dict[socket.socket, int], timeout: float,
           also: Sequence[socket.socket] = ()) -> bool:
    """Pass on what the guest has written. Return whether there was any."""
    relayed = False
    for port in select.select([*outputs, *also], [], [], timeout)[0]:
        if port in outputs and (data := port.recv(CHUNK)):
            relayed = True
            while data:
                data = data[os.write(outputs[port], data):]
    return relayed


def run_command(guest: Guest, command: Sequence[str]) -> int:
    """Return the command's exit status."""
    job = guest.start(shlex.join(["bash", "/host/attach", *command]))
    outputs = {guest.ports["stdout"]: 1, guest.ports["stderr"]: 2}
    threading.Thread(target=_feed, args=[guest.ports["stdin"]],
                     daemon=True).start()
    while (status := guest.poll_job(job)) is None:
        _relay(outputs, min(guest.time_left(), 60), [guest.ports["control"]])
    # QEMU may still hold output that we were too slow for.
    while _relay(outputs, 0.2):
        guest.time_left()
    return status


def run_shell(guest: Guest) -> int:
    if not sys.stdin.isatty():
        return run_command(guest, ["bash"])
    size = shutil.get_terminal_size()
    with _raw_terminal():
        return run_command(guest, [
            "env", "SHELL=/bin/bash", f"TERM={os.environ.get('TERM', 'vt100')}",
            "script", "--quiet", "--return", "--command",
            f"stty rows {size.lines} cols {size.columns}; exec bash",
            "/dev/null"])
