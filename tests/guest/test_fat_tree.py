# SPDX-License-Identifier: GPL-2.0-or-later
"""InfiniBand switches under the stock OpenSM and its diagnostic tools."""

import re
from contextlib import contextmanager

import pytest

import harness
import sriov
import trees
from mlx5emu import paths
from mlx5emu.host import debian
from mlx5emu.runtime import cluster, layout, topology
from mlx5emu.runtime.topology import Port

EXAMPLE = paths.PROJECT / "examples/fat-tree.txt"
GROUP = "239.1.2.3"


@contextmanager
def running(file, *hosts):
    plan = layout.of_topology(topology.read(file), len(hosts), hosts)
    with harness.running(*(
            harness.config("fat-tree", debian.SUITE, node, layout=plan,
                           properties=["link=ib"])
            for node in range(1, len(hosts) + 1))) as guests:
        cluster.introduce(guests)
        yield guests


@pytest.fixture(scope="module")
def booted():
    """Two spines, and two leaves with three hosts each"""
    with running(EXAMPLE, "host1", "host4", "host5") as guests:
        yield guests


def cables(found):
    return {(str(near), str(far)) for near, far in found.far_ends.items()}


def discover(guest):
    guest.check("ibnetdiscover > /host/found.txt")
    return topology.read(guest.folder / "found.txt")


def lid(guest):
    return int(guest.check("cat /sys/class/infiniband/mlx5_0/ports/1/lid"), 16)


def switch_lids(guest):
    return {name: int(number) for name, number in re.findall(
        r'"(\w+)" base port 0 lid (\d+)', guest.check("ibswitches"))}


def port(guests, name, number):
    return Port(layout.choose(guests[0].config.layout.switches, name, "switch"),
                number)


def trace(guest, to):
    """The switches on the way, each with the port that it is entered by"""
    return re.findall(r'-> switch port \S+\[(\d+)\] lid \S+ "(\w+)"',
                      guest.check(f"ibtracert {lid(guest)} {lid(to)}"))


def perfquery(guest, *words):
    output = guest.check(" ".join(["perfquery", *map(str, words)]))
    return {name: int(value, 0) for name, value
            in re.findall(r"^(\w+):\.+(\w+)$", output, re.M)}


def test_ibnetdiscover_prints_what_was_given(guests):
    given, found = topology.read(EXAMPLE), discover(guests[2])
    assert cables(found) == cables(given)
    assert {node.host for node in set(found.nodes) - set(given.nodes)} == {
        "host1", "host4", "host5"}


def test_iblinkinfo(guests):
    lines = guests[0].check("iblinkinfo --line").splitlines()
    assert sum("Active/  LinkUp" in line for line in lines) == 2 * (6 + 4)
    assert sum("Down/ Polling" in line for line in lines) == 4 * 8 - 6 - 2 * 4


def test_traffic_takes_the_route_that_the_tools_show(guests):
    near, far, _ = guests
    lids = switch_lids(near)
    [(_, first), (_, spine), (_, last)] = trace(near, far)
    assert (first, last) == ("leaf1", "leaf2")
    [uplink] = re.findall(rf"^0x{lid(far):04x} (\d+) :",
                          near.check(f"ibroute {lids['leaf1']}"), re.M)
    assert f"spine{int(uplink) - 6}" == spine

    for number in 7, 8:
        perfquery(near, "--extended --Reset_only", lids["leaf1"], number)
    harness.perftest(far, near, "write_bw", options="--size 65536")
    for number in 7, 8:
        sent = 4 * perfquery(near, "--extended", lids["leaf1"],
                             number)["PortXmitData"]
        assert sent // 65536 == (50 if number == int(uplink) else 0)
    assert "0 bad nodes found" in near.check("ibqueryerrors --suppress "
                                             "LinkDownedCounter")


def test_opensm_reroutes(guests):
    near, far, _ = guests
    with sriov.Rping(far, near) as traffic:
        for _ in range(2):
            entry, spine = trace(near, far)[1]
            uplink = port(guests, spine, int(entry))
            near.switches.set(uplink, "plugged", False)
            traffic.assert_progress()
            harness.until(near, f"ibtracert {lid(near)} {lid(far)} | "
                          f"grep -v {spine} | grep -q spine")
            assert len(cables(discover(near))) == 2 * (6 + 4 - 1)
            near.switches.set(uplink, "plugged", True)
            harness.until(near, "[ $(iblinkinfo -l | grep -c Active) = 20 ]")


def test_a_trap_starts_a_sweep(guests):
    def traps():
        return int(guests[0].check(
            "pkill -USR1 --exact opensm; sleep 0.5; "
            "grep -c 'num:128 (Link state change)' /var/log/opensm.log || :"))

    before = traps()
    guests[2].inject({"type": "port-down", "ms": 300})
    harness.until(guests[2], "grep -q 1 /sys/class/net/ib0/carrier && "
                  "ping -c 1 -W 1 192.0.2.1")
    assert traps() > before


def test_multicast_reaches_members_only(guests):
    sender, member, other = guests

    def multicasts(guest):
        return guest.switches.counters(
            guest.switches.port_of(guest.config.node))["tx-multicast"]

    member.check(f"setsid --fork socat -u UDP-RECV:5000,ip-add-membership="
                 f"{GROUP}:ib0 OPEN:/run/group,creat &> /dev/null")
    send = f"echo hello | socat -u - UDP-SENDTO:{GROUP}:5000,ip-multicast-if="
    send += sender.config.address
    while not member.check("cat /run/group 2> /dev/null || :"):
        sender.check(send)
    before = list(map(multicasts, guests))
    sender.check(f"for n in {{1..50}}; do {send}; done")
    harness.until(member, "[ $(wc -l < /run/group) -gt 50 ]")
    member.check("pkill -f UDP-RECV:500[0]")

    # All hear the odd neighbour solicitation.
    assert multicasts(member) - before[1] >= 50
    assert multicasts(other) - before[2] < 10


def test_path_migration(guests):
    harness.compile_for(guests[1], "migrate-path", "-libverbs")
    assert guests[1].check("/host/migrate-path").splitlines() == [
        "armed", "path migrated", "path migrated", "alternate path in use"]


def test_648_ports(tmp_path):
    file = tmp_path / "tree"
    file.write_text(trees.fat_tree(spines=18, leaves=36, hosts=18))
    with running(file, "host1", "host648") as (first, last):
        harness.until(first, "[ $(iblinkinfo -l | grep -c Active) = 2592 ]")
        assert cables(discover(last)) == cables(topology.read(file))
        assert first.check("saquery NR").count("NodeRecord dump") == 648 + 54
        assert [name[:4] for _, name in trace(first, last)] == [
            "leaf", "spin", "leaf"]
        assert "702 valid lids dumped" in first.check(
            f"ibroute {switch_lids(first)['spine18']}")
        harness.rping(first, last)
        for guest in first, last:
            harness.assert_quiet(guest)
