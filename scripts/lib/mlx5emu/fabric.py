# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests that run together."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from .vm import USER_NETWORK, Config, Guest


def _plugged(config: Config, end: socket.socket) -> Config:
    return replace(config, netdev_fds=[end.fileno()],
                   netdev=f"stream,addr.type=fd,addr.str={end.fileno()}")


@contextmanager
def booted(configs: Sequence[Config]) -> Iterator[list[Guest]]:
    """Boot side by side. Two guests with no netdev of their own get a cable."""
    with ExitStack() as running:
        with ExitStack() as cable:
            if [config.netdev for config in configs] == 2 * [USER_NETWORK]:
                configs = [_plugged(config, cable.enter_context(end)) for
                           config, end in zip(configs, socket.socketpair())]
            guests = [running.enter_context(Guest(config))
                      for config in configs]
        for guest in guests:
            guest.boot()
        yield guests


def start_adapters(guests: Sequence[Guest]) -> None:
    for guest, job in [(guest, guest.start_adapter()) for guest in guests]:
        guest.finish(job)
