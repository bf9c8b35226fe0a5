# SPDX-License-Identifier: GPL-2.0-or-later
"""Stock drivers and tools on one adapter."""

import hashlib
import random
import re
import socket
from contextlib import contextmanager

import pytest

import harness
from mlx5emu.runtime import fabric, machine


@contextmanager
def traced(guest, pattern):
    """Collect the trace events of a `with` block into a list."""
    lines, start = [], guest.qemu_log.stat().st_size
    guest.qmp("trace-event-set-state", name=pattern, enable=True)
    yield lines
    guest.qmp("trace-event-set-state", name=pattern, enable=False)
    lines += guest.qemu_log.read_bytes()[start:].decode().splitlines()


def test_boots_without_tricks(guest):
    options = guest.check("cat /proc/cmdline")
    assert not re.search("maxcpus|mitigations", options)
    assert " la57 " in guest.check("cat /proc/cpuinfo")
    assert int(guest.check("nproc")) == guest.config.cpus


def test_identity(guest):
    assert "15b3:1017" in guest.check("lspci -n")
    info = guest.check("ibv_devinfo")
    assert re.search(r"state:\s+PORT_ACTIVE", info)
    assert re.search(r"node_guid:\s+5254:0003:004d:5801", info)


@pytest.mark.parametrize("mode", ["", "--events"])
@pytest.mark.parametrize("service", ["rc", "uc", "ud", "srq"])
def test_pingpong(guest, service, mode):
    harness.pingpong(guest, guest, service, options=mode)


def test_xrc_pingpong(guest):
    tool = "ibv_xsrq_pingpong --gid-idx 3 --num_tests 20"
    output = harness.serve_and_call(guest, guest, tool, f"{tool} localhost")
    assert output.count("success") == 2


def test_rping(guest):
    harness.rping(guest, guest)


@pytest.mark.parametrize("tool", ["send_bw", "write_bw", "read_bw",
                                  "atomic_bw"])
def test_perftest(guest, tool):
    harness.perftest(guest, guest, tool)


def test_blue_flame_size(guest):
    harness.compile_for(guest, "blue-flame-size", "-libverbs", "-lmlx5")
    assert guest.check("/host/blue-flame-size") == "256\n"


def test_rdma_core_uses_blue_flame_and_umr(guest):
    with traced(guest, "mlx5emu_wqe") as events:
        harness.pingpong(guest, guest, "rc")
    copied = [line for line in events
              if re.search("SEND .* from blue flame", line)]
    # A vCPU that is descheduled within a copy gets the ring's WQE instead.
    assert len(copied) > 100
    assert any(" UMR " in line for line in events)


def test_traces_have_names(guest):
    with traced(guest, "mlx5emu_*") as events:
        harness.rping(guest, guest)
    for pattern in (r"mlx5emu_command INIT2RTR_QP",
                    r"mlx5emu_qp_state .* rtr -> rts",
                    r"mlx5emu_doorbell_sq .* RDMA_READ",
                    r"mlx5emu_packet .* sends RC READ_RESPONSE_ONLY",
                    r"mlx5emu_packet .* receives UD SEND_ONLY dest 0x1 ",
                    r"mlx5emu_cqe .* RESP_SEND OK", r"mlx5emu_eqe .* COMP"):
        assert any(re.search(pattern, line) for line in events), pattern


def test_counters(guest):
    names = ["rx_write_requests", "port_xmit_packets", "port_rcv_packets"]
    before = [harness.counter(guest, name) for name in names]
    harness.perftest(guest, guest, "write_bw", options="--size 4096")
    # Each write is one packet and its ACK.
    assert [harness.counter(guest, name) - old
            for name, old in zip(names, before)] == [50, 100, 100]
    assert f"rx_write_requests {before[0] + 50} " in guest.check(
        "rdma statistic show link mlx5_0/1")


def test_a_qp_gets_its_own_counters(guest):
    guest.check("rdma statistic qp set link mlx5_0/1 auto type on")
    tool = "ib_read_bw --CPU-freq --gid-index 3 --run_infinitely"
    jobs = [guest.start(tool)]
    guest.check("until ss -Htln | grep -q 18515; do sleep 0.1; done", 60)
    jobs.append(guest.start(f"{tool} {guest.config.address}"))
    guest.check("""
        until rdma statistic qp show > /run/counters &&
              grep -q 'rx_read_requests [1-9]' /run/counters
        do sleep 0.1; done""", 60)

    # Killing them in mid-traffic tests the teardown as well.
    guest.check("pkill -KILL ib_read_bw")
    for job in jobs:
        guest.wait(job)
    guest.check("rdma statistic qp set link mlx5_0/1 auto off")


def test_ping(guest):
    guest.check(f"ping -c 3 -i 0.2 -w 20 -s 1400 {machine.SUBNET}.254")


def test_tcp(guest):
    """The peer is QEMU's user network, which checks every checksum."""
    data = random.Random(1).randbytes(8 << 20)
    guest.qmp("human-monitor-command",
              **{"command-line": "hostfwd_add wire tcp:127.0.0.1:0-"
                 f"{guest.config.address}:18515"})
    port = re.search(r"HOST_FORWARD\]\s+\d+\s+127.0.0.1\s+(\d+)", guest.qmp(
        "human-monitor-command", **{"command-line": "info usernet"}))[1]
    job = guest.start("socat -t 60 TCP-LISTEN:18515 "
                      "SYSTEM:'cat > /run/got; cat /run/got'")
    guest.check("until ss -Htln | grep -q 18515; do sleep 0.1; done", 60)

    with socket.create_connection(("127.0.0.1", int(port)), 120) as peer:
        peer.sendall(data)
        peer.shutdown(socket.SHUT_WR)
        echo = peer.makefile("rb").read()
    guest.finish(job)
    assert hashlib.sha256(echo).digest() == hashlib.sha256(data).digest()

    statistics = guest.check("ethtool -S eth0")
    for name in "tx_tso_packets", "tx_csum_partial", "rx_csum_complete":
        assert int(re.search(rf" {name}: (\d+)", statistics)[1]) > 0
    assert re.search(r"TcpInCsumErrors +0 ", guest.check("nstat -az"))


def test_link_follows_set_link(guest):
    for up in False, True:
        guest.qmp("set_link", name=machine.ADAPTER, up=up)
        guest.check(f"until grep -qx {int(up)} /sys/class/net/eth0/carrier;"
                    "do sleep 0.1; done", 60)


def test_reload(guest):
    for _ in range(2):
        with traced(guest, "mlx5emu_pages") as events:
            guest.check("modprobe --remove mlx5_ib mlx5_core")
        # The device reports what is still there at teardown as a leak.
        assert harness.take_reports(guest) == []
        assert guest.inspect("objects") == []
        assert events[-1].endswith("holding 0")

        fabric.start_adapters([guest])
        harness.pingpong(guest, guest, "rc")
