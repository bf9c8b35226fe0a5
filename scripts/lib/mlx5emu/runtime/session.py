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
from . import cluster
from .desk import Desk
from .vm import Guest

CHUNK = 1 << 16
LONGEST_LINE = 1 << 20
OUTPUTS = ("stdout", "stderr")

# How long a guest that is still running may talk after another has failed.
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
    """Passes the guests' output on to ours, with `labels` line by line."""

    def __init__(self, guests: Iterable[Guest], labels: bool) -> None:
        self._outputs = {
            guest.ports[name]: (descriptor, f"{guest.config.host_name}: ")
            for guest in guests for descriptor, name in enumerate(OUTPUTS, 1)}
        self._labels = labels
        self._unfinished = dict.fromkeys(self._outputs, b"")
        self._passed: Counter[socket.socket] = Counter()

    def _pass(self, port: socket.socket, data: bytes) -> None:
        descriptor, label = self._outputs[port]
        if self._labels:
            *lines, rest = (self._unfinished[port] + data).split(b"\n")
            if len(rest) > LONGEST_LINE:
                lines, rest = [*lines, rest], b""
            self._unfinished[port] = rest
            data = b"".join(label.encode() + line + b"\n" for line in lines)
        while data:
            data = data[os.write(descriptor, data):]

    def step(self, timeout: float, also: Sequence[socket.socket] = ()) -> bool:
        """Return whether there was any."""
        before = self._passed.total()
        for port in select.select([*self._outputs, *also], [], [], timeout)[0]:
            if port in self._outputs:
                data = port.recv(CHUNK)
                self._passed[port] += len(data)
                self._pass(port, data)
        return self._passed.total() > before

    def end_lines(self) -> None:
        for port, rest in self._unfinished.items():
            if rest:
                self._pass(port, b"\n")

    def drain(self, guest: Guest, job: str) -> None:
        """QEMU may still hold output of a job that has ended."""
        counts = re.findall(r"^(\d+) bytes?\b", guest.wait(job).output, re.M)
        for name, count in zip(OUTPUTS, counts):
            while self._passed[guest.ports[name]] < int(count):
                if not self.step(guest.next_wait()):
                    guest.poll_job(job)


def _start(guest: Guest, guests: Sequence[Guest],
           command: Sequence[str]) -> str:
    return guest.start("; ".join(map(shlex.join, [
        ["export", *cluster.variables(guest, guests)],
        [".", "/host/attach", *command]])))


def _await_end(jobs: dict[Guest, str], relay: _Relay,
               desk: Desk | None) -> list[int | None]:
    """Until all jobs have ended, or one has failed"""
    guests = desk.guests if desk else list(jobs)
    while True:
        try:
            if desk:
                desk.step()
            statuses = [guest.poll_job(job) for guest, job in jobs.items()]
        except Failure:
            relay.step(0)
            raise
        if any(statuses) or None not in statuses:
            return statuses
        relay.step(guests[0].next_wait(),
                   [guest.ports["control"] for guest in guests])


def _serve(jobs: dict[Guest, str], desk: Desk | None, labels: bool) -> int:
    first, *others = jobs
    relay = _Relay(jobs, labels)
    threading.Thread(target=_feed, args=[first.ports["stdin"]],
                     daemon=True).start()
    for guest in others:
        guest.ports["stdin"].shutdown(socket.SHUT_WR)

    try:
        statuses = _await_end(jobs, relay, desk)
        for (guest, job), status in zip(jobs.items(), statuses):
            if status is not None:
                relay.drain(guest, job)
        drained_by = time.monotonic() + DRAIN_SECONDS
        while (None in statuses and time.monotonic() < drained_by
               and relay.step(0.2)):
            first.next_wait()
    finally:
        relay.end_lines()
    return next(filter(None, statuses), 0)


def _open_desk(guests: Sequence[Guest]) -> Desk | None:
    if len(guests) < 2 and not guests[0].switches:
        return None
    cluster.introduce(guests)
    return Desk(guests)


def run_command(guests: Sequence[Guest], command: Sequence[str],
                chosen: Sequence[Guest] = (), labels: bool = False) -> int:
    """Return 0, or the status of the first of those that run it to fail."""
    desk = _open_desk(guests)
    return _serve({guest: _start(guest, guests, command)
                   for guest in chosen or guests}, desk, labels)


def run_shell(guests: Sequence[Guest], chosen: Guest) -> int:
    if not sys.stdin.isatty():
        return run_command(guests, ["bash"], [chosen])
    size = shutil.get_terminal_size()
    with _raw_terminal():
        return run_command(guests, [
            "env", "SHELL=/bin/bash", f"TERM={os.environ.get('TERM', 'vt100')}",
            "script", "--quiet", "--return", "--command",
            f"stty rows {size.lines} cols {size.columns}; exec bash",
            "/dev/null"], [chosen])
