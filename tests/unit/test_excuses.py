# SPDX-License-Identifier: GPL-2.0-or-later
"""What a third-party suite's cases are excused for, and what they are not."""

from dataclasses import replace
from xml.etree import ElementTree

import pytest

from mlx5emu.commands.suite import SUITES
from mlx5emu.runtime import notes, reports
from mlx5emu.runtime.vm import Guest
from mlx5emu.suites import junit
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


def test_an_excused_failure_names_its_bug(judge, tmp_path):
    bugs = {"one bug": {"test_a": "wrong"}, "another": {"test_b": "wrong"}}
    cases = [judge(Case(name, FAILED, "wrong data"), excuses=bugs)
             for name in ("test_b", "test_c")]
    assert [case.outcome for case in cases] == [EXCUSED, FAILED]
    junit.write(tmp_path / "x.xml", "suite", cases)
    assert ElementTree.parse(tmp_path / "x.xml").find(".//skipped").get(
        "message") == "excused: another"
