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
import time
import tty
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from ..steps import Failure
from .vm import Guest

CHUNK = 1 << 16

# How long a guest that is still running may talk after the other has failed.
DRAIN_SECONDS = 2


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


def _start(guest: Guest, peer: Guest, command: Sequence[str]) -> str:
    return guest.start(shlex.join([
        "env", f"MLX5EMU_NODE={guest.config.node}",
        f"MLX5EMU_ADDRESS={guest.config.address}",
        f"MLX5EMU_PEER={peer.config.address}", "bash", "/host/attach",
        *command]))


def _serve(jobs: dict[Guest, str]) -> int:
    """Serve the streams until all jobs have ended, or one has failed."""
    first, *others = jobs
    outputs = {guest.ports[name]: descriptor for guest in jobs
               for name, descriptor in (("stdout", 1), ("stderr", 2))}
    threading.Thread(target=_feed, args=[first.ports["stdin"]],
                     daemon=True).start()
    for guest in others:
        guest.ports["stdin"].shutdown(socket.SHUT_WR)

    while True:
        try:
            statuses = [guest.poll_job(job) for guest, job in jobs.items()]
        except Failure:
            _relay(outputs, 0)
            raise
        if any(statuses) or None not in statuses:
            break
        _relay(outputs, first.next_wait(),
               [guest.ports["control"] for guest in jobs])
    # QEMU may still hold output that we were too slow for.
    drained_by = time.monotonic() + DRAIN_SECONDS
    while _relay(outputs, 0.2) and (None not in statuses
                                    or time.monotonic() < drained_by):
        first.next_wait()
    return next(filter(None, statuses), 0)


def run_command(guests: Sequence[Guest], command: Sequence[str]) -> int:
    """Run it in each guest. Return 0, or the status of the first to fail."""
    return _serve({guest: _start(guest, peer, command)
                   for guest, peer in zip(guests, reversed(guests))})


def run_shell(guests: Sequence[Guest]) -> int:
    """A shell in the first guest, where on-peer reaches the second."""
    first, last = guests[0], guests[-1]
    if last is not first:
        last.check("bash /host/on-peer --serve")
        first.check("install /host/on-peer /usr/bin")
    if not sys.stdin.isatty():
        return _serve({first: _start(first, last, ["bash"])})
    size = shutil.get_terminal_size()
    with _raw_terminal():
        return _serve({first: _start(first, last, [
            "env", "SHELL=/bin/bash", f"TERM={os.environ.get('TERM', 'vt100')}",
            "script", "--quiet", "--return", "--command",
            f"stty rows {size.lines} cols {size.columns}; exec bash",
            "/dev/null"])})
