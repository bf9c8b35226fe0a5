# SPDX-License-Identifier: GPL-2.0-or-later
"""The drivers' ways back from injected faults and from resets."""

from ...runtime.machine import MTU
from . import rdma
from .ethtool import use_one_channel
from .management import DEVLINK, traced
from .rig import (DEBUGFS, DEVICES, PF, PORT, SECOND_PF, Rig, case, expect,
                  same)

# What mlx5_core says when its firmware has stopped, and on its way back
RECOVERY = (r"^mlx5_core \S+: (poll_health|print_health_info|reset_fw_if_needed"
            r"|mlx5_(health_try_recover|error_sw_reset|wait_for_pages"
            r"|handle_bad_state|cmd_trigger_completions|sync_reset_\w+_event)"
            r"|poll_sync_reset):")
ERROR_CQE = ["Error cqe on ", "^WQE DUMP", "^[0-9a-f]{8}: "]


def _recoveries(rig: Rig, reporter: str) -> str:
    """A command that succeeds once the reporter has recovered again"""
    place = (DEVLINK if reporter.startswith("fw")
             else "auxiliary/mlx5_core.eth.0/65535")
    show = f"devlink health show {place} reporter {reporter}"
    count = int(rig.here(show).partition(" recover ")[2].split()[0])
    return f"{show} | grep 'healthy error .* recover {count + 1}'"


def _busiest(rig: Rig, kind: str, counter: str) -> int:
    """With one channel, it is the queue that all frames take."""
    use_one_channel(rig)
    rig.here(f"ping -c 50 -f -w 100 {rig.peer.address}")
    return int(max((queue for queue in rig.guest.inspect("counters")["queues"]
                    if queue["type"] == kind),
                   key=lambda queue: int(queue[counter]))["number"])


def _fail_queue(rig: Rig, reporter: str, kind: str, counter: str) -> None:
    number, recovered = _busiest(rig, kind, counter), _recoveries(rig, reporter)
    rig.guest.inject({"type": "cqe-error", "queue": number})
    rig.here.until(f"! ping -c 1 -W 0.2 {rig.peer.address}; {recovered}")
    rig.echo()


@case(*ERROR_CQE, "ERR CQE on SQ: ")
def send_queue_error(rig: Rig) -> None:
    _fail_queue(rig, "tx", "sq", "sends")


@case(*ERROR_CQE, "ERR CQE on RQ: ")
def receive_queue_error(rig: Rig) -> None:
    _fail_queue(rig, "rx", "rq", "receives")


@case("NETDEV WATCHDOG", "TX timeout", r"EQ 0x\w+: Cons", "Recovered .* eqes")
def lost_interrupt(rig: Rig) -> None:
    """The queue fills, and the watchdog finds the event that was missed."""
    _busiest(rig, "sq", "sends")
    recovered = _recoveries(rig, "tx")
    rig.guest.inject({"type": "interrupt-loss", "vector": 1})
    rig.here(f"for each in $(seq 300); do printf %1000s > "
             f"/dev/udp/{rig.peer.address}/9; done")
    rig.here.until(recovered)
    rig.echo()


@case(r"CQ error on CQN", r"QP \d+ error: ", link=None)
def cq_overrun(rig: Rig) -> None:
    tool = f"ibv_rc_pingpong -d mlx5_0 {rdma.by_gid(rig)} --events"
    rig.here.keep(tool)
    rig.here.until("ss -Htln | grep 18515")
    rig.guest.inject({"type": "cq-overrun", "queue": max(
        int(name, 0) for name in rig.here(
            f"grep -lx $(printf %#x $(pgrep ibv_rc_pingpong)) "
            f"{DEBUGFS}/CQs/*/pid | cut -d/ -f8").split())})
    rig.peer.keep(f"{tool} {rig.here.address}")
    rig.here.until("dmesg | grep 'CQ error on CQN.*syndrome 0x1'")


@case(link=None)
def page_requests(rig: Rig) -> None:
    total = f"{DEBUGFS}/pages/fw_pages_total"
    held = rig.here.number(f"cat {total}")
    for change in 300, -300:
        held += change
        rig.guest.inject({"type": "page-request", "pages": change})
        rig.here.until(f"grep -x {held} {total}")


@case(r"ALLOC_PD\(0x800\) op_mod\(0x0\) failed", link=None)
def failed_command(rig: Rig) -> None:
    failures = f"cat {DEBUGFS}/commands/ALLOC_PD/failed"
    before = rig.here.number(failures)
    rig.guest.inject({"type": "command-error", "command": "ALLOC_PD"})
    traced(rig, "! ibv_rc_pingpong -d mlx5_0", ["cmd"])
    same(rig.here.number(failures), before + 1)
    rdma.pingpong(rig)


@case(link=None)
def lost_packets(rig: Rig) -> None:
    rig.need_capability("retransmission_q_counters")
    rig.here(f"echo 0 > {PORT}/hw_counters/lifespan")
    noticed = f"cat {PORT}/hw_counters/out_of_sequence"
    before = rig.here.number(noticed)
    rig.guest.inject({"type": "packet-loss", "direction": "receive",
                      "skip": 200, "percent": 10, "times": 5})
    rig.undo.append(lambda: rig.guest.inject([]))
    rdma.pingpong(rig, options="--events --size 20000 --chk")
    expect(rig.here.number(noticed) > before)


def _works_again(rig: Rig) -> None:
    """Two ports that start at once may take each other's names."""
    rig.here.until(f"ip link set $(ls {DEVICES}/{PF}/net) mtu {MTU} up")
    rig.here(f"ip address replace {rig.here.address}/24 "
             f"dev $(ls {DEVICES}/{PF}/net)")
    rig.echo()


@case(RECOVERY)
def firmware_error(rig: Rig) -> None:
    rig.spoiled.add(rig.here)
    recovered = _recoveries(rig, "fw_fatal")
    rig.guest.inject({"type": "health-error"})
    rig.here.until(recovered)
    _works_again(rig)
    rig.rping()


@case(RECOVERY, rdma=False)
def function_level_reset(rig: Rig) -> None:
    """The driver is not told. It finds the adapter dead, and recovers."""
    rig.spoiled.add(rig.here)
    recovered = _recoveries(rig, "fw_fatal")
    rig.here(f"cd {DEVICES}/{PF}; echo flr > reset_method; echo 1 > reset")
    rig.here.until(recovered)
    _works_again(rig)


@case(RECOVERY, rdma=False)
def firmware_activation(rig: Rig) -> None:
    rig.spoiled.add(rig.here)
    allow = f"devlink dev param set {DEVLINK} name enable_remote_dev_reset"
    rig.here(f"{allow} value true cmode runtime")
    rig.here.shows(f"devlink dev reload {DEVLINK} action fw_activate",
                   "driver_reinit fw_activate")
    rig.here.until(f"devlink -s dev show pci/{SECOND_PF} | "
                   "grep -A4 remote_reload | grep 'unspecified 1'")
    _works_again(rig)
