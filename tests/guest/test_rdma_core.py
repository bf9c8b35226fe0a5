# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own test suite. docs/reference/suites.md explains the skips."""

from dataclasses import replace

import pytest

import harness
from mlx5emu import paths
from mlx5emu.host import debian
from mlx5emu.suites import junit
from mlx5emu.suites.rdma_core import SUITE

ADAPTERS = {"roce": [], "infiniband": ["link=ib"],
            "connectx7": ["model=connectx7", "vfs=1"],
            "connectib": ["model=connectib"]}

IMPLICIT_ODP = "test_odp_implicit_"
WITHHELD = {
    # With five-level paging, it wants larger KSM entries than a card has.
    debian.BACKPORTS: IMPLICIT_ODP,
    # It crashes now and then, by CVE-2025-21714.
    harness.OLDEST: IMPLICIT_ODP,
}


@pytest.fixture(scope="module", params=[
    pytest.param(name, marks=pytest.mark.full if properties else [])
    for name, properties in ADAPTERS.items()])
def adapter(request):
    return request.param


@pytest.fixture(scope="module")
def booted(config, adapter):
    with harness.running(config(1, f"-{adapter}", ADAPTERS[adapter])) as guests:
        yield guests


def without(withheld):
    return replace(SUITE, prepare=lambda guests: {
        name: unit for name, unit in SUITE.prepare(guests).items()
        if withheld not in name})


def test_suite(guests, kernel, adapter):
    harness.assert_quiet(guests[0])
    suite = without(IMPLICIT_ODP) if kernel == harness.OLDEST else SUITE
    cases = harness.run_suite(suite, guests)
    junit.write(paths.log_dir() / f"rdma-core-{adapter}-{kernel}.xml",
                "rdma-core", cases)
    harness.assert_passed(cases, f"rdma-core-{adapter}", WITHHELD.get(kernel))
