# SPDX-License-Identifier: GPL-2.0-or-later
"""The adapter as a whole, through devlink, debugfs, sysfs and tracing."""

import shlex
from collections.abc import Sequence

from .rig import DEBUGFS, DEVICES, PF, Rig, case, expect, same

DEVLINK = f"pci/{PF}"


def traced(rig: Rig, script: str, events: Sequence[str]) -> None:
    """ftrace, perf and BPF must all see the script cause these events."""
    counts = rig.here.json("python3 /host/tracepoints.py bash -ec "
                           f"{shlex.quote(script)} 2> /run/traced || "
                           "{ cat /run/traced; false; }")
    for name in events:
        by_ftrace, by_perf, by_bpf = counts[f"mlx5_{name}"]
        expect(0 < by_ftrace <= by_perf <= by_bpf)


@case(link=None)
def versions(rig: Rig) -> None:
    running = rig.here.json(f"devlink --json dev info {DEVLINK}")[
        "info"][DEVLINK]["versions"]["running"]["fw.version"]
    same(rig.here("cat /sys/class/infiniband/mlx5_0/fw_ver"), running)
    rig.here.shows("cd /sys/class/infiniband/mlx5_0; "
                   "grep . board_id hca_type hw_rev fw_pages reg_pages",
                   r"^hca_type:MT41\d\d$", "^board_id:.", "^fw_pages:[1-9]")


@case()
def temperature(rig: Rig) -> None:
    rig.here.shows(f"cd {DEVICES}/{PF}/hwmon/*; grep . temp1_{{label,input,"
                   "crit,highest}; echo 1 > temp1_reset_history",
                   "label:asic", "input:45000")


@case(link=None)
def health(rig: Rig) -> None:
    rig.here.shows(f"devlink health diagnose {DEVLINK} reporter fw",
                   "Syndrome: 0")


@case()
def queue_health(rig: Rig) -> None:
    queues = rig.here.number("ls -d /sys/class/net/eth0/queues/rx-* | wc -l")
    for reporter, key in ("tx", "SQs"), ("rx", "RQs"):
        found = rig.here.json("devlink -j health diagnose "
                              f"auxiliary/mlx5_core.eth.0/65535 reporter "
                              f"{reporter}")[key]
        same([queue["HW state"] for queue in found], [1] * queues)
    rig.here.shows(f"devlink health diagnose {DEVLINK} reporter vnic",
                   "nic_receive_steering_discard")


@case(rdma=False)
def parameters(rig: Rig) -> None:
    def apply(**settings: object) -> None:
        for name, value in settings.items():
            rig.here(f"devlink dev param set {DEVLINK} name {name} "
                     f"value {value} cmode driverinit")
        rig.here(f"devlink dev reload {DEVLINK}")

    rig.spoiled.add(rig.here)
    for name in "io_eq_size", "fdb_large_groups":
        rig.here.refuses(f"devlink dev param set {DEVLINK} name {name} "
                         "value 9999 cmode driverinit", "Invalid|Unsupported")
    rig.here.refuses(f"devlink dev param set {DEVLINK} name flow_steering_mode "
                     "value smfs cmode runtime", "not supported")
    rig.here(f"devlink dev param set {DEVLINK} name flow_steering_mode "
             "value dmfs cmode runtime")
    apply(io_eq_size=128, event_eq_size=256, fdb_large_groups=4,
          enable_roce="false")
    rig.here.shows(f"cat {DEBUGFS}/EQs/*/num_eqes", "^0x100$", "^0x200$")
    rig.here.shows(f"ls {DEVICES}/{PF}", "^mlx5_core.eth", "^mlx5_core.rdma")
    apply(enable_rdma="false", enable_eth="false")
    expect("mlx5_core." not in rig.here(f"ls {DEVICES}/{PF}"))


@case(link=None)
def queues_in_debugfs(rig: Rig) -> None:
    """The driver asks the adapter for each of these values."""
    held = rig.guest.inspect("objects")
    for kind in "eq", "cq", "qp":
        folder = f"{DEBUGFS}/{kind.upper()}s"
        listed = {int(name, 0) for name in rig.here(f"ls {folder}").split()}
        expect(listed and listed <= {each["number"] for each in held
                                     if each["type"] == kind})
        rig.here.shows(f"cd {folder}/{min(listed):#x}; grep . *",
                       "^state:RTS" if kind == "qp" else r"^num_.qes:0x[1-9]")


@case(link=None)
def commands_in_debugfs(rig: Rig) -> None:
    statistics = f"{DEBUGFS}/commands/QUERY_ADAPTER"
    # QUERY_ADAPTER's answer has the vendor's PCI id, and then the board's.
    answer = rig.here(f"""cd {DEBUGFS}/cmd; echo 0 > {statistics}/reset
        printf '\\1\\1%014d' | tr 0 '\\0' | dd of=in bs=16 iflag=fullblock
        echo 272 > out_len; echo -n go > run
        dd if=out bs=272 count=1 status=none | tr -cd '[:print:]'
        cat out_len > /dev/null""")
    expect(rig.here("cat /sys/class/infiniband/mlx5_0/board_id") in answer)
    rig.here.shows(f"cd {statistics}; grep -H . n average failed "
                   "../slots_inuse", "^n:1$", "^average:[1-9]", "^failed:0$")


@case()
def steering_tracepoints(rig: Rig) -> None:
    traced(rig, """ethtool -K eth0 ntuple on
        ethtool -N eth0 flow-type udp4 dst-port 70 action 0 loc 0
        ethtool -N eth0 delete 0; ethtool -K eth0 ntuple off""",
           [f"fs_{verb}_{kind}" for verb in ("add", "del")
            for kind in ("ft", "fg", "rule")] + ["fs_set_fte", "fs_del_fte"])


@case(link=None)
def unloading(rig: Rig) -> None:
    listener = rig.here.keep("stdbuf -oL ibv_asyncwatch -d mlx5_0")
    rig.here.until(f"grep 'async event FD' /host/{listener}.out")
    rig.here("modprobe --remove mlx5_ib mlx5_core")
    same(rig.guest.inspect("objects"), [])
    rig.here.until(f"grep IBV_EVENT_DEVICE_FATAL /host/{listener}.out")
    rig.bring_up()
    rig.rping()
