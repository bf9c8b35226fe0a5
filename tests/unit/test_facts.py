# SPDX-License-Identifier: GPL-2.0-or-later
"""How `conform` reads and compares results, and what a card's owner gets."""

import re
import subprocess

import pytest

from mlx5emu import paths
from mlx5emu.conform import facts
from mlx5emu.steps import Failure

CLEAN = "# a card\nread.send: SUCCESS\nread.log: error (0x1): x\n"


def read(tmp_path, data):
    (tmp_path / "card.txt").write_bytes(data)
    return facts.read(tmp_path / "card.txt")


@pytest.mark.parametrize("text", [
    CLEAN, CLEAN.replace("\n", "\r\n"), "\ufeff" + CLEAN, CLEAN.rstrip(),
    CLEAN.replace("\n", " \n\n    "), 2 * CLEAN])
def test_reads_a_file_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text.encode()) == {
        "read.send": "SUCCESS", "read.log": "error (0x1): x"}


@pytest.mark.parametrize("data, words", [
    (b"# nothing\n", "holds no results"),
    (b"a.b: 1\n$ ./conform\n", r"card.txt:2: expected .* not '\$ ./conform'"),
    (b"a.b: 1\na.b: 2\n", "card.txt:2: a second value for a.b"),
    (CLEAN.encode("utf-16"), "card.txt:1: .* in UTF-8")])
def test_names_what_is_wrong_with_a_file(tmp_path, data, words):
    with pytest.raises(Failure, match=words):
        read(tmp_path, data)


def test_only_what_both_have_seen_agrees():
    result = facts.compare(
        {"a.same": "1", "a.other": "1", "a.lost": "1", "a.log": "x",
         "b.send": "1", "c": "skipped, needs RoCE"},
        {"a.same": "1", "a.other": "2", "a.log": "skipped, needs root",
         "a.new": "1", "b": "skipped, needs atomics", "c.send": "1"}, [])
    assert result == facts.Comparison(
        agreed=1, differed=2, skipped=3, unmatched=1,
        diff=["-a.other: 1", "+a.other: 2", "-a.lost: 1"])


def test_the_record_follows_the_model():
    limit, time = "limits.max_mcast_qp_attach", "silent_peer_no_retry.time"
    assert facts.record("connectx4", "eth")[limit] == "240"
    assert facts.record("connectib", "ib")[limit] == "48"
    assert time in facts.record("connectx5", "eth")
    assert time not in facts.record("connectx5", "ib")


def test_each_case_of_the_record_has_a_source():
    manual = (paths.PROJECT / "docs/reference/conformance.md").read_text()
    rows = "\n".join(re.findall(r"^\| .*", manual, re.M))
    cases = set(map(facts.case_of, facts.record("connectx5", "eth")))
    assert cases - set(re.findall(r"`(\w+)`", rows)) == set()


def test_the_source_builds_as_it_says(tmp_path):
    command = [paths.PROJECT / "scripts/mlx5emu", "conform", "--source",
               tmp_path]
    subprocess.run(command, check=True)
    [line] = re.findall(r"cc -o .*", (tmp_path / "main.c").read_text())
    subprocess.run(line, shell=True, cwd=tmp_path, check=True)
    done = subprocess.run([tmp_path / "conform", "nonsense"], text=True,
                          capture_output=True)
    assert (done.returncode, done.stderr) == (
        2, "conform: there is no case nonsense\n")

    again = subprocess.run(command, capture_output=True, text=True)
    assert again.returncode == 125 and "is in the way" in again.stderr
