# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's selftests for network drivers. See docs/reference/suites.md."""

import pytest

import harness
from mlx5emu.commands import suite
from mlx5emu.suites.kselftests import SUITE

pytestmark = [pytest.mark.full, pytest.mark.alone]


def test_suite():
    config = SUITE.adapt(harness.config(
        "kselftests", SUITE.kernel_suite, cpus=SUITE.cpus, memory=SUITE.memory,
        packages=SUITE.packages))
    with harness.running(config) as [guest]:
        guest.extend_time(suite.SECONDS)
        harness.assert_quiet(guest)
        cases = harness.run_suite(SUITE, [guest])
        harness.assert_quiet(guest)
    harness.assert_passed(cases, "kselftests")
