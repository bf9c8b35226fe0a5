# SPDX-License-Identifier: GPL-2.0-or-later
"""An operator's tools, as Debian ships them: mstflint, devlink, dcb, hwmon."""

import json
import re

import pytest

import harness
from harness import driver_says, until
from mlx5emu.runtime.machine import USER_NETWORK
from sriov import DEVICES, DRIVER, PF

MSTCONFIG = f"mstconfig --dev {PF} --yes"

# What the driver says on any card whose firmware restarts
RESTARTING = [
    driver_says(r"mlx5_sync_reset_\w+_event", "PCI Sync FW Update Reset Ack.*|"
                "Sync Reset now.*"),
    driver_says("poll_sync_reset", "Got Device Reset"), *harness.RECOVERY]


@pytest.fixture(scope="module")
def booted(config):
    with harness.running(config(1, properties=["vfs=4"])) as guests:
        yield guests


def table(guest, command):
    """The lines of the form `name: value`, without their colours"""
    text = re.sub(r"\x1b\[\d+m", "", guest.check(command))
    return dict(re.findall(r"^(\w.*?) *: +(.*?) *$", text, re.M))


def settings(guest):
    """Each one's default, current value, and value after a restart"""
    text = guest.check(f"{MSTCONFIG} --enable_verbosity query")
    return {name: tuple(values.split()) for name, values
            in re.findall(r"^[* ]\s+([A-Z]\w+) +(.*)$", text, re.M)}


def reset_and_rescan(guest, method):
    guest.check(f"""
        echo {PF} > {DRIVER}/unbind
        echo {method} > {DEVICES}/{PF}/reset_method
        echo 1 > {DEVICES}/{PF}/reset
        echo 1 > {DEVICES}/{PF}/remove
        echo 1 > /sys/bus/pci/rescan""")


def test_all_tools_tell_of_one_board(guest):
    flint = table(guest, f"mstflint --device {PF} query full")
    vpd = table(guest, f"mstvpd {PF}")
    sysfs = "/sys/class/infiniband/mlx5_0"
    assert (flint["FW Version"], flint["PSID"]) == (
        "16.35.0000", guest.check(f"cat {sysfs}/board_id").strip())
    assert flint["Base GUID"].split()[0] == (
        guest.check(f"tr -d ':\\n' < {sysfs}/node_guid"))
    assert vpd["PN"] == flint["Part Number"]
    assert vpd["SN"].lower() == flint["Base MAC"].split()[0] == "5254004d5801"
    assert "checksum good" in guest.check(f"lspci -vvs {PF}")


def test_mstreg(guest):
    register = (f"mstreg --device {PF} --reg_name PAOS --indexes "
                "local_port=1,swid=0,lp_msb=0,plane_ind=0")
    for status, carrier in (2, 0), (1, 1):
        guest.check(f"{register} --yes --set ase=1,admin_status={status}")
        until(guest, f"grep -q {carrier} /sys/class/net/eth0/carrier")
        assert re.search(rf"^oper_status +\| 0x0+{status}$",
                         guest.check(f"{register} --get"), re.M)
    assert "not supported" in guest.check(
        f"! mstreg --device {PF} --reg_id 0x9999 --reg_len 16 --get")


def test_mstlink(guest):
    link = f"mstlink --device {PF} --show_module"
    guest.check("ethtool --change eth0 speed 25000 autoneg off")
    until(guest, "grep -qs 25000 /sys/class/net/eth0/speed")
    found = table(guest, link)
    assert [found[name] for name in ("State", "Speed", "Vendor Name")] == [
        "Active", "25GbE", "QEMU"]
    guest.check("ethtool --change eth0 autoneg on")

    guest.qmp("set_link", name="mlx5", up=False)
    found = table(guest, f"mstlink --device {PF}")
    guest.qmp("set_link", name="mlx5", up=True)
    assert [found["State"], found["Status Opcode"]] == ["Polling", "1024"]


def test_dcb(guest):
    guest.check("""
        dcb pfc set dev eth0 prio-pfc 3:on
        dcb ets set dev eth0 tc-tsa all:strict 0:ets 1:ets \\
            tc-bw all:0 0:70 1:30 prio-tc all:0 3:1""")
    pfc, ets = (json.loads(guest.check(f"dcb --json {kind} show dev eth0"))
                for kind in ("pfc", "ets"))
    assert pfc["prio_pfc"] == [priority == 3 for priority in range(8)]
    assert ets["tc_tsa"][:3] == ["ets", "ets", "strict"]
    assert ets["tc_bw"][:2] == [70, 30]
    assert ets["prio_tc"] == [0, 0, 0, 1, 0, 0, 0, 0]
    assert table(guest, r"ethtool -a eth0 | tr '\t' ' '")["RX"] == "off"


@pytest.mark.newer_kernels
def test_hwmon(guest):
    assert guest.check(f"cat {DEVICES}/{PF}/hwmon/*/temp1_{{label,input}}") == (
        "asic\n45000\n")


def test_devlink(guest):
    assert "enable_remote_dev_reset" in guest.check("devlink dev param show")
    assert "Syndrome: 0" in guest.check(
        f"devlink health diagnose pci/{PF} reporter fw")


@pytest.mark.independent
def test_mstconfig(config):
    with harness.running(config(1, "-nv", ["vfs=4"])) as [guest]:
        def total():
            return guest.check(f"cat {DEVICES}/{PF}/sriov_totalvfs || true")

        assert "maximum allowed 4" in guest.check(
            f"! {MSTCONFIG} set NUM_OF_VFS=5")
        guest.check(f"{MSTCONFIG} set NUM_OF_VFS=2 LINK_TYPE_P1=IB")
        reset_and_rescan(guest, "flr")
        assert settings(guest)["NUM_OF_VFS"] == ("4", "4", "2")
        assert total() == "4\n"

        reset_and_rescan(guest, "bus")
        guest.migrate()
        assert settings(guest)["LINK_TYPE_P1"] == ("ETH(2)", "IB(1)", "IB(1)")
        assert total() == "2\n"
        guest.check(f"echo 2 > {DEVICES}/{PF}/sriov_numvfs")
        assert guest.check("cat /sys/class/infiniband/*/ports/1/link_layer"
                           ) == "InfiniBand\n" * 3
        assert table(guest, f"mstlink --device {PF}")["Speed"] == "IB-EDR"
        guest.check(f"echo 0 > {DEVICES}/{PF}/sriov_numvfs")

        guest.check(f"{MSTCONFIG} reset; {MSTCONFIG} set SRIOV_EN=0")
        reset_and_rescan(guest, "bus")
        assert "No such file" in total()
        assert guest.check(f"ls {DEVICES}/{PF}/net") == "eth0\n"
        harness.assert_quiet(guest)


@pytest.mark.independent
@pytest.mark.parametrize("ports", [1, 2])
def test_fw_activate(config, ports):
    with harness.running(config(
            1, f"-activate{ports}", ["vfs=4"],
            second_netdev=USER_NETWORK if ports == 2 else None)) as [guest]:
        activate = f"devlink dev reload pci/{PF} action fw_activate"
        guest.check(f"{MSTCONFIG} set NUM_OF_VFS=3; {activate}")
        until(guest, f"[ $(ls /sys/class/infiniband | wc -l) = {ports} ] && "
              f"[ $(dmesg | grep -c MLX5E:) -ge {ports} ]")
        assert settings(guest)["NUM_OF_VFS"] == ("4", "3", "3")
        harness.assert_quiet(guest, RESTARTING)
