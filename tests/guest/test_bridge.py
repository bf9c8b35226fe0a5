# SPDX-License-Identifier: GPL-2.0-or-later
"""Three guests on a Linux bridge, in a network namespace of our own."""

import itertools
import os
import socket
import subprocess
import sys

import pytest

import harness
from mlx5emu import steps
from mlx5emu.host import deps
from mlx5emu.runtime import machine

NODES = 3


def make_taps():
    if lack := deps.lacking_for_taps():
        pytest.fail(f"these tests need {lack}", pytrace=False)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        subprocess.run([*deps.in_own_network(), sys.executable,
                        harness.PROGRAMS / "bridge.py", str(NODES),
                        str(machine.MTU)],
                       stdin=theirs, env=steps.environment(), check=True)
        return socket.recv_fds(ours, 16, NODES)[1]


@pytest.fixture(scope="module")
def booted(config):
    taps = make_taps()
    try:
        with harness.running(*(
                config(node, netdev=f"tap,fd={tap}", netdev_fds=[tap])
                for node, tap in enumerate(taps, 1))) as guests:
            yield guests
    finally:
        for tap in taps:
            os.close(tap)


def test_every_pair(guests):
    for server, client in itertools.combinations(guests, 2):
        harness.rping(server, client)
        harness.perftest(server, client, "write_bw")


def test_multicast_reaches_all(guests):
    sender, *receivers = guests

    def command(guest):
        return f"timeout 60 mckey -m 239.1.2.3 -b {guest.config.address} -C 5"

    jobs = [guest.start(f"stdbuf -oL {command(guest)}") for guest in receivers]
    for guest, job in zip(receivers, jobs):
        guest.check(f"until grep -q 'receiving data' /host/{job}.out; "
                    "do sleep 0.1; done", 60)
    sender.check(f"{command(sender)} -s")
    for guest, job in zip(receivers, jobs):
        assert "data transfers complete" in guest.finish(job)
