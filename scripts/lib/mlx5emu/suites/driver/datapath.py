# SPDX-License-Identifier: GPL-2.0-or-later
"""Frames: the kinds of queue, filters, tunnels, XDP and timestamps."""

import re

from .ethtool import set_flag
from .rig import PF, Rig, case, expect, same

INNER = "198.51.100"
STRANGER, GROUP = "02:00:00:00:00:09", "01:00:5e:00:00:09"
PROMISCUOUS = "S-tagged traffic will be dropped while C-tag"
C_TAGS = "Dropping C-tag vlan stripping offload due to S-tag"


def _set_mtu(rig: Rig, mtu: int) -> None:
    for end in rig.ends:
        old = end("cat /sys/class/net/eth0/mtu")
        end.change(f"ip link set eth0 mtu {mtu}", f"ip link set eth0 mtu {old}")


def _each_receive_queue(rig: Rig) -> list[str]:
    """The commands that choose each kind, the driver's own choice last"""
    flag = "ethtool --set-priv-flags eth0 rx_striding_rq"
    if not re.search("rx_striding_rq *: on",
                     rig.here("ethtool --show-priv-flags eth0")):
        return ["true"]
    rig.undo.append(lambda: rig.here(f"{flag} on"))
    return [f"{flag} off", f"{flag} on"]


@case()
def frame_sizes(rig: Rig) -> None:
    choices = _each_receive_queue(rig)
    for mtu, counter in (1500, "1024_to_1518"), (9000, "8192_to_10239"):
        _set_mtu(rig, mtu)
        for choice in choices:
            rig.here(choice)
            with rig.here.counted() as growth:
                rig.here.echo(rig.peer, rig.peer.guest.config.address6)
            expect(growth[f"rx_{counter}_bytes_phy"] > 10)


@case("Disabling rxhash, not supported when CQE compress")
def compressed_cqes(rig: Rig) -> None:
    for choice in _each_receive_queue(rig):
        rig.here(choice)
        with rig.for_a_while(), rig.here.counted() as growth:
            set_flag(rig, "rx_cqe_compress", True)
            rig.echo()
        expect(growth["rx_cqe_compress_pkts"])


@case()
def multi_packet_send(rig: Rig) -> None:
    rig.need_capability("enhanced_multi_pkt_send_wqe")
    for on in True, False:
        with rig.here.counted() as growth:
            rig.here.send(rig.peer.address, 9, 50)
        same(growth["tx_mpwqe_pkts"] >= 50, on)
        if on:
            set_flag(rig, "skb_tx_mpwqe", False)


def _add_links(rig: Rig, kind: str) -> None:
    """In `kind`, {0} is an end's own address, and {1} the other's."""
    for number, (end, other) in enumerate((rig.ends, rig.ends[::-1]), 1):
        end.change("ip link add name inner up "
                   + kind.format(end.address, other.address) +
                   f"; ip address add {INNER}.{number}/24 dev inner",
                   "ip link delete inner")


@case()
def vlan(rig: Rig) -> None:
    _add_links(rig, "link eth0 type vlan id 7")
    with rig.here.counted() as growth:
        rig.here.echo(rig.peer, f"{INNER}.2")
    expect(growth["tx_added_vlan_packets"] and
           growth["rx_removed_vlan_packets"])


@case(C_TAGS)
def service_vlan(rig: Rig) -> None:
    for end in rig.ends:
        end.change("true", "ethtool -K eth0 rxvlan on")
    _add_links(rig, "link eth0 type vlan protocol 802.1ad id 8")
    rig.here.echo(rig.peer, f"{INNER}.2")


def _tunnel(rig: Rig, kind: str) -> None:
    _add_links(rig, f"type {kind} local {{0}} remote {{1}}")
    set_flag(rig, "rx_no_csum_complete", True)
    with rig.here.counted() as growth:
        rig.here.echo(rig.peer, f"{INNER}.2")
    expect(growth["tx_tso_inner_packets"] and growth["tx_csum_partial_inner"])
    expect(growth["rx_csum_unnecessary_inner"])


@case()
def vxlan(rig: Rig) -> None:
    _tunnel(rig, "vxlan id 5 dstport 8472 udpcsum")
    rig.here.shows("ethtool --show-tunnels eth0", "port 8472, vxlan")


@case()
def gre(rig: Rig) -> None:
    _tunnel(rig, "gretap key 9")


def _receives(rig: Rig, mac: str) -> bool:
    rig.peer(f"ip neighbour replace 192.0.2.99 dev eth0 lladdr {mac}")
    with rig.here.counted() as growth:
        # The driver changes its filters in a worker.
        rig.peer("sleep 1; ping -c 30 -i 0.01 -W 0.1 192.0.2.99 || true")
    return growth["rx_packets"] >= 30


@case(PROMISCUOUS)
def address_filters(rig: Rig) -> None:
    for do, undo, wanted in (
            ("true", "true", (False, False)),
            ("ip link set eth0 promisc on", "ip link set eth0 promisc off",
             (True, True)),
            ("ip link set eth0 allmulticast on",
             "ip link set eth0 allmulticast off", (False, True)),
            (f"bridge fdb add {STRANGER} dev eth0",
             f"bridge fdb delete {STRANGER} dev eth0", (True, False))):
        with rig.for_a_while():
            rig.here.change(do, undo)
            same((_receives(rig, STRANGER), _receives(rig, GROUP)), wanted)


@case()
def own_address(rig: Rig) -> None:
    old = rig.here("cat /sys/class/net/eth0/address")
    rig.peer.change("true", "ip neighbour flush dev eth0")
    rig.here.change(f"ip link set eth0 address {STRANGER}",
                    f"ip link set eth0 address {old}")
    expect(_receives(rig, STRANGER))


# Not on purpose: Linux 6.12 gives the traps' RQ no key to end its lists with.
@case(r"rq \w+: segment \d of .* but lkey 0x0 does not exist.*\[wqe-key\]")
def traps(rig: Rig) -> None:
    """What the VLAN filter would drop comes to devlink."""
    def trapped() -> int:
        [[trap]] = rig.here.json(f"devlink -j -s trap show pci/{PF} trap "
                                 "ingress_vlan_filter")["trap"].values()
        return int(trap["stats"]["rx"]["packets"])

    rules = rig.objects("flow-entry")
    for name in "dmac_filter", "ingress_vlan_filter":
        action = f"devlink trap set pci/{PF} trap {name} action"
        rig.here.change(f"{action} trap", f"{action} drop")
    expect(rig.objects("flow-entry") >= rules + 2)
    rig.peer.change("ip link add link eth0 name inner up type vlan id 9; "
                    f"ip address add {INNER}.2/24 dev inner",
                    "ip link delete inner")
    before = trapped()
    rig.peer.send(f"{INNER}.255", 9, 20)
    expect(trapped() >= before + 20)


@case()
def arfs(rig: Rig) -> None:
    tables = ("for table in /proc/sys/net/core/rps_sock_flow_entries "
              "/sys/class/net/eth0/queues/rx-*/rps_flow_cnt; "
              "do echo {} > $table; done")
    rig.here.change("ethtool -K eth0 ntuple on; " + tables.format(1024),
                    "ethtool -K eth0 ntuple off; " + tables.format(0))
    before = rig.objects("flow-entry")
    # Whichever CPU a connection's hash picks, its reader is on the other too.
    server = rig.here.keep("""socat -u TCP-LISTEN:7,reuseaddr /dev/null &
        for cpu in 0 1 0 1 0 1; do taskset -pc $cpu $!; sleep 0.5; done
        kill $!""")
    rig.peer("socat -u /dev/zero "
             f"TCP:{rig.here.address}:7,retry=600,interval=0.1 || true")
    rig.here.finish(server)
    expect(rig.objects("flow-entry") > before)


def _xdp(rig: Rig, size: int, options: str = "") -> None:
    rig.here("mountpoint -q /sys/fs/bpf || mount -t bpf none /sys/fs/bpf")
    for action in "drop", "send", "redirect":
        rig.here.change("true", f"rm -f /sys/fs/bpf/{action}")
        rig.here(f"python3 /host/bpf.py {action} eth0 /sys/fs/bpf/{action} "
                 + options)
    choices = _each_receive_queue(rig)
    rig.here.change("true", "ip link set eth0 xdpdrv off")
    for choice in choices:
        rig.here(choice)
        for action, counter in (("drop", "rx_xdp_drop"),
                                ("send", "rx_xdp_tx_xmit"),
                                ("redirect", "tx_xdp_xmit")):
            rig.here("ip -force link set eth0 xdpdrv pinned "
                     f"/sys/fs/bpf/{action}")
            rig.peer.await_reach(rig.here.address)
            with rig.here.counted() as growth:
                rig.peer.send(rig.here.address, 7, 20, size,
                              "" if action == "drop" else "--expect-echo")
            same(growth[counter], 20)


@case()
def xdp(rig: Rig) -> None:
    _set_mtu(rig, 1500)
    _xdp(rig, 1000)


@case()
def xdp_with_fragments(rig: Rig) -> None:
    _set_mtu(rig, 9000)
    _xdp(rig, 8000, "fragments")


@case("Expected slowdown with XSK frame size")
def af_xdp(rig: Rig) -> None:
    rig.compile("xdp-mirror")
    _set_mtu(rig, 1500)
    rig.here.change("ethtool -X eth0 xfrm none equal 1",
                    "ethtool -X eth0 xfrm none default")
    for choice in _each_receive_queue(rig):
        rig.here(choice)
        with rig.here.counted() as growth:
            mirror = rig.here.keep("/host/xdp-mirror eth0 50 4096")
            rig.here.until(f"grep ready /host/{mirror}.out")
            rig.peer.await_reach(rig.here.address)
            rig.peer.send(rig.here.address, 7, 50, 1000, "--expect-echo")
            rig.here.finish(mirror)
        same((growth["rx_xsk_xdp_redirect"], growth["tx_xsk_xmit"]), (50, 50))


@case()
def clock(rig: Rig) -> None:
    rig.here.change("true", "phc_ctl -q eth0 -- freq 0 set")
    times = re.findall(r"clock time is (\d+)", rig.here(
        "phc_ctl -q eth0 -- set 1000000 freq 20000 get adj 50000 get"))
    same([int(each) // 1000 for each in times], [1000, 1050])
    rig.here.shows("phc_ctl -q eth0 -- freq cmp", r"offset is (20000|19999)\.",
                   "offset from CLOCK_REALTIME is")


@case()
def ptp(rig: Rig) -> None:
    tool = ("ptp4l -m -2 -i eth0 --logSyncInterval -3 --logAnnounceInterval -2 "
            "--logMinDelayReqInterval -3 --tx_timestamp_timeout 5000 "
            "--summary_interval -3 --announceReceiptTimeout 20")
    for end in rig.ends:
        end.change("true", "hwstamp_ctl -i eth0 -t 0 -r 0; "
                   "phc_ctl -q eth0 -- freq 0 set")
    rig.peer("phc_ctl -q eth0 set 1000000")
    rig.peer.keep(tool)
    client = rig.here.keep(f"{tool} --clientOnly 1")
    rig.here.until(f"grep 'UNCALIBRATED to SLAVE' /host/{client}.out")
    rig.here.shows("phc_ctl -q eth0 get", r"clock time is 1000\d\d\d\.")
    rig.here.shows("hwstamp_ctl -i eth0", "tx_type 1")
    rig.here.shows("ethtool -I --show-time-stamping eth0", r"tx_pkts: [1-9]")
