# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest command, or shell, on our own standard streams."""

import os
import re
import select
import shlex
import shutil
import socket
import sys
import termios
import threading
import time
import tty
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress

from ..steps import Failure
from .vm import Guest

CHUNK = 1 << 16
OUTPUTS = ("stdout", "stderr")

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


class _Relay:
    """Passes the guests' output on to ours."""

    def __init__(self, guests: Iterable[Guest]) -> None:
        self._outputs = {guest.ports[name]: descriptor for guest in guests
                         for descriptor, name in enumerate(OUTPUTS, 1)}
        self._passed: Counter[socket.socket] = Counter()

    def step(self, timeout: float, also: Sequence[socket.socket] = ()) -> bool:
        """Return whether there was any."""
        before = self._passed.total()
        for port in select.select([*self._outputs, *also], [], [], timeout)[0]:
            data = port.recv(CHUNK) if port in self._outputs else b""
            self._passed[port] += len(data)
            while data:
                data = data[os.write(self._outputs[port], data):]
        return self._passed.total() > before

    def drain(self, guest: Guest, job: str) -> None:
        """QEMU may still hold output of a job that has ended."""
        counts = re.findall(r"^(\d+) bytes?\b", guest.wait(job).output, re.M)
        for name, count in zip(OUTPUTS, counts):
            while self._passed[guest.ports[name]] < int(count):
                if not self.step(guest.next_wait()):
                    guest.poll_job(job)


def _start(guest: Guest, peer: Guest, command: Sequence[str]) -> str:
    return guest.start(
        f"export MLX5EMU_NODE={guest.config.node} "
        f"MLX5EMU_ADDRESS={guest.config.address} "
        f"MLX5EMU_PEER={peer.config.address}; "
        + shlex.join([".", "/host/attach", *command]))


def _serve(jobs: dict[Guest, str]) -> int:
    """Serve the streams until all jobs have ended, or one has failed."""
    first, *others = jobs
    relay = _Relay(jobs)
    threading.Thread(target=_feed, args=[first.ports["stdin"]],
                     daemon=True).start()
    for guest in others:
        guest.ports["stdin"].shutdown(socket.SHUT_WR)

    while True:
        try:
            statuses = [guest.poll_job(job) for guest, job in jobs.items()]
        except Failure:
            relay.step(0)
            raise
        if any(statuses) or None not in statuses:
            break
        relay.step(first.next_wait(),
                   [guest.ports["control"] for guest in jobs])
    for (guest, job), status in zip(jobs.items(), statuses):
        if status is not None:
            relay.drain(guest, job)
    drained_by = time.monotonic() + DRAIN_SECONDS
    while (None in statuses and time.monotonic() < drained_by
           and relay.step(0.2)):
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
