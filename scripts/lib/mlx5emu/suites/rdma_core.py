# SPDX-License-Identifier: GPL-2.0-or-later
"""rdma-core's own tests. docs/reference/suites.md explains the skips."""

import json
import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

from ..runtime.vm import Guest
from ..steps import Failure
from . import rdma_core_keys
from .case import Case, Suite, Units

RUNNER = Path(__file__).with_name("rdma_core_runner.py")
PORTS = "/dev/virtio-ports"
KEYS = "crypto-details.json"

QP_ERROR = r"^mlx5_0/1: QP \d+ error: "
# A worker asks for the error, and the case may have reset the QP by then.
DENIED = QP_ERROR + r"(local protection error|success \(0x0 0x0 0x0\))"

# The reports and kernel messages that cases cause on purpose, by their names
PROVOKES = {
    r"test_atomic\.AtomicTest\.test_atomic_invalid_lkey$": [
        r"lkey \w+ (has another low byte|is stale:) .*\[wqe-key\]"],
    r"test_cq\.CQTest\.test_resize_cq$": [
        r"(MODIFY|RESIZE)_CQ: .* no room for \d+ waiting CQEs .*\[queue-size\]",
        r"MODIFY_CQ\(0x403\) op_mod\(0x1\) failed"],
    r"test_mlx5_mkey\.Mlx5MkeyTest\.test_mkey_list_bad_flow$": [
        r"lkey \w+ does not cover the range .*\[wqe-key\]"],
    # The driver replaces the key if the new buffer needs more entries.
    r"test_mr\.MRTest\.test_mr_rereg_addr$": [
        r"lkey \w+ (does not cover the range|is free|does not exist) .*"
        r"\[wqe-key\]"],
    r"test_mr\.MRTest\.test_mr_rereg_pd$": [
        r"lkey \w+ belongs to another PD .*\[wqe-key\]"],
    r"test_mlx5_dma_memcpy\..*_(pd|protection)_bad_flow$": [
        r"lkey \w+ (belongs to another PD|does not grant) .*\[wqe-key\]"],
    r"test_mlx5_dc\.DCTest\.test_dc_send_stream_bad_flow": [
        r"lkey \w+ belongs to another PD .*\[wqe-key\]",
        r"RTS2RTS_QP: .* its stream \d+ has not failed .*\[qp-state\]"],
    # The responder's kernel logs the error of its QP.
    r"test_atomic\.AtomicTest\.test_atomic_invalid_(mr_access|rkey)$": [DENIED],
    r"test_atomic\.AtomicTest\.test_atomic_non_aligned_addr$": [QP_ERROR],
    r"test_mr\.MRTest\.test_mr_rereg_(access_bad_flow|atomic)$": [DENIED],
    r"test_mr\.MWTest\.test_(invalidate_mw_type1|mw_type2_invalidate_)": [
        DENIED],
    r"test_qpex\.QpExTestCase\.test_qp_ex_rc_bind_mw$": [DENIED],
    # Not on purpose: docs/reference/suites.md explains this kernel race.
    r"test_odp\..*prefetch": [
        r"WARNING: .* ib_umem_odp_map_dma_and_lock\+[\s\S]*"
        r"Workqueue: \w+ mlx5_ib_prefetch_mr_work"],
}

# Named bugs of the stock library and of its tests: the cases that each one
# fails, with a pattern for their output. Such a case must not be in must-pass/.
BUGS = {
    "without flow meters, the test raises an error where it should skip": {
        r"test_mlx5_dr\.Mlx5DrTest\.test_flow_meter$":
            "Reg C is not supported"},
    "ib_mthca turns BAD_SIZE into ENOMEM, and the test wants EINVAL": {
        r"test_cq\.CQTest\.test_resize_cq$":
            r"(?s)Failed to resize CQ. Errno: 12.*12 != 22"},
}

# The library refuses atomics where the adapter has none.
WITHOUT_ATOMICS = {
    r"test_mr\.MRTest\.test_mr_rereg_atomic$": "Failed to post send. Errno: 95",
}


def _lines(guest: Guest, job: str) -> Iterator[bytes]:
    """What the job writes to the port. It is not to end."""
    port, unread = guest.ports["stdout"], b""
    while guest.poll_job(job) is None:
        if port in guest.select([port]):
            *lines, unread = (unread + port.recv(1 << 16)).split(b"\n")
            yield from lines
    raise Failure("rdma-core's tests broke off:\n" +
                  "\n".join(guest.wait(job).output.splitlines()[-10:]))


def _units(guests: Sequence[Guest]) -> Units:
    [guest] = guests
    shutil.copy(RUNNER, guest.folder)
    (guest.folder / KEYS).write_text(json.dumps(
        [rdma_core_keys.details(guest.config.properties)]))
    symptoms = {} if "ATOMIC_NONE" not in guest.check(
        "ibv_devinfo --verbose") else WITHOUT_ATOMICS
    answers = map(json.loads, _lines(guest, guest.start(
        "sysctl --quiet vm.nr_hugepages=16; cd; "
        f"MLX5_CRYPTO_TEST_INFO=/host/{KEYS} "
        f"python3 /host/{RUNNER.name} < {PORTS}/stdin > {PORTS}/stdout")))

    def run(name: str) -> list[Case]:
        guest.ports["stdin"].sendall(f"{name}\n".encode())
        return [Case(name, *next(answers)).excused_by(
            symptoms, "the test does not ask whether there are atomics")]

    return {name: partial(run, name) for name in next(answers)}


SUITE = Suite("its pyverbs tests", _units, provokes=PROVOKES, excuses=BUGS)
