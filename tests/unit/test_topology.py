# SPDX-License-Identifier: GPL-2.0-or-later
"""Topology files, and what the launcher makes of them."""

import subprocess

import pytest

from mlx5emu import paths
from mlx5emu.runtime import layout, topology
from mlx5emu.runtime.layout import GuestPort
from mlx5emu.steps import Failure

EXAMPLE = (paths.PROJECT / "examples/fat-tree.txt").read_text()

# With --grouping, a chassis's external port, and an adapter with two cables
GROUPED = """#
# Topology file: generated on Thu Oct 11 15:33:09 2007
#
Chassis 1 (guid 0x8f10400410000)
Hostname: rack

vendid=0x8f1
devid=0x5a06
sysimgguid=0x5442ba00003000\t\t# Chassis 1
switchguid=0x5442ba00003080(5442ba00003080)\t# Line 1 Chip 1
Switch\t24 "S-005442ba00003080"\t\t# "Line "1", left" base port 0 lid 6 lmc 0
[8][ext 2]\t"H-0008f10403960984"[2](8f10403960986) \t\t# "db HCA-1" lid 2 4xSDR
[9][ext 3]\t"H-0008f10403960984"[1](8f10403960985) \t\t# "db HCA-1" lid 3 4xSDR

Non-Chassis Nodes

caguid=0x8f10403960984
Ca\t2 "H-0008f10403960984"\t\t# "db HCA-1"
[1](8f10403960985) \t"S-005442ba00003080"[9][ext 3]\t\t# lid 3 lmc 0
"""

# As ibsim's users write it
BY_HAND = """Switch 4 "edge"
[1] "n10"[1] w=4
[2] "n9"[1]
Hca 1 "n10"
Hca 1 "n9"
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        file = tmp_path / "fabric"
        file.write_bytes(text.encode() if isinstance(text, str) else text)
        return topology.read(file)
    return read


def cables(plan):
    return {str(near): far if isinstance(far, GuestPort) else str(far)
            for near, far in plan.cables.items()}


def test_the_example(read):
    plan = layout.of_topology(read(EXAMPLE), 2, ["host5"])
    assert cables(plan) == {
        "leaf1:1": GuestPort(2), "leaf1:2": "host2 mlx5_0:1",
        "leaf1:3": "host3 mlx5_0:1", "leaf1:7": "spine1:1",
        "leaf1:8": "spine2:1", "leaf2:1": "host4 mlx5_0:1",
        "leaf2:2": GuestPort(1), "leaf2:3": "host6 mlx5_0:1",
        "leaf2:7": "spine1:2", "leaf2:8": "spine2:2"}
    assert plan.names == {1: "host5", 2: "host1"}


@pytest.mark.parametrize("change", [
    lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"),
    lambda text: "\ufeff" + text,
    lambda text: text.expandtabs(),
    lambda text: text.replace("\n", " \n  # a remark\n\n  "),
    lambda text: text.rstrip(),
    lambda text: "\n\n".join(reversed(text.split("\n\n"))),
    lambda text: b"# caf\xe9\n" + text.encode(),
])
def test_as_people_save_it(read, change):
    assert read(change(EXAMPLE)) == read(EXAMPLE)


def test_grouping_and_two_ports(read):
    found = read(GROUPED)
    assert [(node.description, node.guid) for node in found.nodes] == [
        ('Line "1", left', 0x5442ba00003080), ("db HCA-1", 0x8f10403960984)]
    assert sorted(found.port_guids.values()) == [0x8f10403960985,
                                                 0x8f10403960986]
    assert list(cables(layout.of_topology(found, 1)).values()) == [
        "db HCA-1:2", GuestPort(1)]
    assert list(cables(layout.of_topology(found, 1, ports=2)).values()) == [
        GuestPort(1, 1), GuestPort(1)]


def test_aggregation_nodes_are_the_last_to_be_guests(read):
    found = read(BY_HAND.replace('Hca 1 "n9"', 'Hca 1 "n9" # "Mellanox '
                                 'Technologies Aggregation Node"'))
    assert layout.of_topology(found, 1).names == {1: "n10"}


def test_names_without_guids(read):
    found = read(BY_HAND)
    assert len({node.guid for node in found.nodes}) == 3
    assert layout.of_topology(found, 2).names == {1: "n9", 2: "n10"}


@pytest.mark.parametrize("name", ["n9 b", "-n", "a;b", "all", "7"])
def test_guests_do_without_unfit_names(read, name):
    assert layout.of_topology(read(BY_HAND.replace("n10", name)), 2).names == {}


@pytest.mark.parametrize("old, new, words", [
    ('[2] "n9"', '[5] "n9"', ":3: 'edge' has ports 1 to 4, and no port 5"),
    ('"n9"[1]', '"n8"[1]', ":3: the file has no node 'n8'"),
    ('"n9"[1]', '"n10"[1]', ":3: port 1 of 'n10' leads to port 1 of 'edge'"),
    ('"n9"[1]', '"edge"[2]', ":3: the cable leads to its own port"),
    ('[2] "n9"[1]', "", ":5: no way through switches leads from 'edge'"),
    ('[2] "n9"[1]', "2 n9 1", ":3: '2 n9 1' is neither a node, nor a port"),
    ('Hca 1 "n9"', 'Hca 1 "n10"', ":5: 'n10' is in line 4 already"),
    ('Hca 1 "n9"', 'Hca 2 "n9"\n[2] "n10"[1] (a)', ":6: the cable joins two"),
    ('Hca 1 "n9"', 'Rt 1 "n9"', ":5: there are no routers"),
    ('Hca 1 "n9"', "Hca 1 \u201cn9\u201d", ":5: names need plain quotes"),
    ("Hca", "caguid=0x7\nHca", ":7: another node has GUID 0x7"),
    ('"[1]', '"[1](7)', ":3: another port has GUID 0x7"),
    ("Switch 4", "Switch 255", ":1: a node has 1 to 254 ports"),
    ('Switch 4 "edge"', "", ":2: this port follows no node"),
    (BY_HAND, "CA     3  1 0x0008f104 4x SDR", ":1: this is the list of"),
    (BY_HAND, "", "fabric has no switch"),
])
def test_a_wrong_file(read, old, new, words):
    with pytest.raises(Failure) as failure:
        read(BY_HAND.replace(old, new))
    assert words in str(failure.value)


def test_utf_16(read):
    with pytest.raises(Failure, match=":1: the file is not UTF-8"):
        read(EXAMPLE.encode("utf-16"))


@pytest.mark.parametrize("options, status, words", [
    ("--nodes 65", 2, "at most 64 guests"),
    ("--nodes 3 --first-node 251", 2, "the last node is number 252"),
    ("--nodes 3 --on 4", 2, "no node 4"),
    ("--link ib --first-node 3", 2, "need an --uplink"),
    ("--switch --netdev user", 2, "a switch takes an --uplink"),
    ("--guest host1", 2, "an adapter of a --topology"),
    ("--topology fat-tree.txt --link eth", 2, "one of InfiniBand"),
    ("--topology fat-tree.txt --nodes 7", 125, "has 6 adapters"),
    ("--topology fat-tree.txt --guest leaf1", 125, "no adapter 'leaf1'"),
    ("--topology fat-tree.txt --guest host1 --guest host1", 125, "one adapter"),
    ("--topology nothing", 125, "nothing: No such file"),
])
def test_wrong_options(options, status, words):
    done = subprocess.run(
        [paths.PROJECT / "scripts/mlx5emu", "run", *options.split(), "--",
         "true"], cwd=paths.PROJECT / "examples", capture_output=True,
        text=True)
    assert (done.returncode, words in done.stderr) == (status, True)
