# SPDX-License-Identifier: GPL-2.0-or-later
"""Those of rdma-core's tests that need a ConnectX-7 in another setting."""

import pytest

import harness
import sriov
from mlx5emu.runtime.machine import USER_NETWORK
from mlx5emu.suites import case
from mlx5emu.suites.rdma_core import SUITE

pytestmark = [pytest.mark.full, pytest.mark.one_kernel, pytest.mark.independent]

CX7 = "model=connectx7"
DEVLINK = f"pci/{sriov.PF}"


def assert_pass(guest, count, *only):
    cases = harness.run_suite(SUITE, [guest], only)
    assert not [(each.name, each.output, each.reports) for each in cases
                if each.outcome != case.PASSED or each.reports]
    assert len(cases) == count


def test_wrapped_keys(config):
    with harness.running(config(1, "-wrapped", [
            CX7, f"import-kek={'5a' * 16}",
            f"credential={'c3' * 40}"])) as [guest]:
        assert_pass(guest, 5, "dek_management", "crypto_mkey_old_api",
                    "crypto_signature_mkey", "wrapped_dek")


def test_bond(config):
    with harness.running(config(1, "-bond", [CX7],
                                second_netdev=USER_NETWORK)) as [guest]:
        guest.check(f"""modprobe bonding max_bonds=0
            ip address flush eth0
            ip link add bond type bond mode balance-xor miimon 50
            for port in eth0 eth1
            do ip link set $port down; ip link set $port master bond; done
            ip link set bond up
            ip address add {guest.config.address}/24 dev bond""")
        harness.until(guest, "cd /sys/class/infiniband/mlx5_bond_0/ports/1 && "
                             "grep -q ACTIVE state && grep -q :ffff: gids/3")
        assert_pass(guest, 3, "test_mlx5_lag_affinity")


def test_switchdev(config):
    with harness.running(config(1, "-switchdev", [CX7, "vfs=1"])) as [guest]:
        sriov.enable(guest, 1)
        guest.check(f"devlink dev eswitch set {DEVLINK} mode switchdev; "
                    "ip link set eth0 up")
        harness.until(guest, "rdma link show | grep -q 'ACTIVE.*eth0'")
        harness.assert_quiet(guest, sriov.ENTERING_SWITCHDEV)
        assert_pass(guest, 2, "test_dest_vport", "test_dest_ib_port")


def test_without_roce(config):
    with harness.running(config(1, "-no-roce", [CX7])) as [guest]:
        guest.check(f"""devlink dev param set {DEVLINK} name enable_roce \
                value false cmode driverinit
            devlink dev reload {DEVLINK}; ip link set eth0 up""")
        harness.until(guest, "rdma link show | grep -q ACTIVE")
        assert_pass(guest, 2, "test_roce_bth_match")
