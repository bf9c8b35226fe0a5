# SPDX-License-Identifier: GPL-2.0-or-later
"""The measurements, in groups that share their guests."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

from .. import paths
from ..runtime import layout, machine, start, vm
from ..steps import Step, output_of
from . import iperf, loop, perftest, vfs
from .perftest import INFINIBAND, MLX5, SOFT_ROCE
from .results import Goal, Results, Row

LARGE = 1 << 16
HUGE = 1 << 20
SIZES = [1 << bits for bits in (6, 9, 12, 14, 16, 18, 20)]
RATE = "k/s"
BUSY_QPS = 4096
IDLE_QPS = 10000
IDLE_KEYS = 100000
IDLE_SECONDS = 10
SETTLE_SECONDS = 5


def _compile(name: str, folder: Path, *libraries: str) -> Path:
    Step("bench-build", f"building {name}").run(
        ["cc", "-O2", "-Wall", "-Werror", "-o", folder / name,
         Path(__file__).with_name(f"{name}.c"), *libraries])
    return folder / name


def _against_soft_roce(found: Results, work: str, unit: str, goal: Goal | None,
                       run: Callable[[perftest.Device], float]) -> None:
    ours, theirs = found.sample(partial(run, MLX5), partial(run, SOFT_ROCE))
    found.rows.append(Row(work, unit, ours, SOFT_ROCE.title, theirs, goal))


def _against_host(found: Results, work: str, kind: str, goal: Goal,
                  run: Callable[[], float]) -> None:
    program = _compile("host-limits", paths.build_dir())
    ours, limit = found.sample(run, lambda: float(output_of([program, kind])))
    found.rows.append(Row(work, "MiB/s", ours, kind, limit, goal))


def one_adapter(config: machine.Config, found: Results) -> None:
    with perftest.guests(config, 1) as ends:
        for tool in "read_bw", "send_bw", "write_bw":
            _against_soft_roce(
                found, f"ib_{tool}, 64 KiB", "MiB/s", Goal(75),
                partial(perftest.bandwidth, ends, tool=tool, size=LARGE))
        _against_host(found, "ib_write_bw, 1 MiB", "memcpy", Goal(0.5),
                      partial(perftest.bandwidth, ends, MLX5, "write_bw", HUGE))
        _against_soft_roce(found, "64-byte writes", RATE, Goal(20),
                           partial(perftest.message_rate, ends))
        _against_soft_roce(
            found, "64-byte writes, in lists of 16", RATE, None,
            partial(perftest.message_rate, ends, options="--post_list 16"))
        _against_soft_roce(found, "ib_send_lat", "us",
                           Goal(1 / 25, at_most=True),
                           partial(perftest.latency, ends))

        def rate_with(check: str) -> float:
            ends[0].qmp("qom-set", path=machine.ADAPTER, property="check",
                        value=check)
            return perftest.message_rate(ends, MLX5)

        off, warn = found.sample(partial(rate_with, "off"),
                                 partial(rate_with, "warn"))
        found.rows.append(Row("64-byte writes, check=warn", RATE, warn,
                              "check=off", off, Goal(0.9)))


def no_blue_flame(config: machine.Config, found: Results) -> None:
    """A doorbell is then one store to the BAR, and not eight."""
    with perftest.guests(replace(config, properties=["cap-bf=0"]), 1) as ends:
        _against_soft_roce(found, "64-byte writes, cap-bf=0", RATE, None,
                           partial(perftest.message_rate, ends))
        _against_soft_roce(found, "ib_send_lat, cap-bf=0", "us", None,
                           partial(perftest.latency, ends))


def two_guests(config: machine.Config, found: Results) -> None:
    with perftest.guests(config, 2) as ends:
        work = "ib_write_bw, 64 KiB, two guests"
        run = partial(perftest.bandwidth, ends, tool="write_bw", size=LARGE)
        _against_soft_roce(found, work, "MiB/s", Goal(30), run)
        _against_host(found, work, "socket", Goal(0.7), partial(run, MLX5))
        _against_soft_roce(found, "ib_send_lat, two guests", "us",
                           Goal(1 / 5, at_most=True),
                           partial(perftest.latency, ends))


def infiniband(config: machine.Config, found: Results) -> None:
    """Both pairs are up at once, so that their runs can take turns."""
    native = replace(config, name="bench-ib", properties=["link=ib"])
    with (perftest.guests(native, 2) as ends,
          perftest.guests(config, 2) as roce_ends):
        for tool in "write_bw", "read_bw", "send_bw":
            ours, theirs = found.sample(
                partial(perftest.bandwidth, ends, INFINIBAND, tool, LARGE),
                partial(perftest.bandwidth, roce_ends, MLX5, tool, LARGE))
            found.rows.append(Row(f"ib_{tool}, 64 KiB, two guests, link=ib",
                                  "MiB/s", ours, "RoCE", theirs, Goal(0.8)))


def switch(config: machine.Config, found: Results) -> None:
    """It has a process of its own, and so each frame passes two sockets."""
    for link, device in ("eth", MLX5), ("ib", INFINIBAND):
        cabled = replace(config, properties=[f"link={link}"])
        with (perftest.guests(cabled, 2) as direct,
              perftest.guests(replace(cabled, layout=layout.one_switch([1, 2])),
                              2) as switched):
            ours, theirs = found.sample(*(
                partial(perftest.bandwidth, ends, device, "write_bw", LARGE)
                for ends in (switched, direct)))
        found.rows.append(Row(f"ib_write_bw, 64 KiB, a switch, link={link}",
                              "MiB/s", ours, "a cable", theirs, Goal(0.7)))


def ethernet(config: machine.Config, found: Results) -> None:
    with iperf.guest(config) as guest:
        lost_in_set_up = iperf.lost_frames(guest)
        ours, theirs = found.sample(partial(iperf.rate, guest, iperf.MLX5),
                                    partial(iperf.rate, guest, iperf.IGB))
        found.rows += [
            Row("iperf3 TCP between two ports", "Mbit/s", ours, "igb", theirs,
                Goal(2)),
            Row("Frames lost in those runs", "",
                [iperf.lost_frames(guest) - lost_in_set_up],
                goal=Goal(0, at_most=True))]


def merging(config: machine.Config, found: Results) -> None:
    config = replace(config, properties=["model=connectx7"])
    with iperf.guest(config) as guest:
        lro, gro, theirs = found.sample(
            partial(iperf.merged_rate, guest, "lro"),
            partial(iperf.merged_rate, guest, "rx-gro-hw"),
            partial(iperf.rate, guest, iperf.IGB))
        found.rows += [Row(f"iperf3 TCP, a ConnectX-7 with {name}", "Mbit/s",
                           ours, "igb", theirs, Goal(3))
                       for name, ours in (("LRO", lro), ("hardware GRO", gro))]


def sizes(config: machine.Config, found: Results) -> None:
    with perftest.guests(config, 1) as ends:
        found.curves["bandwidth", "ib\\\\_write\\\\_bw, MiB/s"] = {
            device.title: {size: perftest.bandwidth(ends, device, "write_bw",
                                                    size) for size in SIZES}
            for device in (MLX5, SOFT_ROCE)}
        found.curves["latency", "ib\\\\_send\\\\_lat, us"] = {
            device.title: {size: perftest.latency(ends, device, size)
                           for size in SIZES} for device in (MLX5, SOFT_ROCE)}


def _sends(guest: vm.Guest) -> list[int]:
    """Of the QPs that have sent most, in the order of their numbers."""
    busiest = sorted((queue["sends"], queue["number"]) for queue
                     in guest.inspect("counters")["queues"])[-BUSY_QPS:]
    return [sends for _, sends in sorted(pair[::-1] for pair in busiest)]


def _frames(guest: vm.Guest) -> int:
    return int(guest.check(
        "cat /sys/class/infiniband/mlx5_0/*/1/counters/port_xmit_packets"))


def busy_qps(config: machine.Config, found: Results) -> None:
    """One long run, which the device's own counters cut into samples."""
    with perftest.guests(config, 1) as ends:
        [guest] = ends
        [one] = found.sample(partial(perftest.message_rate, ends, MLX5))
        before = _frames(guest)
        perftest.begin(ends, MLX5, f"write_bw --size 64 --qp {BUSY_QPS} "
                       "--run_infinitely")
        while _frames(guest) < before + 1000 * BUSY_QPS:
            time.sleep(2)

        many, shares = [], []
        for _ in range(found.repeats):
            old, started = _sends(guest), time.monotonic()
            time.sleep(IDLE_SECONDS)
            sent = [now - then for then, now in zip(old, _sends(guest))]
            many.append(sum(sent) / (time.monotonic() - started) / 1000)
            shares.append(100 * min(sent) * len(sent) / sum(sent))
    found.rows += [
        Row(f"64-byte writes on {BUSY_QPS} QPs", RATE, many, "one QP", one,
            Goal(0.5)),
        Row("The slowest of those, against their mean", "%", shares,
            goal=Goal(50))]


def idle_objects(config: machine.Config, found: Results) -> None:
    """Two guests, so that the runs with the objects and without take turns."""
    with (perftest.guests(config, 1) as crowded,
          perftest.guests(replace(config, name="bench-empty"), 1) as empty):
        [guest] = crowded
        _compile("hold", guest.folder, "-libverbs")
        guest.check(f"/host/hold keys {IDLE_KEYS}")
        memory = guest.host_memory()
        guest.check(f"/host/hold qps {IDLE_QPS}")
        per_qp = (guest.host_memory() - memory) / IDLE_QPS / 1024
        with_them, without = found.sample(
            partial(perftest.message_rate, crowded, MLX5),
            partial(perftest.message_rate, empty, MLX5))
    found.rows += [
        Row(f"64-byte writes beside {IDLE_QPS} QPs and {IDLE_KEYS} keys", RATE,
            with_them, "none", without, Goal(0.9)),
        Row("Host memory for each of those QPs", "KiB", [per_qp],
            goal=Goal(4, at_most=True))]


def _idle_share(guest: vm.Guest) -> float:
    used, started = guest.host_time(), time.monotonic()
    time.sleep(IDLE_SECONDS)
    return 100 * (guest.host_time() - used) / (time.monotonic() - started)


def start_up(config: machine.Config, found: Results) -> None:
    """The idle figures are what is left beside a guest with Soft-RoCE."""
    memory: dict[bool, list[float]] = {False: [], True: []}
    shares: dict[bool, list[float]] = {False: [], True: []}

    def boot(soft_roce: bool) -> float:
        started = time.monotonic()
        with start.running([replace(config, soft_roce=soft_roce, cold=True)]
                           ) as [guest]:
            guest.check("ibv_devinfo")
            seconds = time.monotonic() - started
            time.sleep(SETTLE_SECONDS)
            shares[soft_roce].append(_idle_share(guest))
            memory[soft_roce].append(guest.host_memory() / (1 << 20))
        return seconds

    def added(samples: dict[bool, list[float]]) -> list[float]:
        return [ours - theirs for ours, theirs
                in zip(samples[False], samples[True])]

    ours, theirs = found.sample(partial(boot, False), partial(boot, True))
    found.rows += [
        Row("From QEMU's start to the first verbs call", "s", ours,
            SOFT_ROCE.title, theirs, Goal(1.2, at_most=True)),
        Row("An idle adapter's share of a core", "%", added(shares),
            goal=Goal(1, at_most=True)),
        Row("An idle adapter's host memory", "MiB", added(memory),
            goal=Goal(16, at_most=True))]


GROUPS: dict[str, Callable[[machine.Config, Results], None]] = {
    "one-adapter": one_adapter, "no-blue-flame": no_blue_flame,
    "two-guests": two_guests, "infiniband": infiniband, "switch": switch,
    "ethernet": ethernet, "merging": merging, "sizes": sizes,
    "busy-qps": busy_qps, "idle-objects": idle_objects, "start-up": start_up,
    "loop": loop.measure, "vfs": vfs.measure,
}
