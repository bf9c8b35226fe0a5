# SPDX-License-Identifier: GPL-2.0-or-later
"""One guest with each model, and InfiniBand ports that share a guest."""

import subprocess

import pytest

import harness
from harness import until
from mlx5emu import paths

pytestmark = pytest.mark.one_kernel

# Two backends that are each other's cable
CABLE = "hubport,hubid=1"
OTHER_END = ["-netdev", f"{CABLE},id=other-end"]


def test_connectx4_on_ethernet(config):
    with harness.running(config(1, "-cx4", ["model=connectx4"])) as [guest]:
        assert "ConnectX-4" in guest.check("lspci -d 15b3:")
        guest.check("ping -c 2 -i 0.1 192.0.2.254")
        harness.pingpong(guest, guest, "ud")
        harness.rping(guest, guest)
        harness.assert_quiet(guest)


def test_one_port_alone(config):
    capture = paths.log_dir() / "infiniband.pcap"
    with harness.running(config(1, "-alone", ["link=ib", f"pcap={capture}"])
                         ) as [guest]:
        harness.pingpong(guest, guest, "rc", options="--gid-idx 0")
        harness.perftest(guest, guest, "atomic_bw")
        harness.rping(guest, guest)
        harness.assert_quiet(guest)

    # The guess takes each short send for a broken RPC.
    packets = subprocess.check_output(
        ["tshark", "-r", capture, "--disable-protocol", "rpcordma",
         "-T", "fields", "-e", "frame.protocols", "-e", "_ws.col.Info"],
        text=True, stderr=subprocess.DEVNULL)
    assert all(":infiniband" in line for line in packets.splitlines())
    assert "Malformed" not in packets
    for name in "SubnGet(NodeInfo)", "ConnectRequest", "RC Send", "Fetch Add":
        assert name in packets


@pytest.mark.parametrize("properties, more, ends", [
    (["model=connectib", "netdev2=other-end"], [],
     ["--ib-port 1", "--ib-port 2"]),
    (["link=ib"], ["-device", "mlx5emu,link=ib,netdev=other-end"],
     ["--ib-dev mlx5_0", "--ib-dev mlx5_1"]),
], ids=["two-ports", "two-adapters"])
def test_cable_within_a_guest(config, properties, more, ends):
    with harness.running(config(1, "-cable", properties, netdev=CABLE,
                                qemu_args=OTHER_END + more)) as [guest]:
        until(guest, "[ $(ibstat | grep -c 'State: Active') = 2 ]")
        tool = "ibv_rc_pingpong --chk --iters 100"
        output = harness.serve_and_call(guest, guest, f"{tool} {ends[0]}",
                                        f"{tool} {ends[1]} localhost")
        assert output.count("100 iters in") == 2
        assert guest.inspect("counters")["port"]["tx-frames"] > 400
        harness.assert_quiet(guest)
