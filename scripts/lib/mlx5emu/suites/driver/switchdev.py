# SPDX-License-Identifier: GPL-2.0-or-later
"""The e-switch in switchdev mode, as far as Debian's own kernels have it."""

from . import vfs
from .datapath import C_TAGS, PROMISCUOUS
from .management import DEVLINK, traced
from .rig import (DEBUGFS, DEVICES, DRIVER, SECOND_PF, End, Rig, case, expect,
                  same)

# What the driver says on any card
ENTERING = [C_TAGS, "Disabling HW_VLAN CTAG FILTERING, not supported in",
            "E-Switch: MPFS/FDB active$", PROMISCUOUS]
PINGS = 30


def enter(rig: Rig, count: int) -> list[str]:
    """Return the names of the VFs' representors."""
    vfs.enable(rig, count)
    rig.spoiled.add(rig.here)
    rig.here(f"devlink dev eswitch set {DEVLINK} mode switchdev")
    ports = rig.here.json("devlink --json port show")["port"]
    names = [ports[f"{DEVLINK}/{index + 1}"]["netdev"]
             for index in range(count)]
    rig.here(f"for each in eth0 {' '.join(names)}; "
             "do ip link set $each up; done")
    return names


def slow_path(rig: Rig, vf: End, representor: str, address: str) -> int:
    """How many of some pings come to the representor"""
    vf.await_reach(address)
    with rig.here.counted(representor) as growth:
        vf.shows(f"ping -c {PINGS} -i 0.01 {address}", " 0% packet loss")
    return growth["rx_packets"]


@case(*ENTERING, rdma=False)
def representor(rig: Rig) -> None:
    [name] = enter(rig, 1)
    vf = vfs.hand_out(rig, 0)
    vf.cannot_reach(rig.peer.address)
    rig.here(f"""ethtool -L {name} combined 1; ethtool -G {name} rx 256
        ethtool -C {name} adaptive-rx off rx-usecs 30
        ip link set {name} mtu 1600
        ip address add 192.0.2.9 peer {vf.address} dev {name}""")
    rig.here.shows("; ".join(f"ethtool -{option} {name}" for option in "ilgc"),
                   "driver: mlx5e_rep", r"Combined:\s+1$", r"^RX:\s+256$",
                   r"^rx-usecs:\s+30$")
    expect(slow_path(rig, vf, name, "192.0.2.9") >= PINGS)
    [seen] = rig.here.json(f"ip -json stats show dev {name} group offload "
                           "subgroup cpu_hit")
    expect(seen["stats64"]["rx"]["packets"] >= PINGS)
    rig.bring_up()
    rig.here.shows(f"devlink health diagnose {DEVLINK}/1 reporter vnic",
                   "nic_receive_steering_discard")
    for down in f"link set {name} down", f"link set {name} carrier off":
        rig.here(f"ip link set {name} up")
        vf.until("ip link show net1 | grep LOWER_UP")
        rig.here(f"ip {down}")
        vf.until("ip link show net1 | grep NO-CARRIER")
    rig.echo()


@case(*ENTERING)
def rdma_ports(rig: Rig) -> None:
    """Each representor is a port of the RDMA device too."""
    [name] = enter(rig, 1)
    rig.here.until(f"rdma link show | grep 'mlx5_0/2 .*ACTIVE.*netdev {name}'")
    rig.here.shows("rdma link show", r"mlx5_0/\d+ .*netdev eth0")
    rig.here.shows("ibv_devinfo -v -d mlx5_0 -i 2", "PORT_ACTIVE")


@case(*ENTERING, rdma=False)
def modes(rig: Rig) -> None:
    eswitch = f"devlink dev eswitch set {DEVLINK}"
    rig.here(f"devlink dev param set {DEVLINK} name esw_port_metadata "
             "value false cmode runtime")
    # Later, Linux 6.12 would leak the table that open representors use.
    rig.here(f"{eswitch} encap-mode none")
    enter(rig, 2)
    rig.here.shows(f"devlink dev eswitch show {DEVLINK}",
                   "mode switchdev .*encap-mode none")
    rig.here.refuses(f"{eswitch} inline-mode transport", "can't be set")
    rig.here(f"devlink port function set {DEVLINK}/1 "
             f"hw_addr {vfs.mac_of(7)} roce disable")
    pci = vfs.pci_of(rig, 0)
    rig.here.shows(f"""echo {pci} > {DRIVER}/bind
        cat {DEVICES}/{pci}/net/*/address
        devlink dev param show pci/{pci} name enable_roce
        echo {pci} > {DRIVER}/unbind""", vfs.mac_of(7), "value false")
    rig.here(f"{eswitch} mode legacy")
    expect("pcivf" not in rig.here("devlink port show"))


@case(*ENTERING, rdma=False)
def rates(rig: Rig) -> None:
    enter(rig, 2)
    rate = "devlink port function rate"
    traced(rig, f"""{rate} add {DEVLINK}/group tx_max 80mbit
        {rate} set {DEVLINK}/1 tx_max 40mbit parent group
        {rate} set {DEVLINK}/2 tx_max 20mbit
        {rate} show > /run/rates
        {rate} set {DEVLINK}/1 noparent; {rate} del {DEVLINK}/group
        echo 0 > {DEVICES}/{DEVLINK[4:]}/sriov_numvfs""",
           [f"esw_{kind}_qos_{verb}" for kind in ("group", "vport")
            for verb in ("create", "config", "destroy")])
    rig.here.shows("cat /run/rates", "1: .*tx_max 40Mbit parent group",
                   "group: .*tx_max 80Mbit")
    same(rig.objects("scheduling-element"), 0)


@case(*ENTERING, rdma=False)
def bridge(rig: Rig) -> None:
    rig.here.need_modules("bridge")
    names = enter(rig, 2)
    first, second = vfs.hand_out(rig, 0), vfs.hand_out(rig, 1)
    rig.here.change("ip address flush eth0; "
                    "ip link add switch up type bridge vlan_default_pvid 0",
                    "ip link delete switch")
    join = (f"for each in eth0 {' '.join(names)}; "
            "do ip link set $each master switch; done")
    rig.here(join)
    for address in second.address, rig.peer.address:
        first.await_reach(address)
    rig.here.until("[ $(bridge fdb show br switch | grep -c offload) -ge 3 ]")
    for address in second.address, rig.peer.address:
        expect(slow_path(rig, first, names[0], address) < 5)
    rig.here.shows(f"cat {DEBUGFS}/esw/bridge/switch/fdb", vfs.mac_of(0))

    # An entry that the adapter uses is kept, and an idle one ages out.
    ping = f"nsenter --net=/run/netns/vf0 ping -i 0.2 {second.address}"
    traced(rig, f"""ip link set {names[0]} nomaster; {join}
        ip link set switch type bridge ageing_time 300; {ping} -c 25
        while bridge fdb show br switch | grep {vfs.mac_of(0)}
        do sleep 0.5; done""",
           [f"esw_bridge_{name}" for name in (
               "vport_init", "vport_cleanup", "fdb_entry_init",
               "fdb_entry_refresh", "fdb_entry_cleanup")])


@case(*ENTERING, rdma=False)
def bonded_uplinks(rig: Rig) -> None:
    mode = f"devlink dev eswitch set pci/{SECOND_PF} mode"
    rig.here.change(f"{mode} switchdev", f"{mode} legacy")
    enter(rig, 1)
    vfs.bond(rig, "balance-xor")
    rig.here.shows(f"cat {DEBUGFS}/lag/type", "switchdev")
    rig.echo()
