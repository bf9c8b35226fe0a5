# SPDX-License-Identifier: GPL-2.0-or-later
"""Traffic between two VFs, and the time that VFs take to come and go."""

import time
from dataclasses import replace
from functools import partial

from ..runtime import machine, start, vm
from . import perftest
from .results import Goal, Results, Row

PF = "/sys/class/net/eth0/device"
FEW, MANY = 8, 64
SIZE = 1 << 16

VFS = replace(perftest.MLX5, subnet="203.0.113",
              options="--gid-index $MLX5EMU_GID",
              prefixes=("ip netns exec vf0", "ip netns exec vf1"))


def _come_and_go(guest: vm.Guest, count: int) -> float:
    """In seconds for each, with its drivers"""
    started = time.monotonic()
    guest.check(f"for n in {count} 0; do echo $n > {PF}/sriov_numvfs; done",
                perftest.SECONDS)
    return (time.monotonic() - started) / count


def _hand_out(guest: vm.Guest) -> None:
    guest.check(f"""
        rdma system set netns exclusive
        echo 2 > {PF}/sriov_numvfs
        for n in 0 1; do
            netdev=$(ls {PF}/virtfn$n/net)
            ip netns add vf$n
            rdma dev set $(ls {PF}/virtfn$n/infiniband) netns vf$n
            ip link set $netdev netns vf$n up mtu {machine.MTU}
            ip -n vf$n address add {VFS.subnet}.$((n + 1))/24 dev $netdev
        done
        ip netns exec vf1 ping -c 1 -w 60 {VFS.subnet}.1""", perftest.SECONDS)


def measure(config: machine.Config, found: Results) -> None:
    with start.running([replace(config, properties=[f"vfs={MANY}"])]) as ends:
        [guest] = ends
        _come_and_go(guest, 1)
        many, few = found.sample(partial(_come_and_go, guest, MANY),
                                 partial(_come_and_go, guest, FEW))
        _hand_out(guest)
        vfs, pf = found.sample(*(
            partial(perftest.bandwidth, ends, device, "write_bw", SIZE)
            for device in (VFS, perftest.MLX5)))
    found.rows += [
        Row("ib_write_bw, 64 KiB, between two VFs", "MiB/s", vfs, "the PF", pf,
            Goal(0.8)),
        Row(f"Adding and removing one of {MANY} VFs", "s", many,
            f"one of {FEW}", few, Goal(1.5, at_most=True))]
