# SPDX-License-Identifier: GPL-2.0-or-later
"""switchdev mode, as far as Debian's own kernels have it."""

import pytest

import harness
import sriov
from harness import until
from mlx5emu.runtime.machine import MTU
from sriov import DEVICES, DRIVER, PF, PINGS, slow_path


@pytest.fixture(scope="module")
def booted(config):
    with harness.running(config(1, properties=["vfs=4"]), config(2)) as guests:
        yield guests


@pytest.fixture(scope="module")
def vfs(booted):
    with sriov.handed_out(booted[0], 2, "switchdev") as made:
        for vf in made:
            booted[0].check(f"ip link set {vf.representor} up mtu {MTU}")
        yield made


def test_without_rules_all_goes_to_the_representor(guest, vfs):
    assert not vfs[0].reaches(vfs[1].address)
    guest.check(f"ip address add 192.0.2.9 peer {vfs[0].address} "
                f"dev {vfs[0].representor}")
    vfs[0].await_reach("192.0.2.9")
    assert slow_path(vfs[0], "192.0.2.9") >= PINGS
    guest.check(f"ip address flush {vfs[0].representor}")


def test_the_representor_has_the_vfs_link(guest, vfs):
    for state, carrier in ("down", 0), ("up", 1):
        guest.check(f"ip link set {vfs[1].representor} {state}")
        until(vfs[1], f"grep -q {carrier} /sys/class/net/net1/carrier")


def test_roce_takes_the_slow_path(guest, vfs, intact_frames):
    first, second = (vf.representor for vf in vfs)
    for source, target in (first, second), (second, first):
        guest.check(f"""
            tc qdisc add dev {source} ingress
            tc filter add dev {source} ingress matchall skip_hw \\
                action mirred egress redirect dev {target}""")
    harness.rping(*vfs)
    for name in first, second:
        guest.check(f"tc qdisc delete dev {name} ingress")


def test_a_bridge_is_offloaded(guests, vfs):
    guest, peer = guests
    guest.check("ip link add switch up type bridge vlan_default_pvid 0")
    for name in "eth0", *(vf.representor for vf in vfs):
        guest.check(f"ip link set {name} master switch")

    for address in vfs[1].address, peer.config.address:
        vfs[0].await_reach(address)
    until(guest, "[ $(bridge fdb show br switch | grep -c offload) -ge 3 ]")
    assert slow_path(vfs[0], vfs[1].address) < 5
    assert slow_path(vfs[0], peer.config.address) < 5
    harness.rping(peer, vfs[0])
    assert sriov.tcp(*vfs) > 0
    guest.check("ip link delete switch")


@pytest.mark.independent
@pytest.mark.newer_kernels
def test_port_function(config):
    with harness.running(config(1, "-function", ["vfs=4"])) as [guest]:
        first, second = sriov.enable(guest, 2)
        guest.check(f"""
            devlink dev eswitch set pci/{PF} mode switchdev
            devlink port function set pci/{PF}/1 hw_addr {first.mac} \\
                roce disable
            for vf in {first.pci} {second.pci}
            do echo $vf > {DRIVER}/bind; done""")
        assert guest.check(f"cat {DEVICES}/{first.pci}/net/*/address") == (
            first.mac + "\n")
        assert [guest.check(f"devlink dev param show pci/{vf.pci} name "
                            "enable_roce").split()[-1]
                for vf in (first, second)] == ["false", "true"]
        guest.check("modprobe --remove mlx5_ib mlx5_core")
        harness.assert_quiet(guest, sriov.ENTERING_SWITCHDEV)
