# SPDX-License-Identifier: GPL-2.0-or-later
"""VFs that come, go and migrate while traffic runs."""

import pytest

import harness
import sriov
from sriov import DEVICES, PF

pytestmark = pytest.mark.one_kernel

# Of the host's, for all rounds after the first
GROWTH_MIB = 8


def host_memory(guest):
    """In MiB. The guest's RAM is the one mapping of its size."""
    total = 0
    with open(f"/proc/{guest.process.pid}/smaps") as lines:
        for name, value, *_ in map(str.split, lines):
            if name == "Size:":
                is_ram = int(value) == guest.config.memory << 10
            elif name == "Anonymous:" and not is_ram:
                total += int(value)
    return total >> 10


@pytest.mark.parametrize("count, rounds", [
    (8, 2), pytest.param(64, 20, marks=pytest.mark.full)])
def test_vfs_come_and_go(config, count, rounds):
    # TCG's buffer is to be full at once, or it would grow like a leak.
    first = config(1, f"-{count}", [f"vfs={count}"], accel="tcg,tb-size=32",
                   time_limit=4 * harness.GUEST_SECONDS)
    with harness.running(first, config(2, time_limit=first.time_limit)) as (
            guest, peer), sriov.Rping(peer, guest) as traffic:
        states = []
        for _ in range(rounds):
            guest.check(f"echo {count} > {DEVICES}/{PF}/sriov_numvfs")
            assert len(guest.check("ls /sys/class/infiniband").split()) == (
                1 + count)
            guest.check(f"""
                last=$(ls {DEVICES}/{PF}/virtfn{count - 1}/net)
                ip link set $last up
                ping -c 1 -w 60 -I $last {peer.config.address}
                echo 0 > {DEVICES}/{PF}/sriov_numvfs""")
            assert sriov.leftovers(guest) == {}
            traffic.assert_progress()
            states.append((len(guest.inspect("objects")), host_memory(guest)))
        assert states[-1][0] == states[0][0]
        assert states[-1][1] < states[0][1] + GROWTH_MIB
        harness.assert_quiet(guest)


def test_migration_under_traffic(config):
    with harness.running(config(1, "-moving", ["vfs=4"], memory=768)) as [
            guest], sriov.handed_out(guest, 2) as vfs:
        for vf in vfs:
            vf.set("vlan 7")
        vfs[0].set("max_tx_rate 500")
        vfs[0].await_reach(vfs[1].address)
        vfs[0].check(f"cd /; setsid --fork ping -i 0.01 {vfs[1].address} "
                     "&> /run/ping < /dev/null")
        with sriov.Rping(*vfs) as traffic:
            for _ in range(2):
                assert harness.take_reports(guest) == []
                guest.migrate()
                traffic.assert_progress()
        numbers = list(map(int, guest.check(
            r"pkill ping; grep -Po '(?<=icmp_seq=)\d+' /run/ping").split()))
        assert numbers == list(range(1, len(numbers) + 1)) and numbers
        assert not harness.damage(guest)
        harness.assert_quiet(guest)
