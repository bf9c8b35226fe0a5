# SPDX-License-Identifier: GPL-2.0-or-later
"""Two dual-port adapters, with RoCE LAG under the bonding driver."""

import pytest

import harness
import sriov
from harness import until
from mlx5emu.runtime.machine import ADAPTER, SECOND_PORT, USER_NETWORK

PORTS = [ADAPTER, SECOND_PORT]
BONDED = "/sys/class/infiniband/mlx5_bond_0/ports/1"


@pytest.fixture(scope="module")
def booted(config):
    with harness.running(*(config(node, second_netdev=USER_NETWORK)
                           for node in (1, 2))) as guests:
        yield guests


@pytest.fixture
def bonded(guests, mode):
    for guest in guests:
        guest.check(f"""
            modprobe bonding max_bonds=0
            ip address flush eth0
            ip link add bond type bond mode {mode} miimon 50
            for port in eth0 eth1; do
                ip link set $port down
                ip link set $port master bond
            done
            ip link set bond up
            ip address add {guest.config.address}/24 dev bond""")
    for guest in guests:
        until(guest, f"grep -qs ACTIVE {BONDED}/state && "
              f"grep -qs :ffff: {BONDED}/gids/3")
        assert guest.check("ls /sys/class/infiniband") == "mlx5_bond_0\n"
    until(guests[0], f"ping -c 1 -W 1 {guests[1].config.address} > /dev/null")
    yield guests
    for guest in guests:
        guest.check("ip link delete bond")
        until(guest, "[ -e /sys/class/infiniband/mlx5_1 ]")


def set_cable(guests, port, up):
    for guest in guests:
        guest.qmp("set_link", name=port, up=up)


def sent(guest, port):
    return guest.inspect("counters", port)["port"]["tx-octets"]


@pytest.mark.parametrize("mode", ["balance-xor"])
def test_rping_outlasts_a_pulled_cable(bonded):
    with sriov.Rping(*bonded) as traffic:
        for pulled, other in PORTS, reversed(PORTS):
            set_cable(bonded, pulled, False)
            before = sent(bonded[1], other)
            traffic.assert_progress()
            assert sent(bonded[1], other) > before + 100 * 20000
            set_cable(bonded, pulled, True)
            for guest in bonded:
                until(guest, "! grep -q 'Status: down' /proc/net/bonding/bond")
    assert sriov.tcp(*bonded) > 0


# No switch joins the cables, so both ends have to choose the same.
@pytest.mark.parametrize("mode", ["active-backup primary eth0"],
                         ids=["active-backup"])
def test_the_backup_takes_over(bonded):
    """Linux deletes the GIDs at a failover, and so no connection lasts."""
    harness.rping(*bonded)
    set_cable(bonded, ADAPTER, False)
    for guest in bonded:
        until(guest, "dmesg | grep 'lag map' | tail -n 1 | grep -q '1:2.*2:2' "
              f"&& [ $(cat {BONDED}/gids/? | grep -c :ffff:) = 2 ]")
    before = sent(bonded[1], SECOND_PORT)
    harness.rping(*bonded)
    assert sent(bonded[1], SECOND_PORT) > before + 20 * 3000
    set_cable(bonded, ADAPTER, True)
