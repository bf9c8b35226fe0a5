# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests that run together."""

import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from .vm import USER_NETWORK, Config, Guest

INFINIBAND_MODULES = "mlx5_core mlx5_ib rdma_ucm ib_umad ib_ipoib"


def _plugged(config: Config, end: socket.socket) -> Config:
    return replace(config, netdev_fds=[*config.netdev_fds, end.fileno()],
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


def _finish(jobs: dict[Guest, str]) -> None:
    for guest, job in jobs.items():
        guest.finish(job)


def start_adapters(guests: Sequence[Guest]) -> None:
    # The subnet manager is to find all ports in its first sweep.
    _finish({guest: guest.start(f"modprobe --all {INFINIBAND_MODULES}")
             for guest in guests if guest.config.infiniband})
    _finish({guest: guest.start_adapter() for guest in guests})
