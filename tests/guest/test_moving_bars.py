# SPDX-License-Identifier: GPL-2.0-or-later
"""The race in QEMU 10.0's multi-threaded TCG that our patch cures."""

import re

import pytest

import harness
from mlx5emu.host import debian
from mlx5emu.runtime import fabric, start

MOVES = 500
DEVICES = "/sys/bus/pci/devices"


@pytest.fixture(scope="module")
def guest():
    with start.booted([fabric.with_second_adapter(harness.config(
            "moving-bars", debian.SUITE, accel="tcg,thread=multi", cpus=2,
            qemu_args=["-device", "virtio-rng-pci,addr=10"]))]) as [guest]:
        harness.compile_for(guest, "move-bar", "-pthread")
        yield guest


def assert_reads_arrive(guest, moving, registers):
    reads, value, wrong = re.fullmatch(
        r"(\d+) reads of (\w+), (\d+) wrong\n", guest.check(
            f"/host/move-bar {MOVES} {DEVICES}/{moving}/config {registers}")
    ).groups()
    assert int(reads) > MOVES
    # Where there is nothing, a read gives one of these.
    assert value not in ("0x0", "0xffffffff")
    assert int(wrong) == 0


def test_reads_reach_the_right_device(guest):
    """QEMU numbers its regions by address, so the lower BAR has to move."""
    lower, upper = sorted(
        guest.check("lspci -D -d 15b3: | cut -d ' ' -f 1").split(),
        key=lambda slot: guest.check(f"head -1 {DEVICES}/{slot}/resource"))
    assert_reads_arrive(guest, lower, f"{DEVICES}/{upper}/resource0")


def test_qemu_does_not_abort(guest):
    """A virtio device has more regions than there are above the HPET."""
    assert_reads_arrive(guest, "0000:00:10.0", "/dev/hpet")
