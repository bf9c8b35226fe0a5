# SPDX-License-Identifier: GPL-2.0-or-later
"""VFs under the legacy e-switch, and bonds of both ports."""

from functools import partial

from ...runtime.machine import ADAPTER, SECOND_PORT
from .datapath import PROMISCUOUS, STRANGER
from .rig import (DEBUGFS, DEVICES, DRIVER, PF, End, Lacking, Rig, case, expect,
                  same)

FIRST_ADDRESS = 10


def mac_of(index: int) -> str:
    return f"02:00:00:00:01:{index:02x}"


def pci_of(rig: Rig, index: int) -> str:
    return rig.here(f"basename $(readlink {DEVICES}/{PF}/virtfn{index})")


def enable(rig: Rig, count: int) -> None:
    """They get no driver yet."""
    if rig.here.number(f"cat {DEVICES}/{PF}/sriov_totalvfs 2> /dev/null || "
                       "echo 0") < count:
        raise Lacking(f"the adapter has fewer than {count} VFs")
    rig.here.change(f"""cd {DEVICES}/{PF}; echo 0 > sriov_drivers_autoprobe
        echo {count} > sriov_numvfs; echo 1 > sriov_drivers_autoprobe""",
                    f"echo 0 > {DEVICES}/{PF}/sriov_numvfs")


def hand_out(rig: Rig, index: int) -> End:
    """Into a namespace of its own"""
    name, pci = f"vf{index}", pci_of(rig, index)
    rig.here.change(f"ip netns add {name}", f"ip netns delete {name}")
    rig.here(f"""ip link set eth0 vf {index} mac {mac_of(index)}
        echo {pci} > {DRIVER}/bind
        ip link set $(ls {DEVICES}/{pci}/net) netns {name} name net1""")
    vf = End(rig, rig.guest, f"192.0.2.{FIRST_ADDRESS + index}", "net1", name)
    vf(f"ip link set net1 up; ip address add {vf.address}/24 dev net1")
    return vf


@case(PROMISCUOUS, rdma=False)
def settings(rig: Rig) -> None:
    def change(setting: str) -> None:
        rig.here(f"ip link set eth0 vf 0 {setting}")

    enable(rig, 2)
    vf = hand_out(rig, 0)
    vf.echo(rig.peer)
    [link] = rig.here.json("ip -json -s link show eth0")
    same(link["vfinfo_list"][0]["address"], mac_of(0))
    expect(link["vfinfo_list"][0]["stats"]["tx"]["tx_bytes"] > 300000)

    change("vlan 5 qos 3")
    vf.cannot_reach(rig.peer.address)
    change("vlan 0 spoofchk on")
    vf.await_reach(rig.peer.address)
    vf(f"ip link set net1 address {STRANGER}")
    vf.cannot_reach(rig.peer.address)
    change("spoofchk off")
    vf(f"ip link set net1 address {mac_of(0)} promisc on allmulticast on")

    rig.peer(f"ip neighbour replace 192.0.2.99 dev eth0 lladdr {STRANGER}")
    for trust in "on", "off":
        change(f"trust {trust}")
        with vf.counted() as growth:
            rig.peer("sleep 1; ping -c 30 -i 0.01 -W 0.1 192.0.2.99 || true")
        same(growth["rx_packets"] >= 30, trust == "on")

    for state, carrier in ("disable", 0), ("auto", 1):
        change(f"state {state}")
        vf.until(f"ip link show net1 | grep -c LOWER_UP | grep {carrier}")
    change("max_tx_rate 1000")
    expect(rig.objects("scheduling-element"))
    vf.await_reach(rig.peer.address)


@case(rdma=False)
def vepa(rig: Rig) -> None:
    """Frames between functions then go to the wire, where none turns back."""
    enable(rig, 1)
    vf = hand_out(rig, 0)
    vf.await_reach(rig.here.address)
    mode = "bridge link set dev eth0 self hwmode"
    rig.here.change(f"{mode} vepa", f"{mode} veb")
    rig.here.shows("bridge -d link show dev eth0", "hwmode VEPA")
    vf.cannot_reach(rig.here.address)


@case(rdma=False)
def interrupts(rig: Rig) -> None:
    enable(rig, 1)
    pci = pci_of(rig, 0)
    expect(rig.here.number(f"cat {DEVICES}/{PF}/sriov_vf_total_msix"))
    rig.here(f"echo 2 > {DEVICES}/{pci}/sriov_vf_msix_count; "
             f"echo {pci} > {DRIVER}/bind")
    same(rig.here(f"ls -d {DEVICES}/{pci}/net/*/queues/rx-* | wc -l"), "1")


def bond(rig: Rig, mode: str) -> None:
    for end in rig.ends:
        end.need_modules("bonding")
    rig.undo.append(rig.bring_up)
    if rig.uses_rdma:
        rig.undo += [partial(end.until, "ls /sys/class/infiniband/mlx5_1")
                     for end in rig.ends]
    rig.undo.append(partial(rig.on_both, "ip link delete bond"))
    rig.on_both(f"""ip address flush eth0
        ip link add bond type bond mode {mode} miimon 50
        for port in eth0 eth1
        do ip link set $port down; ip link set $port master bond; done
        ip link set bond up""")
    for end in rig.ends:
        end(f"ip address add {end.address}/24 dev bond")
    rig.here.until(f"grep -x active {DEBUGFS}/lag/state")


@case()
def balanced_bond(rig: Rig) -> None:
    bond(rig, "balance-xor")
    for end in rig.ends:
        end.until("cd /sys/class/infiniband/mlx5_bond_0/ports/1 && "
                  "grep ACTIVE state && grep :ffff: gids/[2-9]")
    rig.here.shows(f"cd {DEBUGFS}/lag; grep . *", "^type:roce", "^mapping:2:2",
                   "^members:0000:01:00.1")
    rig.rping()
    rig.pull_cable(SECOND_PORT)
    for end in rig.ends:
        end.until(f"grep -x 2:1 {DEBUGFS}/lag/mapping")
    rig.rping()


@case(rdma=False)
def backup_bond(rig: Rig) -> None:
    bond(rig, "active-backup primary eth0")
    rig.echo()
    rig.pull_cable(ADAPTER)
    for end in rig.ends:
        end.until(f"grep -x 1:2 {DEBUGFS}/lag/mapping")
    rig.echo()
