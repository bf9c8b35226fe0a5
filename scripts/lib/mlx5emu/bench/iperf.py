# SPDX-License-Identifier: GPL-2.0-or-later
"""A guest with two cabled adapters and two cabled igbs, and TCP on either."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ..runtime import fabric, machine, start, vm
from .perftest import SECONDS

# The subnet of each pair
MLX5 = machine.SUBNET
IGB = "198.51.100"
RUN_SECONDS = 8
NO_IPV6 = "sysctl --quiet net.ipv6.conf.all.disable_ipv6=1"


def _igb(number: int) -> list[str]:
    name = f"igb{number}"
    return ["-netdev", f"hubport,id={name},hubid=1",
            "-device", f"pcie-root-port,id={name}-port,chassis={10 + number}",
            "-device", f"igb,netdev={name},bus={name}-port,romfile="]


@contextmanager
def guest(config: machine.Config) -> Iterator[vm.Guest]:
    config = fabric.with_second_adapter(config)
    config = replace(config, qemu_args=[*config.qemu_args, *_igb(0), *_igb(1)])
    with start.running([config]) as [booted]:
        booted.check(f"""modprobe igb
                         ip link set eth0 mtu 1500
                         ip link set eth2 up
                         ip address add {IGB}.1/24 dev eth2""", SECONDS)
        fabric.move_far(booted)
        fabric.move_far(booted, "eth3", IGB, "2001:db8:1::")
        # IPv6 sends multicast that nobody wants, which would count as lost.
        booted.check(f"""{NO_IPV6}
                        ip netns exec far {NO_IPV6}
                        ip netns exec far iperf3 --server --daemon
                        until ss -N far -Htln | grep -q .; do sleep 0.1; done
                        """, SECONDS)
        yield booted


def rate(booted: vm.Guest, subnet: str) -> float:
    """In Mbit/s, as the receiver counts."""
    report = json.loads(booted.check(
        f"iperf3 --json --client {subnet}.2 --omit 1 --time {RUN_SECONDS}",
        SECONDS))
    return float(report["end"]["sum_received"]["bits_per_second"]) / 1e6


def merged_rate(booted: vm.Guest, feature: str) -> float:
    """With LRO or hardware GRO at the receiver"""
    switch = f"ip netns exec far ethtool -K eth1 {feature}"
    booted.check(f"{switch} on", SECONDS)
    found = rate(booted, MLX5)
    booted.check(f"{switch} off", SECONDS)
    return found


def lost_frames(booted: vm.Guest) -> int:
    """All that either port has dropped, whatever the reason."""
    return sum(
        count for adapter in (machine.ADAPTER, fabric.SECOND_ADAPTER)
        for name, count in booted.inspect("counters", adapter)["port"].items()
        if name.startswith("drop-"))
