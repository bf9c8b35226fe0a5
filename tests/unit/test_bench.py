# SPDX-License-Identifier: GPL-2.0-or-later
"""How the benchmark turns its samples into a verdict."""

import json
from unittest.mock import Mock

import pytest
from mlx5emu.bench import perftest
from mlx5emu.bench.results import Goal, Results, Row
from mlx5emu.steps import Failure


def test_a_ratio_is_of_medians():
    row = Row("writes", "k/s", [90, 1000, 100], "peer", [5, 1, 4], Goal(20))
    assert row.cells() == ["writes", "100 k/s", "peer: 4 k/s", "25",
                           ">= 20: met"]


def test_rounding_does_not_meet_a_goal():
    row = Row("writes", "k/s", [19.999], "peer", [1], Goal(20))
    assert row.cells()[3:] == ["20", ">= 20: MISSED"]


def test_a_goal_can_be_a_ceiling():
    def verdict(figure):
        return Row("memory", "KiB", [figure], goal=Goal(4, True)).cells()[4]

    assert [verdict(4), verdict(4.1)] == ["<= 4: met", "<= 4: MISSED"]


def test_runs_take_turns():
    clock = iter(range(6))
    assert Results(3, "tcg").sample(clock.__next__, clock.__next__) == [
        [0, 2, 4], [1, 3, 5]]


def test_json_keeps_each_sample(tmp_path):
    results = Results(3, "tcg")
    results.rows.append(Row("writes", "k/s", [9, 8, 7], "peer", [1, 2, 3]))
    results.write(tmp_path)
    [row] = json.loads((tmp_path / "bench.json").read_text())["rows"]
    assert (row["ours"], row["theirs"], row["figure"]) == (
        [9, 8, 7], [1, 2, 3], 4)


def ends_that_print(*figures):
    client = Mock()
    client.finish.side_effect = [f" 2  500  {figure}  {figure}  {figure}"
                                 for figure in figures]
    return [Mock(), client]


@pytest.mark.parametrize("untimed", ["0.00", "inf", "-nan"])
def test_a_run_that_perftest_could_not_time_is_no_sample(untimed):
    ends = ends_that_print(untimed, "4.5")
    assert perftest.latency(ends, perftest.MLX5) == 4.5


def test_perftest_gets_only_so_many_attempts():
    ends = ends_that_print(*["0.00"] * perftest.ATTEMPTS, "4.5")
    with pytest.raises(Failure, match="no result"):
        perftest.bandwidth(ends, perftest.MLX5, "write_bw", 64)
