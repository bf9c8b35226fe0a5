# SPDX-License-Identifier: GPL-2.0-or-later
"""The netdev's settings, through ethtool, dcb and tc."""

from ...runtime.machine import ADAPTER
from .rig import PF, Rig, case, expect, same


def set_flag(rig: Rig, name: str, on: bool) -> None:
    command = f"ethtool --set-priv-flags eth0 {name}"
    rig.here.change(f"{command} {'on' if on else 'off'}",
                    f"{command} {'off' if on else 'on'}")


def use_one_channel(rig: Rig) -> None:
    count = rig.here("ls -d /sys/class/net/eth0/queues/rx-* | wc -l")
    rig.here.change("ethtool --set-channels eth0 combined 1",
                    f"ethtool --set-channels eth0 combined {count}")


@case()
def identity(rig: Rig) -> None:
    version = rig.here("cat /sys/class/infiniband/mlx5_0/fw_ver")
    rig.here.shows("ethtool --driver eth0", "^driver: mlx5_core",
                   f"^firmware-version: {version} ", f"^bus-info: {PF}")
    rig.here.shows("ethtool --show-time-stamping eth0", "hardware-transmit",
                   r"(Hardware Clock|provider index): \d")
    rig.here.shows("ethtool eth0", "Wake-on: d", "Link detected: yes")
    rig.here.refuses("ethtool --change eth0 wol g", "Invalid|not supported")


@case()
def module_eeprom(rig: Rig) -> None:
    # Without netlink, ethtool makes the older calls.
    for tool in "ethtool", "ethtool --disable-netlink":
        rig.here.shows(f"{tool} --module-info eth0", "QSFP28", "MLX5EMU-DAC")


@case()
def self_test(rig: Rig) -> None:
    rig.here.shows("ethtool --test eth0", "result is PASS", "Loopback Test")


@case()
def channels(rig: Rig) -> None:
    use_one_channel(rig)
    rig.here.shows("ethtool --show-channels eth0", r"Combined:\s+1$")
    with rig.here.counted() as growth:
        rig.peer.send(rig.here.address, 0, 100)
    expect(growth["rx0_packets"] >= 100)
    rig.here.refuses("ethtool --set-channels eth0 combined 999", "maximum")


@case()
def rings(rig: Rig) -> None:
    rig.here.change("ethtool --set-ring eth0 rx 256 tx 128",
                    "ethtool --set-ring eth0 rx 1024 tx 1024")
    [ring] = rig.here.json("ethtool --json --show-ring eth0")
    same((ring["rx"], ring["tx"]), (256, 128))
    rig.echo()


@case()
def coalescing(rig: Rig) -> None:
    def change(settings: str) -> None:
        rig.here(f"ethtool --coalesce eth0 {settings}")
        rig.echo()

    rig.here.change("true", "ethtool --coalesce eth0 adaptive-rx on "
                    "adaptive-tx on")
    change("adaptive-rx off adaptive-tx off rx-usecs 50 tx-frames 7")
    rig.here.shows("ethtool --show-coalesce eth0", r"^rx-usecs:\s+50$",
                   r"^tx-frames:\s+7$")
    queue = "ethtool --per-queue eth0 queue_mask 1"
    rig.here(f"{queue} --coalesce rx-usecs 20")
    rig.here.shows(f"{queue} --show-coalesce", r"^rx-usecs:\s+20$")
    for way in "rx", "tx":
        set_flag(rig, f"{way}_cqe_moder", True)
    change("adaptive-rx on adaptive-tx on")
    rig.here.shows("ethtool --show-coalesce eth0", "RX: on +TX: on")


@case("Not supported link mode")
def link_modes(rig: Rig) -> None:
    rig.here.change("ethtool --change eth0 speed 25000 autoneg off",
                    "ethtool --change eth0 autoneg on")
    for end in rig.ends:
        end.until("grep -x 25000 /sys/class/net/eth0/speed")
    rig.here.change("ethtool --set-fec eth0 encoding baser",
                    "ethtool --set-fec eth0 encoding auto")
    rig.here.until("ethtool -I --show-fec eth0 | grep 'Active.*BaseR'")
    rig.here.refuses("ethtool --change eth0 speed 10 autoneg off", "failed")
    rig.echo()


@case()
def pulled_cable(rig: Rig) -> None:
    rig.pull_cable(ADAPTER)
    rig.here.until("ethtool -I eth0 | grep 'detected: no (No cable)'")
    rig.here.until("rdma link show mlx5_0/1 | grep 'state DOWN'")


@case()
def pause(rig: Rig) -> None:
    rig.here.change("ethtool --pause eth0 rx off", "ethtool --pause eth0 rx on")
    rig.here.shows("ethtool -I --show-pause eth0", r"RX:\s+off\s+TX:\s+on",
                   "rx_pause_frames")


@case()
def standard_statistics(rig: Rig) -> None:
    def counts() -> list[int]:
        [groups] = rig.here.json("ethtool --json -S eth0 --all-groups")
        [link] = rig.here.json("ip -json -s -s link show eth0")
        whole, queues = rig.here.json("python3 /host/netlink.py queues eth0")
        return [groups["eth-mac"]["FramesReceivedOK"],
                link["stats64"]["rx"]["packets"], whole[0], queues[0]]

    before = counts()
    rig.peer.send(rig.here.address, 9, 200)
    for old, new in zip(before, counts()):
        expect(200 <= new - old < 250)


@case()
def rss(rig: Rig) -> None:
    rig.here.change("ethtool --rxfh eth0 xfrm none weight 0 1",
                    "ethtool --rxfh eth0 xfrm none default hfunc toeplitz")
    with rig.here.counted() as growth:
        rig.peer.send(rig.here.address, 0, 100)
    expect(growth["rx1_packets"] >= 100)

    key = ":".join(f"{(37 * index + 11) % 256:02x}" for index in range(40))
    for function in "xor", f"toeplitz hkey {key}":
        rig.here(f"ethtool --rxfh eth0 xfrm none equal 2 hfunc {function}")
        with rig.here.counted() as growth:
            rig.peer.send(rig.here.address, 0, 300)
        expect(min(growth["rx0_packets"], growth["rx1_packets"]) > 50)
    rig.here.shows("ethtool --show-rxfh eth0", key)

    # No frame is lost while the key changes.
    rig.peer.await_reach(rig.here.address)
    changes = rig.here.start(f"""until [ -e /run/pinged ]; do
        ethtool --rxfh eth0 hkey {key[::-1]}; ethtool --rxfh eth0 hkey {key}
        done; rm /run/pinged""")
    try:
        rig.peer.shows(f"ping -q -l 32 -c 500 -i 0.005 {rig.here.address}",
                       " 500 received")
    finally:
        rig.here("touch /run/pinged")
        rig.here.finish(changes)

    fields = "ethtool --config-ntuple eth0 rx-flow-hash udp4"
    rig.here.change(f"{fields} sd", f"{fields} sdfn")
    expect("L4" not in rig.here("ethtool -n eth0 rx-flow-hash udp4"))
    with rig.here.counted() as growth:
        rig.peer.send(rig.here.address, 0, 100)
    expect(max(growth["rx0_packets"], growth["rx1_packets"]) >= 100)


def _add_rule(rig: Rig, place: int, rule: str) -> None:
    rig.here.change(f"ethtool -N eth0 flow-type {rule} loc {place}",
                    f"ethtool -N eth0 delete {place}")


@case()
def ntuple_rules(rig: Rig) -> None:
    rig.here.change("ethtool -K eth0 ntuple on", "ethtool -K eth0 ntuple off")
    rules = ["udp4 dst-port 70 action 1", "udp4 dst-port 71 action -1",
             "tcp4 src-ip 198.51.100.9 dst-port 80 action 0",
             "tcp6 dst-ip 2001:db8::99 src-port 81 action 1",
             "udp6 dst-port 72 vlan 7 m 0xf000 action 0",
             "ip4 src-ip 198.51.100.8 l4proto 47 action 1",
             "ip6 src-ip 2001:db8::98 action -1",
             "ether dst 02:00:00:00:00:09 proto 0x88b5 action 1"]
    for place, rule in enumerate(rules):
        _add_rule(rig, place, rule)
    rig.here.shows("ethtool -n eth0", f"Total {len(rules)} rules",
                   "Dest port: 71")
    with rig.here.counted() as growth:
        rig.peer.send(rig.here.address, 70, 100)
        rig.peer.send(rig.here.address, 71, 50)
    expect(growth["rx1_packets"] >= 100 and growth["rx_packets"] < 150)
    expect(growth["rx_steer_missed_packets"] >= 50)


@case("Failed to send a RSS delete notification")
def rss_context(rig: Rig) -> None:
    rig.here.change("ethtool -K eth0 ntuple on", "ethtool -K eth0 ntuple off")
    number = rig.here("ethtool -X eth0 xfrm none context new").split()[-1]
    context = f"ethtool -X eth0 xfrm none context {number}"
    rig.here.change("true", f"ethtool -X eth0 context {number} delete")
    _add_rule(rig, 0, f"udp4 dst-port 70 context {number}")
    for queue, weights in enumerate(["1 0", "0 1"]):
        rig.here(f"{context} weight {weights}")
        rig.here.shows(f"ethtool -x eth0 context {number}", f"0: +{queue} ")
        with rig.here.counted() as growth:
            rig.peer.send(rig.here.address, 70, 100)
        expect(growth[f"rx{queue}_packets"] >= 100)


@case()
def without_offloads(rig: Rig) -> None:
    features = "ethtool -K eth0 " + " ".join(
        f"{name} {{0}}" for name in ("rx", "tx", "tso", "sg", "rxvlan",
                                     "txvlan", "rx-vlan-filter", "rxhash"))
    with rig.here.counted() as growth:
        rig.echo()
    expect(growth["tx_tso_packets"] and growth["rx_csum_complete"])
    rig.here.change(features.format("off"), features.format("on"))
    with rig.here.counted() as growth:
        rig.echo()
    expect(not growth["tx_tso_packets"] and not growth["rx_csum_complete"])


@case()
def dcb(rig: Rig) -> None:
    rig.here.change("""dcb pfc set dev eth0 prio-pfc 3:on
        dcb ets set dev eth0 tc-tsa all:strict 0:ets 1:ets \\
            tc-bw all:0 0:70 1:30 prio-tc all:0 3:1""", """
        dcb pfc set dev eth0 prio-pfc all:off
        dcb ets set dev eth0 tc-tsa all:strict tc-bw all:0 prio-tc all:0
        ethtool --pause eth0 rx on tx on""")
    pfc, ets = (rig.here.json(f"dcb --json {kind} show dev eth0")
                for kind in ("pfc", "ets"))
    same(pfc["prio_pfc"], [priority == 3 for priority in range(8)])
    same((ets["tc_bw"][:3], ets["prio_tc"][3]), ([70, 30, 0], 1))
    rig.here.shows("dcb dcbx set dev eth0 host cee ieee; "
                   "dcb dcbx show dev eth0", "host cee ieee")
    rig.echo()
    same(rig.here.json("python3 /host/netlink.py cee eth0"), {
        "state": 1, "pfc state": 1, "pfc": [0, 0, 0, 1, 0, 0, 0, 0],
        "first share": 70, "classes": [8], "has groups and pfc": [1, 1],
        "address": rig.here("cat /sys/class/net/eth0/address")})


@case()
def traffic_classes(rig: Rig) -> None:
    def queues() -> int:
        return rig.here.number("ls -d /sys/class/net/eth0/queues/tx-* | wc -l")

    rig.here.need_modules("sch_mqprio")
    before, mqprio = queues(), "tc qdisc add dev eth0 root mqprio hw 1"
    rig.here.change(f"{mqprio} num_tc 8", "tc qdisc delete dev eth0 root")
    same(queues(), 8 * before)
    rig.echo()
    rig.here(f"tc qdisc delete dev eth0 root; {mqprio} num_tc 2 map 1 "
             f"queues {before - 1}@0 1@{before - 1} mode channel")
    with rig.here.counted() as growth:
        rig.here.send(rig.peer.address, 0, 100)
    expect(growth[f"tx{before - 1}_packets"] >= 100)


@case()
def queue_rate(rig: Rig) -> None:
    limit = "/sys/class/net/eth0/queues/tx-0/tx_maxrate"
    before = rig.objects("rate")
    rig.here.change(f"echo 100 > {limit}", f"echo 0 > {limit}")
    same(rig.objects("rate"), before + 1)
    rig.echo()
