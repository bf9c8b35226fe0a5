# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own tests. docs/testing.md explains the skips."""

import json
import shlex
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from ..steps import Failure
from ..vm import Guest
from .case import Case, Suite

RUNNER = Path(__file__).with_name("rdma_core_runner.py")
POLL_SECONDS = 1

# Some tests use a bad key, or shrink a full CQ, and check for the error.
ON_PURPOSE = [
    r"lkey .* \[wqe-key\]",
    r"MODIFY_CQ: .* \[queue-size\]",
    r"MODIFY_CQ\(0x403\) op_mod\(0x1\) failed",
]

# It does not ask whether there are atomics. The library refuses them.
WITHOUT_ATOMICS = {
    r"test_mr\.MRTest\.test_mr_rereg_atomic$": "Failed to post send. Errno: 95",
}


def run(guests: Sequence[Guest], wanted: Sequence[str]) -> Iterator[Case]:
    [guest] = guests
    shutil.copy(RUNNER, guest.folder)
    causes = {} if "ATOMIC_NONE" not in guest.check(
        "ibv_devinfo --verbose") else WITHOUT_ATOMICS
    results = guest.folder / "results"
    results.write_text("")
    job = guest.start("sysctl --quiet vm.nr_hugepages=16; cd; " + shlex.join(
        ["python3", f"/host/{RUNNER.name}", *wanted]) + " >> /host/results")

    seen, status = 0, None
    while status is None:
        status = guest.poll_job(job, POLL_SECONDS)
        *lines, _ = results.read_text().split("\n")
        for line in lines[seen:]:
            yield Case(*json.loads(line)).excused_by(causes)
        seen = len(lines)
    if status:
        raise Failure("rdma-core's tests broke off:\n" +
                      "\n".join(guest.wait(job).output.splitlines()[-10:]))


SUITE = Suite("its pyverbs tests", run, on_purpose=ON_PURPOSE)
