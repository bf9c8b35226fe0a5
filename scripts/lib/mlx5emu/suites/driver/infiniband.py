# SPDX-License-Identifier: GPL-2.0-or-later
"""What only an InfiniBand port has: management datagrams, and IPoIB."""

from ...runtime.machine import ADAPTER
from . import rdma, vfs
from .rig import DRIVER, PORT, Rig, case, expect, same


@case(link="ib")
def management_datagrams(rig: Rig) -> None:
    lid = rig.here.number(f"cat {PORT}/lid")
    rig.here("echo -n described > /sys/class/infiniband/mlx5_0/node_desc")
    rig.peer.shows(f"smpquery nodedesc {lid}", "described")
    rig.peer.shows(f"smpquery portinfo {lid}", "IsSM", rf"^Lid:\.+{lid}$")
    rig.peer.shows(f"smpquery pkeys {lid}", r"\b0: 0xffff")
    rig.peer.shows("saquery", rig.here(
        "tr -d : < /sys/class/infiniband/mlx5_0/node_guid"))
    for options in "", "--extended":
        rig.peer.shows(f"perfquery {options} {lid} 1", r"PortXmitData:\.+[1-9]")
    same(rig.here(f"cat {PORT}/pkeys/0"), "0xffff")


@case("enabling connected mode will cause multicast packet",
      r"mtu > \d+ will cause multicast packet drops", link="ib")
def ipoib(rig: Rig) -> None:
    mode = ("ip link set ib0 down; echo {} > /sys/class/net/ib0/mode; "
            "ip link set ib0 mtu {} up")
    rig.echo()
    for end in rig.ends:
        end.change(mode.format("connected", 65520),
                   mode.format("datagram", 2044))
    rig.echo()
    rig.here.shows(f"ping -c 1 -M do -s 60000 {rig.peer.address}", "1 received")


@case(link="ib")
def link_flap(rig: Rig) -> None:
    with rig.for_a_while():
        rig.pull_cable(ADAPTER)
        rig.here.until(f"grep DOWN {PORT}/state")
    for end in rig.ends:
        end.until(f"grep ACTIVE {PORT}/state")
    rig.rping()


@case(link="ib")
def transports(rig: Rig) -> None:
    for service in "rc", "uc", "ud":
        rdma.pingpong(rig, service, "--events --chk --sl 5")


@case(link="ib")
def virtual_function(rig: Rig) -> None:
    vfs.enable(rig, 1)
    guid = "02:00:00:00:00:00:00:01"
    rig.here(f"""for each in 'node_guid {guid}' 'port_guid {guid}' 'state auto'
                 do ip link set ib0 vf 0 $each; done
                 echo {vfs.pci_of(rig, 0)} > {DRIVER}/bind""")
    rig.here.shows("ip -s link show ib0", f"PORT_GUID {guid}, link-state auto")
    tool = "ibv_rc_pingpong --gid-idx 0 --chk --iters 50 --ib-dev"
    expect("fe80::200:0:0:1" in rig.pair(
        f"{tool} mlx5_1", f"{tool} mlx5_0 {rig.here.address}"))
    rig.here("ip link set ib0 vf 0 state disable")
    rig.here.until("grep DOWN /sys/class/infiniband/mlx5_1/ports/1/state")
