# SPDX-License-Identifier: GPL-2.0-or-later
"""What "test --resume" repeats, and what a shard of a suite holds."""

import shutil

import pytest

from mlx5emu import paths
from mlx5emu.suites.crew import Selection
from mlx5emu.testing import runner, tally
from mlx5emu.testing.tally import Record, Tally

SAMPLE = """
from pathlib import Path

def test_first():
    with open("ran", "a") as log:
        print(__name__, file=log)

def test_second():
    assert not Path(f"{__name__}.broken").exists()
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("MLX5EMU_BUILD", str(tmp_path / "build"))
    monkeypatch.setenv("MLX5EMU_LOGS", str(tmp_path / "logs"))
    monkeypatch.setattr(tally, "sources", lambda: [tmp_path / "source"])
    (tmp_path / "source").write_text("one")
    return tmp_path / "source"


def is_repeated(full=True, resume=True, outcome=Tally(passed=3)):
    calls = []
    assert Record(full, resume).once(
        "suite", lambda: calls.append(1) or outcome) == outcome
    return bool(calls)


def test_only_a_pass_on_the_same_source_counts(source):
    assert is_repeated(outcome=Tally(2, failed=("a",)))
    assert is_repeated(outcome=Tally(2, skipped=("a",)))
    assert is_repeated()
    assert not is_repeated()
    assert is_repeated(resume=False)
    source.write_text("another")
    assert is_repeated(full=False)
    assert is_repeated(full=True)


def test_a_usual_run_leaves_a_full_one_its_record(source):
    assert is_repeated(full=True)
    assert is_repeated(full=False, resume=False)
    assert not is_repeated(full=True)


def test_a_failed_or_changed_file_runs_again(source, tmp_path, monkeypatch):
    for name in "pytest.ini", "conftest.py":
        shutil.copy(paths.PROJECT / "tests" / name, tmp_path)
    monkeypatch.setattr(runner, "TESTS", tmp_path)
    for name in "test_good", "test_bad":
        (tmp_path / f"{name}.py").write_text(SAMPLE)

    def run():
        return runner._pytest("sample", ".", "", 2,
                              Record(True, True).journal("sample", tmp_path))

    (tmp_path / "test_bad.broken").touch()
    assert run() == Tally(3, failed=("test_bad.py::test_second",))
    (tmp_path / "test_bad.broken").unlink()
    assert run() == run() == Tally(passed=4)
    assert sorted((tmp_path / "ran").read_text().split()) == [
        "test_bad", "test_bad", "test_good"]

    (tmp_path / "test_good.py").write_text("def test_new(): assert False")
    assert run() == Tally(2, failed=("test_good.py::test_new",))


@pytest.mark.parametrize("changed, kept", [
    ("inner", ["test_plain"]), ("common", []), ("conftest", []),
    ("unused", ["test_helped", "test_plain"])])
def test_a_changed_helper_repeats_the_files_that_need_it(
        source, tmp_path, monkeypatch, changed, kept):
    folder = tmp_path / "tests/guest"
    folder.mkdir(parents=True)
    for name, text in {"test_helped": "from outer import inner",
                       "test_plain": "import os", "outer": "import inner",
                       "conftest": "import common", "inner": "", "common": "",
                       "unused": ""}.items():
        (folder / f"{name}.py").write_text(text)
    monkeypatch.setattr(tally, "sources", lambda: sorted(folder.iterdir()))
    assert is_repeated()
    Record(True, True).journal("guest", folder).write_text(
        "passed test_helped.py::test\npassed test_plain.py::test\n")

    (folder / f"{changed}.py").write_text("changed = True")
    assert not is_repeated()
    assert Record(True, True).journal("guest", folder).read_text() == "".join(
        f"passed {name}.py::test\n" for name in kept)


def test_the_end_of_the_output_names_what_has_not_passed(source, monkeypatch,
                                                         capsys):
    monkeypatch.setattr(runner, "SUITES", {
        "fuzz": lambda run: Tally(9, failed=("switch",)),
        "guest": lambda run: Tally(5, skipped=("test_a",))})
    assert runner.run(["fuzz", "guest"], False, False) == 1
    assert capsys.readouterr().out.splitlines()[-3:] == [
        "failed in fuzz: switch", "skipped in guest: test_a",
        "14 passed, 1 failed, 1 skipped"]


@pytest.mark.parametrize("count", [1, 2, 3, 9])
def test_each_wanted_case_is_in_one_shard(count):
    units = dict.fromkeys(["a1", "b1", "a2", "a3", "b2", "a4", "a5"])
    shards = [Selection(["a"], (number, count)).ours(units)
              for number in range(1, count + 1)]
    assert sorted(sum(shards, [])) == ["a1", "a2", "a3", "a4", "a5"]
    assert max(map(len, shards)) - min(map(len, shards)) <= 1
