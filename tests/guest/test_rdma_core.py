# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own test suite. docs/testing.md explains the skips."""

import json
import re
from pathlib import Path

from mlx5emu import paths

MUST_PASS = Path(__file__).with_name("rdma-core-must-pass.txt")

# Some tests use a bad key, or shrink a full CQ, and check for the error.
ON_PURPOSE = [
    r"lkey .* \[wqe-key\]",
    r"MODIFY_CQ: .* \[queue-size\]",
    r"MODIFY_CQ\(0x403\) op_mod\(0x1\) failed",
]

# Linux 6.1 refuses on-demand paging with EINVAL, in ib_check_mr_access() and
# so before the device is asked. The test skips only on the later EOPNOTSUPP.
KERNEL_FAULTS = {
    ("bookworm", "test_mlx5_dc.DCTest.test_odp_dc_traffic"):
        r"Failed to register a MR.* Errno: 22",
}


def is_kernel_fault(kernel, name, detail):
    pattern = KERNEL_FAULTS.get((kernel, name))
    return pattern and re.search(pattern, detail)


def test_suite(guest, kernel, expected_noise):
    expected_noise += ON_PURPOSE
    guest.check("sysctl --quiet vm.nr_hugepages=16; "
                "python3 /host/rdma_core_suite.py > /host/results")
    text = (guest.folder / "results").read_text()
    (paths.log_dir() / f"rdma-core-{kernel}.jsonl").write_text(text)
    results = [json.loads(line) for line in text.splitlines()]

    assert {name: detail for name, outcome, detail in results
            if outcome == "failed"
            and not is_kernel_fault(kernel, name, detail)} == {}
    passed = {name for name, outcome, _ in results if outcome == "passed"}
    assert set(MUST_PASS.read_text().split()) - passed == set()
