# SPDX-License-Identifier: GPL-2.0-or-later
"""Two guests on an InfiniBand cable, with OpenSM in the first."""

import re

import pytest

import harness
from harness import until
from mlx5emu.runtime import fabric, machine

pytestmark = pytest.mark.usefixtures("intact_frames")

PORT = "/sys/class/infiniband/mlx5_0/ports/1"
GUIDS = ["52540003004d5801", "52540003004d5802"]

# Each end is another model, so that one run covers two.
PAIRS = [("connectx5", "connectib"),
         pytest.param(("connectib", "connectx4"), marks=pytest.mark.full)]
RATES = {"connectx5": 100, "connectx4": 100, "connectib": 56}

TOOLS = ["send_bw", "write_bw", "read_bw", "send_lat", "write_lat", "read_lat"]


@pytest.fixture(scope="module", params=PAIRS, ids="-".join)
def models(request):
    return request.param


@pytest.fixture(scope="module")
def booted(config, models):
    with harness.running(*(
            config(node, f"-{model}", ["link=ib", f"model={model}"])
            for node, model in enumerate(models, 1))) as guests:
        yield guests


def lid(guest):
    return int(guest.check(f"cat {PORT}/lid"), 0)


def field(text, name):
    """A number from the output of smpquery, perfquery or saquery."""
    return int(re.search(rf"^\s*{name}:?\.+(\w+)", text, re.M)[1], 0)


def await_fabric(guests):
    for guest in guests:
        until(guest, f"grep -q ACTIVE {PORT}/state")
    until(guests[0], f"ping -c 1 -W 1 {guests[1].config.address}")


def restart_opensm(guests, options=""):
    manager = guests[0]
    manager.check("pkill --exact opensm")
    until(manager, "! pgrep --exact opensm")
    manager.check(f"rm /var/log/opensm.log; opensm --daemon {options}")
    until(manager, "grep -qs 'SUBNET UP' /var/log/opensm.log")
    await_fabric(guests)


def test_ibstat(guests, models):
    for guest, model, guid in zip(guests, models, GUIDS):
        text = guest.check("ibstat mlx5_0 1")
        for line in ["State: Active", "Physical state: LinkUp",
                     f"Rate: {RATES[model]}", f"SM lid: {lid(guests[0])}",
                     f"Port GUID: 0x{guid}", "Link layer: InfiniBand"]:
            assert line in text.splitlines()


def test_topology(guests):
    for guest in guests:
        links = re.findall(r'^\[1\]\((\w+)\)\s+"H-(\w+)"\[1\].*# lid (\d+)',
                           guest.check("ibnetdiscover"), re.M)
        assert sorted(links) == [(*GUIDS, str(lid(guests[0]))),
                                 (*GUIDS[::-1], str(lid(guests[1])))]
        assert guest.check("iblinkinfo").count("Active/  LinkUp") == 2


def test_smpquery(guests, models):
    asking, other = guests
    other.check("echo -n second > /sys/class/infiniband/mlx5_0/node_desc")
    for route in lid(other), "--Direct 0,1":
        assert "second" in asking.check(f"smpquery nodedesc {route}")
        node = asking.check(f"smpquery nodeinfo {route}")
        assert field(node, "PortGuid") == int(GUIDS[1], 16)
        assert field(node, "NumPorts") == (2 if models[1] == "connectib" else 1)
        assert field(asking.check(f"smpquery portinfo {route} 1"),
                     "Lid") == lid(other)
    assert " 0: 0xffff 0x0000" in asking.check(f"smpquery pkeys {lid(other)}")
    assert "IsSM" in other.check(f"smpquery portinfo {lid(asking)}")
    assert "SMINFO_MASTER" in other.check("sminfo")


def test_saquery(guests):
    asking = guests[1]
    assert sorted(re.findall(r"port_guid\.+0x(\w+)",
                             asking.check("saquery"))) == GUIDS
    path = asking.check(f"saquery --src-to-dst {lid(asking)}:{lid(guests[0])}")
    assert field(path, "dlid") == lid(guests[0])
    assert field(path, "mtu") & 0x3f == 5


def test_ibping(guests):
    server, client = guests
    job = server.start("ibping --Server")
    until(client, f"ibping -c 1 {lid(server)} | grep -q Pong")
    assert "3 received" in client.check(f"ibping -c 3 -f {lid(server)}")
    server.check("pkill ibping")
    server.wait(job)


def test_perfquery(guests):
    """Each end counts what was written, as it is seen from the other."""
    server, client = guests
    for asking, asked in guests, guests[::-1]:
        for counters in "", "--extended":
            asking.check(f"perfquery {counters} --Reset_only {lid(asked)} 1")
    harness.perftest(server, client, "write_bw", options="--size 65536")
    words = 50 * 65536 // 4
    sent = field(server.check(f"perfquery -x {lid(client)} 1"), "PortXmitData")
    received = field(client.check(f"perfquery {lid(server)} 1"), "PortRcvData")
    assert words < sent < 1.1 * words and words < received < 1.1 * words
    assert words < harness.counter(server, "port_rcv_data") < 1.1 * words
    assert field(client.check("perfquery"), "PortRcvErrors") == 0


@pytest.mark.parametrize("options", ["", "--gid-idx 0 --sl 5"])
@pytest.mark.parametrize("service", ["rc", "uc", "ud"])
def test_pingpong(guests, service, options):
    harness.pingpong(*guests, service, options=f"--events {options}")


def test_shared_receive_queues(guests):
    harness.pingpong(*guests, "srq", options="--events --num-qp 4")


@pytest.mark.parametrize("ip", [4, 6])
def test_rping(guests, ip):
    harness.rping(*guests, ip)


@pytest.mark.parametrize("tool", TOOLS)
def test_perftest(guests, tool):
    harness.perftest(*guests, tool, by_cm=tool == "send_bw")


def ping_and_copy(guests, address, size):
    server, client = guests
    until(client, f"ping -c 1 -W 1 {address}")
    client.check(f"ping -c 3 -i 0.1 -M do -s {size} {address}")
    job = server.start("socat -u TCP-LISTEN:7,reuseaddr - | sha256sum")
    digest = client.check(f"""
        head -c 2M /dev/urandom > /run/data
        socat -u OPEN:/run/data TCP:{address}:7,retry=50,interval=0.1
        sha256sum < /run/data""")
    assert server.finish(job) == digest


def set_mode(guests, netdev, mode, mtu):
    for guest in guests:
        guest.check(f"ip link set {netdev} down; "
                    f"echo {mode} > /sys/class/net/{netdev}/mode; "
                    f"ip link set {netdev} mtu {mtu} up")


@pytest.fixture
def ipoib_mode(guests, expected_noise):
    """ib_ipoib says these two whenever its mode is changed in this way."""
    expected_noise += ["enabling connected mode will cause multicast packet",
                       r"mtu > \d+ will cause multicast packet drops"]
    yield
    set_mode(guests, "ib0", "datagram", 2044)
    for guest in guests:
        guest.check(f"ip address replace {guest.config.address6}/64 dev ib0")
    await_fabric(guests)


@pytest.mark.parametrize("mode, mtu", [("datagram", 2044),
                                       ("connected", 65520)])
def test_ipoib(guests, ipoib_mode, mode, mtu):
    set_mode(guests, "ib0", mode, mtu)
    ping_and_copy(guests, guests[0].config.address, 1000)
    ping_and_copy(guests, guests[0].config.address, mtu - 28)


def test_a_join_that_outlasts_the_interface(guests):
    """The cause of harness.LATE_JOIN. A stopped OpenSM holds the join up."""
    manager, sender = guests
    manager.check("pkill -STOP --exact opensm")
    try:
        sender.check("echo | socat -u - UDP4-DATAGRAM:239.1.2.3:9,"
                     f"ip-multicast-if={sender.config.address}")
        going_down = sender.start("ip link set ib0 down")
        until(sender, "grep -qs ipoib_mcast_dev_flush "
              "/proc/$(pgrep --exact ip)/stack")
    finally:
        manager.check("pkill -CONT --exact opensm")
    sender.finish(going_down)
    messages = sender.take_kernel_messages()
    fabric.start_adapters(guests)
    await_fabric(guests)

    assert any(re.search(harness.LATE_JOIN, text) for text in messages)
    assert harness.unexpected(messages) == []


def test_partitions(guests):
    server, client = guests
    server.check("printf '%s\\n' 'Default=0x7fff, ipoib : ALL=full;' "
                 "'child=0x5, ipoib : ALL=full;' "
                 f"'alone=0x6 : 0x{GUIDS[1]}=full;' > /run/partitions")
    restart_opensm(guests, "--Pconfig /run/partitions")
    for guest in guests:
        guest.check(f"""
            ip link add link ib0 name ib0.5 up type ipoib pkey 0x8005
            ip address add 198.51.100.{guest.config.node}/24 dev ib0.5""")
    ping_and_copy(guests, "198.51.100.1", 1000)
    for guest in guests:
        guest.check("ip link delete ib0.5")

    # The client sends in a partition that the server is not in.
    index = client.check(f"cd {PORT}/pkeys; grep -l 0x8006 *").strip()
    tool = "ib_write_bw --CPU-freq --connection UC --iters 5 --size 8"
    harness.serve_and_call(server, client, tool,
                           f"{tool} --pkey_index {index} {machine.SUBNET}.1")
    assert server.inspect("counters")["port"]["drop-rdma-pkey"] == 5
    assert field(client.check(f"smpquery portinfo {lid(server)}"),
                 "PkeyViolations") == 5


def test_opensm_restarts(guests):
    """With two paths to each port, this time, and a key to manage them."""
    guests[0].check("echo 'm_key 0x1234' > /run/opensm.conf")
    restart_opensm(guests, "--lmc 1 --config /run/opensm.conf")
    for guest in guests:
        until(guest, f"grep -q 1 {PORT}/lid_mask_count")
    assert field(guests[0].check(f"smpquery -K portinfo {lid(guests[1]) + 1}"),
                 "Mkey") == 0x1234
    harness.rping(*guests)


@pytest.mark.parametrize("end", [0, 1])
def test_link_flap(guests, end):
    guests[end].qmp("set_link", name=machine.ADAPTER, up=False)
    until(guests[end], f"grep -q DOWN {PORT}/state")
    guests[end].qmp("set_link", name=machine.ADAPTER, up=True)
    until(guests[end], f"! grep -q DOWN {PORT}/state")
    await_fabric(guests)
    harness.rping(*guests)


def test_reload(guests):
    guests[1].check("modprobe --remove mlx5_ib mlx5_core", 180)
    assert guests[1].inspect("objects") == []
    fabric.start_adapters(guests)
    await_fabric(guests)


@pytest.mark.one_kernel
@pytest.mark.parametrize("models", PAIRS[:1], ids="-".join, indirect=True)
def test_a_slow_reload(guests):
    """The link comes up late in mlx5_ib's start, which then outlasts a sweep.

    The driver's own two SRQs are followed by IPoIB's, one for each port.
    """
    slow = guests[1]
    slow.check("modprobe --remove mlx5_ib mlx5_core", 180)
    slow.inject([{"type": "port-down"},
                 {"type": "port-up", "after": "CREATE_SRQ", "skip": 2},
                 {"type": "command-delay", "command": "CREATE_SRQ", "skip": 3,
                  "ms": 20000}])
    fabric.start_adapters(guests)
    assert slow.inspect("inject") == []
    await_fabric(guests)


def test_damaged_frames_are_counted(guests, expected_damage):
    """So the other tests would have noticed any. RC sends them again."""
    harness.pingpong_with_damage(*guests, 3)
    expected_damage["drop-ib-vcrc"] = 3
