# SPDX-License-Identifier: GPL-2.0-or-later
"""mlx5_ib, through the rdma tool, debugfs, and the kernel's own users."""

from ...runtime.machine import ADAPTER
from .rig import DEBUGFS, PORT, Lacking, Rig, case, expect, same

TARGET = "/sys/kernel/config/nvmet"


def by_gid(rig: Rig) -> str:
    return "" if rig.guest.config.infiniband else "--gid-idx $MLX5EMU_GID"


def pingpong(rig: Rig, service: str = "rc", options: str = "") -> None:
    tool = f"ibv_{service}_pingpong -d mlx5_0 {by_gid(rig)} -n 50 {options}"
    same(rig.pair(tool, f"{tool} {rig.here.address}").count("50 iters in"), 2)


@case(link=None)
def resources(rig: Rig) -> None:
    rig.here.keep(f"ibv_srq_pingpong -d mlx5_0 {by_gid(rig)} -q 3")
    rig.here.until("ss -Htln | grep 18515")
    for kind, count in ("qp", 3), ("cq", 1), ("mr", 1), ("srq", 1):
        own = [each for each in rig.here.json(f"rdma -j -dd res show {kind}")
               if each.get("comm") == "ibv_srq_pingpon"]
        same(len(own), count)


@case(link=None)
def counters(rig: Rig) -> None:
    def reads() -> int:
        return rig.here.number(f"cat {PORT}/hw_counters/rx_read_requests")

    rig.need_capability("rts2rts_qp_counters_set_id")
    rig.here(f"echo 0 > {PORT}/hw_counters/lifespan")
    words = f"cat {PORT}/counters/port_rcv_data"
    before = reads(), rig.here.number(words)
    tool = ("ib_read_bw -d mlx5_0 --CPU-freq --iters 30 --size 4000 "
            + by_gid(rig).replace("idx", "index"))
    rig.pair(tool, f"{tool} {rig.here.address}")
    same(reads() - before[0], 30)
    expect(rig.here.number(words) > before[1])
    expect(rig.here.number(f"cat {PORT}/counters/port_rcv_packets") >= 30)

    # Each process's QPs then get a set of counters to themselves.
    mode = "rdma statistic qp set link mlx5_0/1 auto"
    rig.here.change(f"{mode} pid on", f"{mode} off")
    tool = f"ibv_rc_pingpong -d mlx5_0 {by_gid(rig)}"
    rig.here.keep(tool)
    rig.here.until("rdma statistic qp show | grep ibv_rc_pingpong")
    [own] = rig.here.json("rdma -j statistic qp show")
    same((own["rx_read_requests"], reads() - before[0]), (0, 30))


@case(link=None)
def key_cache(rig: Rig) -> None:
    entry = f"{DEBUGFS}/mr_cache/2"
    limit, before = rig.here(f"cat {entry}/limit"), rig.objects("mkey")
    size = rig.here.number(f"cat {entry}/size")
    rig.here.change(f"echo {size + 8} > {entry}/limit",
                    f"echo {limit} > {entry}/limit")
    rig.here(f"echo {size + 12} > {entry}/size")
    expect(rig.here.number(f"cat {entry}/cur") >= 12)
    expect(rig.objects("mkey") >= before + 12)


@case(link=None)
def shared_queues(rig: Rig) -> None:
    pingpong(rig, "srq", "--events --num-qp 4 --chk")
    tool = f"ibv_xsrq_pingpong -d mlx5_0 {by_gid(rig)} --events"
    same(rig.pair(tool, f"{tool} {rig.here.address}").count("success"), 2)


@case()
def flow_counters(rig: Rig) -> None:
    rig.compile("flow-actions", "-libverbs")
    program = rig.here.keep("/host/flow-actions 20")
    rig.here.until(f"grep . /host/{program}.out")
    rig.peer.send(rig.here.address, 70, 30)
    rig.peer.send(rig.here.address, 71, 20)
    same(rig.here.finish(program).splitlines()[1:],
         [f"dropped 30 {30 * 146}", f"tagged 20 {20 * 146}"])


@case()
def devx_events(rig: Rig) -> None:
    rig.compile("devx-events", "-lmlx5", "-libverbs")
    program = rig.here.keep("/host/devx-events")
    rig.here.until(f"grep -E 'ready|devx-events' /host/{program}.out")
    rig.pull_cable(ADAPTER)
    same(rig.here.finish(program).splitlines(),
         ["query 77 has status 0", "ready", "event 78 has type 9"])


@case(link=None)
def paging(rig: Rig) -> None:
    if "ODP_SUPPORT_IMPLICIT" not in rig.here("ibv_devinfo -v -d mlx5_0"):
        raise Lacking("the kernel offers no implicit on-demand paging")
    tool = (f"ibv_rc_pingpong -d mlx5_0 {by_gid(rig)} --size 20000 --events "
            "--iters 99999999")
    rig.here.keep(f"{tool} --iodp")
    rig.here.until("ss -Htln | grep 18515")
    rig.peer.keep(f"{tool} {rig.here.address}")
    rig.here.until("rdma statistic show mr | grep 'page_faults [1-9]'")


@case(link=None)
def connection_manager(rig: Rig) -> None:
    rig.rping()
    output = rig.pair(f"udaddy -b {rig.here.address}",
                      f"udaddy -s {rig.here.address}", by_cm=True)
    same(output.count("data transfers complete"), 2)


@case(link=None)
def multicast(rig: Rig) -> None:
    tool = "mckey -m 239.1.2.3 -C 5 -b"
    receiver = rig.here.keep(f"stdbuf -oL {tool} {rig.here.address}")
    rig.here.until(f"grep 'receiving data' /host/{receiver}.out")
    rig.peer(f"{tool} {rig.peer.address} -s")
    expect("data transfers complete" in rig.here.finish(receiver))


@case("nvme0: resetting controller", link=None)
def nvme(rig: Rig) -> None:
    """The target, which is the peer, receives through the kernel's SRQs."""
    rig.here.need_modules("nvme_rdma")
    rig.peer.need_modules("nvmet", "brd")
    rig.peer.change(f"""
        modprobe nvmet_rdma use_srq=Y srq_size=256
        cd {TARGET}; mkdir -p subsystems/disk/namespaces/1 ports/1
        echo 1 > subsystems/disk/attr_allow_any_host
        echo -n /dev/ram0 > subsystems/disk/namespaces/1/device_path
        echo 1 > subsystems/disk/namespaces/1/enable
        cd ports/1; echo rdma > addr_trtype; echo ipv4 > addr_adrfam
        echo 4420 > addr_trsvcid; echo {rig.peer.address} > addr_traddr
        ln -s {TARGET}/subsystems/disk subsystems/""", f"""
        cd {TARGET}; rm ports/1/subsystems/disk
        rmdir ports/1 subsystems/disk/namespaces/1 subsystems/disk""")
    rig.here.change(f"nvme connect -t rdma -a {rig.peer.address} -s 4420 "
                    "-n disk --keep-alive-tmo 120", "nvme disconnect -n disk")
    rig.here.until("ls /dev/nvme0n1")
    digest = rig.here("""head -c 2M /dev/urandom > /run/sent
        dd if=/run/sent of=/dev/nvme0n1 bs=256K oflag=direct status=none
        nvme reset /dev/nvme0
        dd if=/dev/nvme0n1 bs=256K count=8 iflag=direct status=none |
            cmp - /run/sent
        sha256sum < /run/sent""")
    same(rig.peer("head -c 2M /dev/ram0 | sha256sum"), digest)
