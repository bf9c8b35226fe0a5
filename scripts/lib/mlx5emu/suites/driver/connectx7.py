# SPDX-License-Identifier: GPL-2.0-or-later
"""What only a ConnectX-7 has: merging, traffic classes, software steering."""

import time
from functools import partial

from . import switchdev, vfs
from .management import DEVLINK
from .rig import DEBUGFS, Rig, case, expect, same
from .switchdev import ENTERING

own_case = partial(case, model="connectx7")

# It takes two seconds at the limit.
LIMIT, LIMITED_BYTES = "4mbit", 1_000_000


def _merging(rig: Rig, feature: str, counter: str) -> None:
    for end in rig.ends:
        old = end("cat /sys/class/net/eth0/mtu")
        end.change("ip link set eth0 mtu 1500", f"ip link set eth0 mtu {old}")
    rig.here.change(f"ethtool -K eth0 {feature} on",
                    f"ethtool -K eth0 {feature} off")
    for address in rig.peer.address, rig.peer.guest.config.address6:
        with rig.here.counted() as growth:
            rig.here.echo(rig.peer, address)
        expect(growth[counter] > 200_000)

    # What is not TCP passes as before.
    rig.here.shows("ping -c 3 -i 0.01 -s 4000 " + rig.peer.address,
                   " 0% packet loss")
    rig.rping()


@own_case()
def lro(rig: Rig) -> None:
    _merging(rig, "lro", "rx_lro_bytes")


@own_case()
def hardware_gro(rig: Rig) -> None:
    _merging(rig, "rx-gro-hw", "rx_gro_bytes")


def _seconds_to_send(rig: Rig, priority: int) -> float:
    server = rig.peer.keep("socat -u TCP-LISTEN:9,reuseaddr - | wc -c")
    rig.peer.until("ss -Htln | grep :9")
    started = time.monotonic()
    rig.here(f"head -c {LIMITED_BYTES} /dev/zero | "
             f"socat -u - TCP:{rig.peer.address}:9,priority={priority}")
    same(int(rig.peer.finish(server)), LIMITED_BYTES)
    return time.monotonic() - started


@own_case()
def htb(rig: Rig) -> None:
    rig.here.need_modules("sch_htb")
    add = "tc class add dev eth0 parent"
    with rig.for_a_while():
        rig.here.change("tc qdisc replace dev eth0 root handle 1: htb offload",
                        "tc qdisc delete dev eth0 root")
        rig.here(f"""{add} 1: classid 1:1 htb rate 1gbit
            {add} 1:1 classid 1:2 htb rate 1mbit ceil 1gbit
            {add} 1:1 classid 1:3 htb rate 1mbit ceil 1gbit
            {add} 1:1 classid 1:4 htb rate 1mbit ceil 1gbit
            tc class delete dev eth0 classid 1:2
            tc class change dev eth0 parent 1: classid 1:1 htb rate {LIMIT}
            ip link set eth0 down; ip link set eth0 up""")
        same(rig.objects("scheduling-element"), 4)
        rig.here.await_reach(rig.peer.address)
        with rig.here.counted() as growth:
            expect(_seconds_to_send(rig, 0x10004) > 1.9)
        expect(growth["qos_tx0_bytes"] > LIMITED_BYTES)
        rig.here("tc class delete dev eth0 classid 1:3; "
                 "tc class delete dev eth0 classid 1:4")
    same(rig.objects("scheduling-element"), 0)
    rig.bring_up()


@own_case()
def mqprio_rates(rig: Rig) -> None:
    rig.here.need_modules("sch_mqprio")
    with rig.for_a_while():
        rig.here.change(
            "tc qdisc replace dev eth0 root mqprio num_tc 2 map 0 1 "
            "queues 1@0 1@1 hw 1 mode channel shaper bw_rlimit "
            f"max_rate 1gbit {LIMIT}", "tc qdisc delete dev eth0 root")
        expect(_seconds_to_send(rig, 1) > 1.9)
    same(rig.objects("scheduling-element"), 0)


def _bridge_with_vlans(rig: Rig) -> None:
    """The first VF is in VLAN 7 without knowing it, and the second tags."""
    rig.here.need_modules("bridge", "8021q")
    names = switchdev.enter(rig, 2)
    first, second = vfs.hand_out(rig, 0), vfs.hand_out(rig, 1)
    rig.here.change("ip link add switch up type bridge vlan_filtering 1 "
                    "vlan_default_pvid 0", "ip link delete switch")
    rig.here(f"""for each in {' '.join(names)}
        do ip link set $each master switch; done
        bridge vlan add dev {names[0]} vid 7 pvid untagged
        bridge vlan add dev {names[1]} vid 7""")
    first.cannot_reach(second.address)
    second(f"""ip address flush net1
        ip link add link net1 name tagged up type vlan id 7
        ip address add {second.address}/24 dev tagged""")
    first.await_reach(second.address)
    rig.here.until("[ $(bridge fdb show br switch | grep -c offload) -ge 2 ]")
    expect(switchdev.slow_path(rig, first, names[0], second.address) < 5)
    rig.here(f"bridge vlan delete dev {names[1]} vid 7")
    first.cannot_reach(second.address)


def _steer(rig: Rig, mode: str) -> None:
    rig.spoiled.add(rig.here)
    rig.here(f"devlink dev param set {DEVLINK} name flow_steering_mode "
             f"value {mode} cmode runtime")


def _dumps_rules(rig: Rig) -> None:
    """The kinds of record: a domain, a table, a matcher and a rule"""
    rig.here.shows(f"cut -d , -f 1 {DEBUGFS}/steering/fdb/dmn_* | sort -u",
                   "^3000$", "^3100$", "^3200$", "^3300$")


@own_case(*ENTERING, rdma=False)
def smfs_bridge(rig: Rig) -> None:
    _steer(rig, "smfs")
    switchdev.bridge.steps(rig)
    _dumps_rules(rig)


@own_case(*ENTERING, rdma=False)
def smfs_bridge_with_vlans(rig: Rig) -> None:
    _steer(rig, "smfs")
    _bridge_with_vlans(rig)
    _dumps_rules(rig)


@own_case(*ENTERING, rdma=False)
def dmfs_bridge_with_vlans(rig: Rig) -> None:
    _steer(rig, "dmfs")
    _bridge_with_vlans(rig)
