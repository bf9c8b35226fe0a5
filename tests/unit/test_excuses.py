# SPDX-License-Identifier: GPL-2.0-or-later
"""What a third-party suite's cases are excused for, and what they are not."""

from dataclasses import replace
from unittest.mock import Mock
from xml.etree import ElementTree

import pytest

from mlx5emu.commands.suite import SUITES
from mlx5emu.runtime import notes, reports
from mlx5emu.runtime.vm import Guest, Result
from mlx5emu.suites import junit, kselftests
from mlx5emu.suites.case import EXCUSED, FAILED, PASSED, Case

BAD_KEY = "qp 0x1: lkey 0x7 belongs to another PD (writing 8 bytes) [wqe-key]"
SHRUNK = ("mlx5_core 0000:01:00.0: mlx5_cmd_out_err:807:(pid 9): "
          "MODIFY_CQ(0x403) op_mod(0x1) failed")


@pytest.fixture
def judge(monkeypatch):
    """Has a suite judge a case during which a report and a message came."""
    monkeypatch.setattr(reports, "take", lambda _: [BAD_KEY])
    monkeypatch.setattr(notes, "take", lambda *_, **__: [])
    monkeypatch.setattr(Guest, "take_kernel_messages", lambda _: [SHRUNK])

    def run(case, **changes):
        [judged] = replace(SUITES["rdma-core"], **changes).judge([None], [case])
        return judged
    return run


@pytest.mark.parametrize("name, left", [
    ("test_pd.PDTest.test_alloc_pd", [BAD_KEY, SHRUNK]),
    ("test_mr.MRTest.test_mr_rereg_pd", [SHRUNK]),
    ("test_cq.CQTest.test_resize_cq", [BAD_KEY])])
def test_noise_is_excused_only_where_it_is_provoked(judge, name, left):
    case = judge(Case(name, PASSED))
    assert [*case.reports, *case.kernel_messages] == left


@pytest.mark.parametrize("fault, provoked", [
    ("does not cover the range", True), ("is free", True),
    ("does not exist", True), ("belongs to another PD", False)])
def test_a_moved_region_may_get_a_new_key(judge, monkeypatch, fault, provoked):
    report = f"qp 0x19b: lkey 0xc05 {fault} (writing 1024 bytes) [wqe-key]"
    monkeypatch.setattr(reports, "take", lambda _: [report])
    case = judge(Case("test_mr.MRTest.test_mr_rereg_addr", PASSED))
    assert case.reports == ([] if provoked else [report])


def test_an_excused_failure_names_its_bug(judge, tmp_path):
    bugs = {"one bug": {"test_a": "wrong"}, "another": {"test_b": "wrong"}}
    cases = [judge(Case(name, FAILED, "wrong data"), excuses=bugs)
             for name in ("test_b", "test_c")]
    assert [case.outcome for case in cases] == [EXCUSED, FAILED]
    junit.write(tmp_path / "x.xml", "suite", cases)
    assert ElementTree.parse(tmp_path / "x.xml").find(".//skipped").get(
        "message") == "excused: another"


@pytest.mark.parametrize("output, outcome", [
    ("Check failed 0.2 >= 0.15", EXCUSED),
    ("ksft_eq(errors1 - errors0, 0)\nCheck failed 428 != 0", EXCUSED),
    ("ksft_eq(carrier1 - carrier0, 0)\nCheck failed 2 != 0", FAILED),
    ("Check failed 0.2 >= 0.15\nException| NlError", FAILED)])
def test_a_key_update_may_be_slow_but_must_keep_the_link(judge, output,
                                                         outcome):
    case = Case("rss_ctx.py:rss_ctx.test_hitless_key_update", FAILED, output)
    assert judge(case, excuses=kselftests.SUITE.excuses).outcome == outcome


HUNG = "TimeoutExpired: Command '['iperf3', '-s']' timed out\nnot ok 2 a.two\n"


@pytest.mark.parametrize("deadlocked, later, outcome, repeats", [
    (True, ["ok 1 a.two\n"], PASSED, 1),
    (True, [HUNG, "ok 1 a.two\n"], PASSED, 2),
    (True, ["not ok 1 a.two\n"], FAILED, 1),
    (True, [""], FAILED, 4),
    (True, [HUNG], FAILED, 4),
    (False, ["ok 1 a.two\n"], FAILED, 0)])
def test_only_a_deadlock_of_iperf3_repeats_a_case(monkeypatch, deadlocked,
                                                  later, outcome, repeats):
    outputs, asked = ["not ok 1 a.one\n" + HUNG, *later], []

    def run_program(guest, program, only=""):
        asked.append(only)
        return Result(0, outputs.pop(0) if outputs[1:] else outputs[0])

    monkeypatch.setattr(kselftests, "_run_program", run_program)
    guest = Mock(**{"wait.return_value": Result(int(not deadlocked), "")})
    assert [(case.name, case.outcome)
            for case in kselftests._verdicts(guest, "a.py")] == [
        ("a.py:a.one", FAILED), ("a.py:a.two", outcome)]
    assert asked == ["", *repeats * ["two"]]
