# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests that have both the adapter and Soft-RoCE, and perftest on either."""

import math
import re
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from ..runtime import fabric, machine, start, vm
from ..steps import Failure, say

SOFT_SUBNET = "198.51.100"
SOFT_MAC = "52:54:00:53:52:0"
SECONDS = 900
ATTEMPTS = 3

# The columns of perftest's results
MEDIAN_MICROSECONDS = 4
MIB_PER_SECOND = 3
MILLIONS_PER_SECOND = 4


@dataclass(frozen=True)
class Device:
    title: str
    subnet: str
    # What makes a run take about a second
    messages: int
    total_bytes: int
    options: str
    # What comes before the server's commands, and before the client's
    prefixes: tuple[str, str] = ("", "")


MLX5 = Device("mlx5emu", machine.SUBNET, 300000, 4 << 30,
              "--ib-dev mlx5_0 --gid-index $MLX5EMU_GID")
INFINIBAND = replace(MLX5, options="--ib-dev mlx5_0")
SOFT_ROCE = Device("Soft-RoCE", SOFT_SUBNET, 10000, 24 << 20,
                   "--ib-dev rxe0 --gid-index 1")


def _with_plain_nic(config: machine.Config, node: int,
                    cable: socket.socket) -> machine.Config:
    return replace(
        config, name=f"{config.name}-{node}", node=node,
        cold=True, netdev_fds=[cable.fileno()], qemu_args=[
            "-netdev", f"stream,id=soft,addr.type=fd,addr.str={cable.fileno()}",
            "-device", f"{machine.PLAIN_NIC},netdev=soft,mac={SOFT_MAC}{node}"])


@contextmanager
def guests(config: machine.Config, nodes: int) -> Iterator[list[vm.Guest]]:
    with ExitStack() as stack:
        cable = [stack.enter_context(end) for end in fabric.new_cable()]
        booted = stack.enter_context(start.running(
            [_with_plain_nic(config, node, cable[node - 1])
             for node in range(1, nodes + 1)]))
        for guest in booted:
            nic = "eth0" if config.infiniband else "eth1"
            guest.check(f"""
                modprobe --all virtio_net rdma_rxe
                sysctl --quiet net.ipv6.conf.{nic}.accept_dad=0
                ip link set {nic} mtu {machine.MTU} up
                rdma link add rxe0 type rxe netdev {nic}
                ip address add {SOFT_SUBNET}.{guest.config.node}/24 dev {nic}
                until grep -qs :ffff: /sys/class/infiniband/rxe0/*/1/gids/1
                do sleep 0.1; done""", SECONDS)
        yield booted


def begin(ends: list[vm.Guest], device: Device, tool: str) -> list[str]:
    """Start a server in the first guest and a client in the last."""
    server, client = ends[0], ends[-1]
    there, here = device.prefixes
    command = f"ib_{tool} --CPU-freq {device.options}"
    job = server.start(f"{there} {command}")
    server.check(f"until {there} ss -Htln | grep -q :18515; do sleep 0.05; "
                 "done", SECONDS)
    return [job, client.start(f"{here} {command} {device.subnet}.1")]


def _measure(ends: list[vm.Guest], device: Device, tool: str,
             column: int) -> float:
    """If perftest fails to calibrate its clock, it prints 0 or inf."""
    for _ in range(ATTEMPTS):
        server, client = begin(ends, device, tool)
        output = ends[-1].finish(client, SECONDS)
        ends[0].finish(server, SECONDS)
        if not (line := re.search(r"^ \d+ +\d+ .*", output, re.M)):
            break
        figure = float(line[0].split()[column])
        if 0 < figure < math.inf:
            return figure
        say(f"perftest could not time a run on {device.title}")
    raise Failure(f"perftest gave no result:\n{output}")


def bandwidth(ends: list[vm.Guest], device: Device, tool: str,
              size: int) -> float:
    count = min(device.total_bytes // size, device.messages) // len(ends) ** 2
    return _measure(ends, device, f"{tool} --noPeak --size {size} "
                    f"--iters {max(count, 10)}", MIB_PER_SECOND)


def message_rate(ends: list[vm.Guest], device: Device,
                 options: str = "") -> float:
    """In thousands of 64-byte writes a second."""
    tool = f"write_bw --noPeak --size 64 --iters {device.messages} {options}"
    return 1000 * _measure(ends, device, tool, MILLIONS_PER_SECOND)


def latency(ends: list[vm.Guest], device: Device, size: int = 2) -> float:
    count = min(device.total_bytes // size // 4, device.messages // 10)
    count = max(count, 10) if len(ends) == 1 else 500
    return _measure(ends, device, f"send_lat --size {size} --iters {count}",
                    MEDIAN_MICROSECONDS)
