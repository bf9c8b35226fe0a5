# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own test suite. docs/testing.md explains the skips."""

import json
import re
from pathlib import Path

import pytest

import harness
from mlx5emu import paths

# Each adapter has its own list of the tests that must pass.
MUST_PASS = Path(__file__).with_name("must-pass")
ADAPTERS = {"roce": [], "infiniband": ["link=ib"],
            "connectib": ["model=connectib"]}

# Some tests use a bad key, or shrink a full CQ, and check for the error.
ON_PURPOSE = [
    r"lkey .* \[wqe-key\]",
    r"MODIFY_CQ: .* \[queue-size\]",
    r"MODIFY_CQ\(0x403\) op_mod\(0x1\) failed",
]

# Tests that fail where they should skip, with the adapter that they do it on
SHOULD_SKIP = {
    # It does not ask whether there are atomics. The library refuses them.
    "test_mr.MRTest.test_mr_rereg_atomic":
        ("connectib", r"Failed to post send. Errno: 95"),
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


def should_skip(name, detail, adapter):
    culprit, pattern = SHOULD_SKIP.get(name, (None, None))
    return culprit == adapter and re.search(pattern, detail)


def test_suite(guest, kernel, adapter, expected_noise):
    expected_noise += ON_PURPOSE
    guest.check("sysctl --quiet vm.nr_hugepages=16; "
                "python3 /host/rdma_core_suite.py > /host/results")
    text = (guest.folder / "results").read_text()
    (paths.log_dir() / f"rdma-core-{adapter}-{kernel}.jsonl").write_text(text)
    results = [json.loads(line) for line in text.splitlines()]

    assert {name: detail for name, outcome, detail in results
            if outcome == "failed"
            and not should_skip(name, detail, adapter)} == {}
    passed = {name for name, outcome, _ in results if outcome == "passed"}
    pinned = (MUST_PASS / f"rdma-core-{adapter}.txt").read_text().split()
    assert set(pinned) - passed == set()
