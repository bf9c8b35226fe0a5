# SPDX-License-Identifier: GPL-2.0-or-later
"""VFs as an operator hands them out: each in a namespace of its own."""

import json
import re
import shlex
from contextlib import contextmanager
from dataclasses import replace

import harness
from mlx5emu.runtime.machine import MTU

PF = "0000:01:00.0"
DEVICES = "/sys/bus/pci/devices"
DRIVER = "/sys/bus/pci/drivers/mlx5_core"
FIRST_NODE = 10
PINGS = 50

# What the driver says on any card as it enters switchdev mode
ENTERING_SWITCHDEV = [r"Dropping C-tag vlan stripping offload due to S-tag",
                      r"Disabling HW_VLAN CTAG FILTERING, not supported in",
                      r"E-Switch: MPFS/FDB active$"]


class Vf:
    """Stands for a guest, towards the harness. Its netdev is named net1."""

    def __init__(self, guest, index):
        self.guest, self.index = guest, index
        self.name = f"vf{index}"
        self.pci = f"0000:01:{(index + 1) // 4:02x}.{(index + 1) % 4 * 2}"
        self.sysfs = f"{DEVICES}/{self.pci}"
        self.mac = f"02:00:00:00:{guest.config.node:02x}:{index:02x}"
        self.config = replace(guest.config, node=FIRST_NODE + index)
        self.address = self.config.address

    def __getattr__(self, name):
        return getattr(self.guest, name)

    def start(self, script):
        return self.guest.start(
            f"ip netns exec {self.name} bash -c {shlex.quote(script)} $0")

    def run(self, script, timeout=None):
        return self.guest.wait(self.start(script), timeout)

    def check(self, script, timeout=None):
        return self.guest.finish(self.start(f"set -eo pipefail; {script}"),
                                 timeout)

    def set(self, setting):
        self.guest.check(f"ip link set eth0 vf {self.index} {setting}")

    def reaches(self, address):
        """A ping that is to fail gets one second, and one to succeed many."""
        return not self.run(f"ip neighbour flush dev net1; "
                            f"ping -c 1 -W 1 {address}").status

    def await_reach(self, address):
        harness.until(self, f"ping -c 1 -W 1 {address} > /dev/null")

    @property
    def representor(self):
        ports = json.loads(self.guest.check("devlink --json port show"))
        return ports["port"][f"pci/{PF}/{self.index + 1}"]["netdev"]

    def hand_out(self):
        """The MAC gives it a GUID, which rdma_cm needs, when it is bound."""
        self.set(f"mac {self.mac}")
        self.guest.check(f"echo {self.pci} > {DRIVER}/bind; "
                         f"ip netns add {self.name}")
        self.move_in()

    def move_in(self):
        self.guest.check(f"""
            rdma dev set $(ls {self.sysfs}/infiniband) netns {self.name}
            ip link set $(ls {self.sysfs}/net) netns {self.name} name net1""")
        self.check(f"""
            sysctl --quiet net.ipv6.conf.net1.disable_ipv6=1
            ip link set lo up
            ip link set net1 up mtu {MTU}
            ip address add {self.address}/24 dev net1""")


def enable(guest, count):
    guest.check(f"""
        echo 0 > {DEVICES}/{PF}/sriov_drivers_autoprobe
        echo {count} > {DEVICES}/{PF}/sriov_numvfs
        echo 1 > {DEVICES}/{PF}/sriov_drivers_autoprobe""")
    return [Vf(guest, index) for index in range(count)]


@contextmanager
def handed_out(guest, count, mode="legacy"):
    # As under systemd. Or the namespaces would keep the shares mounted.
    guest.check("mount --make-rshared /; rdma system set netns exclusive")
    vfs = enable(guest, count)
    if mode == "switchdev":
        guest.check(f"devlink dev eswitch set pci/{PF} mode switchdev")
        harness.assert_quiet(guest, ENTERING_SWITCHDEV)
    for vf in vfs:
        vf.hand_out()
    yield vfs
    guest.check(f"echo 0 > {DEVICES}/{PF}/sriov_numvfs; ip -all netns delete")
    assert leftovers(guest) == {}


def leftovers(guest):
    """The VFs that still have pages or objects"""
    return {name: found for name, found
            in guest.inspect("counters")["functions"].items()
            if name != "pf" and (found["pages"] or found["memory"])}


def tcp(server, client, options="--bytes 20M"):
    """Returns what the server has received, in Mbit/s."""
    output = harness.serve_and_call(
        server, client, "iperf3 --server --one-off --port 18515",
        f"iperf3 --client {server.config.address} --port 18515 --format m "
        + options)
    return float(re.findall(r"([\d.]+) Mbits/sec +receiver", output)[-1])


def frames(end, netdev, counter):
    """One of the counters that the driver keeps in software"""
    return int(re.search(rf"^ +{counter}: (\d+)",
                         end.check(f"ethtool --statistics {netdev}"), re.M)[1])


def slow_path(vf, address):
    """How many of some pings come to the representor"""
    before = frames(vf.guest, vf.representor, "rx_packets")
    assert " 0% packet loss" in vf.check(f"ping -c {PINGS} -i 0.01 {address}")
    return frames(vf.guest, vf.representor, "rx_packets") - before


class Rping:
    """`rping -V` from the start of a block to its end"""

    def __init__(self, server, client):
        self.server, self.client = server, client

    def __enter__(self):
        tool = f"rping -V -S 20000 -a {self.server.config.address}"
        self._detach(self.server, "server", f"{tool} -s")
        harness.until(self.server,
                      "rdma resource show cm_id | grep -q 'LISTEN.*rping'")
        self._detach(self.client, "client", f"{tool} -v -c")
        self.assert_progress()
        return self

    @staticmethod
    def _detach(end, name, command):
        end.check(f"cd /; : > /run/{name}; setsid --fork sh -c 'stdbuf -oL "
                  f"{command} 2>&1 | stdbuf -oL cut -c -40; echo ended' "
                  f"&>> /run/{name} < /dev/null")

    def assert_progress(self):
        lines = "$(wc -l < /run/client)"
        # The last line may be half written.
        complaints = f"head -n {lines} /run/client | sed '/^ping data: /d'"
        goal = int(self.client.check(f"echo {lines}")) + 300
        harness.until(self.client,
                      f'[ {lines} -gt {goal} ] || [ -n "$({complaints})" ]')
        assert self.client.check(complaints) == ""
        assert self.server.check("cat /run/server") == ""

    def __exit__(self, failure, *_):
        try:
            if not failure:
                self.assert_progress()
        finally:
            for end in self.client, self.server:
                harness.until(end, "! pkill -KILL --exact rping")
