# SPDX-License-Identifier: GPL-2.0-or-later
"""The stock drivers under injected faults, and with lowered capabilities."""

import re

import pytest

import harness
from harness import driver_says, until
from mlx5emu.runtime import fabric, machine

pytestmark = pytest.mark.one_kernel

PING = f"ping -c 3 -i 0.2 -w 30 {machine.SUBNET}.254"

FIRMWARE_ERROR = [
    driver_says("poll_health", "Fatal error 5 detected"),
    *(driver_says("print_health_info", text) for text in (
        r"Health issue observed, firmware internal error, severity\(3\) ERROR:",
        r"(assert_\S+|hw_id|ext_synd|raw fw_ver) 0x\w+|time 0|irisc_index 0",
        r"fw_ver 16\.35\.0", "rfr 1", r"severity 3 \(ERROR\)",
        "synd 0x1: firmware internal error")),
    driver_says("mlx5_handle_bad_state",
                "Expected to see disabled NIC but it is full driver"),
    driver_says("reset_fw_if_needed", "Issuing FW Reset"),
]


def recovered(reporter):
    return (f"devlink health | grep -A1 -w 'reporter {reporter}' | "
            "grep -c 'state healthy error 1 recover 1'")


def test_send_queue_error(guest, expected_noise):
    guest.check("ethtool -L eth0 combined 1")
    guest.check(f"ping -c 50 -f {machine.SUBNET}.254")
    busiest = max((queue for queue in guest.inspect("counters")["queues"]
                   if queue["type"] == "sq"), key=lambda sq: sq["sends"])
    sq = f"{busiest['number']:#x}"
    expected_noise += [f"Error cqe on .* qn {sq}, opcode 0xd, syndrome 0x2,",
                       f"ERR CQE on SQ: {sq}$", "^WQE DUMP", r"^[0-9a-f]{8}: "]
    guest.inject({"type": "cqe-error", "queue": busiest["number"]})
    guest.check(f"ping -c 1 -w 1 {machine.SUBNET}.254 || true")
    until(guest, recovered("tx"))
    guest.check(PING)


def test_page_requests(guest):
    def pages():
        return int(guest.check("cat /sys/kernel/debug/mlx5/*/pages/"
                               "fw_pages_total"))

    guest.check("mount -t debugfs none /sys/kernel/debug")
    held = pages()
    for change in 300, -200, -100:
        held += change
        guest.inject({"type": "page-request", "pages": change})
        until(guest, f"grep -qx {held} /sys/kernel/debug/mlx5/*/pages/"
              "fw_pages_total")


def test_port_flap(guest):
    for fault, state in ("port-down", "DOWN"), ("port-up", "ACTIVE"):
        guest.inject({"type": fault})
        until(guest, f"grep -q {state} /sys/class/infiniband/*/ports/1/state")
    guest.check(PING)


def test_bad_link(guest):
    """Only the connection's packets: the set-up goes over TCP."""
    kinds = [{"type": "packet-loss"}, {"type": "packet-duplicate"},
             {"type": "packet-corrupt"}, {"type": "packet-delay", "ms": 2}]
    guest.inject([{**kind, "percent": 2, "times": 5} for kind in kinds])
    harness.pingpong(guest, guest, "rc", options="--events --size 20000")
    assert guest.inspect("inject") == []
    assert harness.counter(guest, "packet_seq_err") > 0


def test_fatal_health_error(guest, expected_noise):
    expected_noise += [*harness.RECOVERY, *FIRMWARE_ERROR]
    guest.inject({"type": "health-error"})
    until(guest, recovered("fw_fatal"))
    log = guest.check("dmesg --notime")
    assert [line for line in FIRMWARE_ERROR
            if not re.search(line, log, re.M)] == []
    fabric.start_adapters([guest])
    guest.check(PING)
    harness.pingpong(guest, guest, "rc")
    harness.rping(guest, guest)


def test_lowered_capabilities(config):
    """mlx5e sizes a striding RQ's CQ with no look at log_max_cq_sz."""
    lowered = ["bf=0", "log-max-cq-sz=13", "log-max-qp=12", "cqe-version=0",
               "atomic=0", "sctr-data-cqe=0", "striding-rq=0",
               "max-lso-cap=16", "wqe-inline-mode=0", "log-max-ra-req-qp=1",
               "roce-address-table-size=8", "uar-sz=1"]
    with harness.running(config(label="-lowered", properties=[
            f"cap-{setting}" for setting in lowered])) as [guest]:
        info = guest.check("ibv_devinfo --verbose")
        for line in (r"max_qp:\s+4096", r"max_cqe:\s+8191", "ATOMIC_NONE",
                     r"max_qp_rd_atom:\s+2$", r"gid_tbl_len:\s+8$"):
            assert re.search(line, info, re.M), line
        guest.check(PING)
        for service in "rc", "srq":
            harness.pingpong(guest, guest, service)
        harness.assert_quiet(guest)
