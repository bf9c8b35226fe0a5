# SPDX-License-Identifier: GPL-2.0-or-later
"""The line that says how far a long step is."""

import sys
import time

import pytest

from mlx5emu import progress, steps


@pytest.fixture
def clock(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(time, "monotonic", lambda: now[0])
    return now


def test_the_time_left_counts_down_between_units(clock):
    shown = progress.Progress(10)
    clock[0] = 20
    shown.advance("first")
    assert str(shown) == "  0:20  1/10  about 3:00 left  first"
    clock[0] = 30
    assert str(shown) == "  0:30  1/10  about 2:50 left  first"


@pytest.mark.parametrize("seconds, done", [(1, 1), (20, 0), (20, 10)])
def test_no_guess_without_grounds(clock, seconds, done):
    shown = progress.Progress(10)
    clock[0] = seconds
    shown.reach(done, 10)
    assert "left" not in str(shown)


@pytest.mark.parametrize("terminal", [False, True])
def test_only_a_terminal_is_drawn_on(capsys, monkeypatch, terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    with progress.Progress(2) as shown:
        shown.advance("a\033]0;title\a")
        time.sleep(1.5 * terminal)
        progress.write("a result")
    out, err = capsys.readouterr()
    assert out == "a result\n"
    assert "\033" not in err.replace(progress.ERASE, "")
    assert err.endswith(progress.ERASE) if terminal else not err


@pytest.mark.parametrize("log, extent", [
    ("[1/9] Compiling a\n[2/8] Compiling b\n", (2, 8)),
    ("0 upgraded, 2 newly installed\nGet:1 x main amd64 a amd64 1.0\n"
     "Unpacking a\n", (2, 6)),
    ("checking for cc\n", (0, 0))])
def test_what_a_log_tells(log, extent):
    assert steps.extent(log) == extent
