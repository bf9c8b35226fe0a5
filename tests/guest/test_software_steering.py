# SPDX-License-Identifier: GPL-2.0-or-later
"""Rules that the stock drivers write into a ConnectX-7's memory."""

import pytest

import harness
import sriov
from mlx5emu import paths
from mlx5emu.runtime.machine import MTU

FRAMES = 50


def traced(config, name, *properties):
    """A guest, and a function that counts the STEs that frames have visited"""
    log = paths.log_dir() / f"{config().name}-{name}.trace"
    chosen = config(1, f"-{name}", ["model=connectx7", *properties],
                    qemu_args=["-trace", "mlx5emu_steer_ste", "-D", str(log)])
    return chosen, lambda: log.read_text().count("mlx5emu_steer_ste")


@pytest.mark.parametrize("rules", [
    1000, pytest.param(100_000, marks=pytest.mark.full)])
def test_a_lookup_does_not_grow_with_the_rules(config, rules):
    chosen, visits = traced(config, rules)
    with harness.running(chosen) as [guest]:
        harness.compile_for(guest, "many-rules", "-libverbs", "-lmlx5")
        guest.check(f"/host/many-rules {rules} {FRAMES}",
                    harness.COMMAND_SECONDS)
        harness.assert_quiet(guest)

    # The table's anchor, the IP version, the address, and a few collisions
    assert 3 * FRAMES <= visits() < 5 * FRAMES


@pytest.mark.parametrize("mode", [
    "smfs", pytest.param("dmfs", marks=pytest.mark.full)])
def test_the_kernels_modes_switch_alike(config, mode):
    chosen, visits = traced(config, mode, "vfs=2")
    with harness.running(chosen) as [guest]:
        guest.check(f"devlink dev param set pci/{sriov.PF} "
                    f"name flow_steering_mode value {mode} cmode runtime")
        with sriov.handed_out(guest, 2, "switchdev") as vfs:
            ports = [vf.representor for vf in vfs]
            for name in ports:
                guest.check(f"ip link set {name} up mtu {MTU}")
            assert not vfs[0].reaches(vfs[1].address)

            guest.check("ip link add switch up type bridge vlan_default_pvid 0")
            for name in "eth0", *ports:
                guest.check(f"ip link set {name} master switch")
            for address in vfs[1].address, "192.0.2.254":
                vfs[0].await_reach(address)
            harness.until(guest, "[ $(bridge fdb show br switch | "
                                 "grep -c offload) -ge 3 ]")
            assert sriov.slow_path(vfs[0], vfs[1].address) < 5
            assert sriov.slow_path(vfs[0], "192.0.2.254") < 5
            harness.rping(*vfs)
            guest.check("ip link delete switch")
        harness.assert_quiet(guest)
    assert bool(visits()) == (mode == "smfs")
