# SPDX-License-Identifier: GPL-2.0-or-later
"""Two VFs under the legacy e-switch, their PF, and another guest."""

import json

import pytest

import harness
import sriov
from harness import until
from mlx5emu import paths
from sriov import DEVICES, DRIVER, PF

OTHER_MAC = "02:00:00:00:00:99"


@pytest.fixture(scope="module")
def booted(config):
    with harness.running(config(1, properties=["vfs=4"]), config(2)) as guests:
        yield guests


@pytest.fixture(scope="module")
def vfs(booted):
    with sriov.handed_out(booted[0], 2) as made:
        for vf in made:
            vf.await_reach(booted[1].config.address)
        yield made


@pytest.fixture
def ends(guests, vfs):
    return {"vf": vfs[1], "pf": guests[0], "guest": guests[1]}


@pytest.mark.parametrize("other", ["vf", "pf", "guest"])
def test_rdma_and_tcp(vfs, ends, other, intact_frames):
    harness.rping(ends[other], vfs[0])
    harness.perftest(vfs[0], ends[other], "write_bw", by_cm=True)
    assert sriov.tcp(ends[other], vfs[0]) > 0


def test_traffic_between_vfs_stays_off_the_wire(guest, vfs):
    def sent():
        return guest.inspect("counters")["port"]["tx-octets"]

    before = sent()
    sriov.tcp(*vfs)
    assert sent() - before < 10000


def test_mac_and_guid(guest, vfs):
    assert vfs[1].check("cat /sys/class/net/net1/address") == vfs[1].mac + "\n"
    assert vfs[1].check("cat /sys/class/infiniband/*/node_guid") == (
        "0200:00ff:fe00:0101\n")


@pytest.mark.parametrize("model", ["connectx5", "connectx4"])
def test_vlan(config, kernel, model):
    """One tags in its ACLs, and the other by the vport's context."""
    with harness.running(
            config(1, f"-{model}", ["vfs=2", f"model={model}"]),
            config(2, f"-{model}")) as (guest, peer), \
            sriov.handed_out(guest, 2) as (first, second):
        first.await_reach(second.address)
        first.set("vlan 5 qos 3")
        assert not first.reaches(second.address)
        assert not first.reaches(peer.config.address)
        second.set("vlan 5")
        first.await_reach(second.address)
        harness.rping(first, second)

        peer.check("""modprobe 8021q
                      ip link add link eth0 name five up type vlan id 5
                      ip address add 198.51.100.2/24 dev five""")
        first.check("ip address add 198.51.100.1/24 dev net1")
        first.await_reach("198.51.100.2")

        # A ConnectX-4 cannot jump back to an earlier table.
        harness.assert_quiet(guest, [
            harness.driver_says("mlx5e_tc_post_act_init",
                                "firmware level support is missing")
        ] if (kernel, model) == (harness.OLDEST, "connectx4") else [])


def test_spoof_check(guest, vfs):
    first, second = vfs
    first.check(f"ip link set net1 address {OTHER_MAC}")
    first.await_reach(second.address)
    first.set("spoofchk on")
    assert not first.reaches(second.address)
    first.check(f"ip link set net1 address {first.mac}")
    first.await_reach(second.address)
    first.set("spoofchk off")


def test_only_a_trusted_vf_is_promiscuous(guests, vfs, expected_noise):
    def overheard():
        before = sriov.frames(vfs[0], "net1", "rx_packets")
        guests[1].check("! ping -c 50 -i 0.002 -W 1 192.0.2.99")
        return sriov.frames(vfs[0], "net1", "rx_packets") - before

    expected_noise.append("S-tagged traffic will be dropped while C-tag")
    guests[1].check(f"ip neighbour add 192.0.2.99 lladdr {OTHER_MAC} dev eth0")
    vfs[0].check("ip link set net1 promisc on")
    assert overheard() < 10
    vfs[0].set("trust on")
    assert overheard() >= 50
    vfs[0].set("trust off")
    vfs[0].check("ip link set net1 promisc off")


def test_link_state(guest, vfs):
    first, second = vfs
    first.set("state disable")
    until(first, "grep -q 0 /sys/class/net/net1/carrier")
    assert not second.reaches(first.address)
    for vf in vfs:
        vf.set("state enable")
    guest.qmp("set_link", name="mlx5", up=False)
    until(guest, "grep -q 0 /sys/class/net/eth0/carrier")
    first.await_reach(second.address)

    for vf in vfs:
        vf.set("state auto")
    until(first, "grep -q 0 /sys/class/net/net1/carrier")
    guest.qmp("set_link", name="mlx5", up=True)
    first.await_reach(second.address)


def test_rate(guest, vfs):
    """Only that it is no faster: a busy host can make it slower."""
    vfs[0].set("max_tx_rate 8")
    assert 0 < sriov.tcp(vfs[1], vfs[0], "--time 3") <= 8.4
    vfs[0].set("max_tx_rate 0")
    assert not [each for each in guest.inspect("objects")
                if each["type"] == "scheduling-element" and each["users"] > 1]


def test_the_pf_counts_for_each_vf(guest, vfs):
    def counts():
        [link] = json.loads(guest.check("ip -json -stats link show eth0"))
        return [(vf["stats"]["tx"]["tx_packets"], vf["stats"]["rx"]["packets"])
                for vf in link["vfinfo_list"]]

    before = counts()
    vfs[0].check("ping -c 100 -i 0.002 192.0.2.1")
    first, second = [[new - old for new, old in zip(*pair)]
                     for pair in zip(counts(), before)]
    assert all(100 <= count < 110 for count in first) and max(second) < 10


def test_a_crashed_vf_recovers_and_disturbs_no_other(guests, vfs,
                                                     expected_noise):
    expected_noise += [rf"^mlx5_core {vfs[0].pci}", r"^mlx5_\d"]
    with sriov.Rping(guests[1], vfs[1]) as traffic:
        guests[0].inject({"type": "health-error", "function": "vf0"})
        until(guests[0], f"devlink health show pci/{vfs[0].pci} reporter "
              "fw_fatal | grep -q 'healthy error 1 recover 1'")
        traffic.assert_progress()
    until(guests[0], f"ls {DEVICES}/{vfs[0].pci}/{{net,infiniband}}/*")
    vfs[0].move_in()
    vfs[0].await_reach(vfs[1].address)


def test_objects_name_their_function(guest, vfs):
    assert {each["function"] for each in guest.inspect("objects")
            if each["type"] == "sq"} == {"pf", "vf0", "vf1"}


@pytest.mark.independent
def test_msix_counts(config):
    with harness.running(config(1, "-msix", ["vfs=4"])) as [guest]:
        first, second = sriov.enable(guest, 2)
        guest.check(f"echo 2 > {DEVICES}/{first.pci}/sriov_vf_msix_count")
        for vf, vectors, channels in (first, 2, 1), (second, 32, 2):
            guest.check(f"echo {vf.pci} > {DRIVER}/bind")
            assert f"Count={vectors} " in guest.check(f"lspci -vs {vf.pci}")
            assert int(guest.check(f"ls -d {DEVICES}/{vf.pci}/net/*/queues/rx-*"
                                   " | wc -l")) == channels
        assert guest.check(f"cat {DEVICES}/{PF}/sriov_vf_total_msix") == (
            "1536\n")
        harness.assert_quiet(guest)


@pytest.mark.independent
def test_the_calls_of_the_cni_plugin(config):
    with harness.running(config(1, "-cni", ["vfs=2"])) as [guest]:
        script = paths.PROJECT / "examples/sriov-cni.sh"
        output = guest.check(script.read_text())
        assert "1 received" in output and "ping data: rdma-ping-2" in output
        assert guest.check(f"ls {DEVICES}/{PF}/virtfn0/net") == "eth1\n"
        harness.assert_quiet(guest)


@pytest.mark.independent
def test_a_vf_under_vfio(config):
    """rdma-core's own driver for such a function runs commands and DMA."""
    with harness.running(config(1, "-vfio", ["vfs=2"], iommu=True)) as [guest]:
        vf = sriov.enable(guest, 2)[0]
        harness.compile_for(guest, "vfio-vf", "-lmlx5", "-libverbs")
        guest.check(f"""
            modprobe vfio_iommu_type1 allow_unsafe_interrupts=1
            modprobe vfio_pci
            echo vfio-pci > {DEVICES}/{vf.pci}/driver_override
            echo {vf.pci} > /sys/bus/pci/drivers_probe""")
        assert guest.check(f"/host/vfio-vf {vf.pci}") == "vhca 0x8\n"
        harness.assert_quiet(guest, [r"^vfio-pci \S+ reset(ting| done)$"])


@pytest.mark.independent
def test_infiniband_vfs(config):
    with harness.running(config(1, "-ib", ["vfs=2", "link=ib"]),
                         config(2, "-ib", ["link=ib"])) as (guest, peer):
        for vf in sriov.enable(guest, 2):
            guid = f"02:00:00:00:00:00:00:0{vf.index + 1}"
            guest.check(f"""
                for each in 'node_guid {guid}' 'port_guid {guid}' 'state auto'
                do ip link set ib0 vf {vf.index} $each; done
                echo {vf.pci} > {DRIVER}/bind""")
        assert "fe80:0000:0000:0000:0200:0000:0000:0002" in guest.check(
            "cat /sys/class/infiniband/mlx5_2/ports/1/gids/0")

        tool = "ibv_rc_pingpong --gid-idx 0 --chk --iters 100 --ib-dev"
        for client, device in (guest, 2), (guest, 0), (peer, 0):
            assert harness.serve_and_call(
                guest, client, f"{tool} mlx5_1",
                f"{tool} mlx5_{device} {guest.config.address}"
            ).count("100 iters in") == 2
        guest.check("ip link set ib0 vf 0 state disable")
        until(guest, "grep -q DOWN /sys/class/infiniband/mlx5_1/ports/1/state")
        harness.assert_quiet(guest)
