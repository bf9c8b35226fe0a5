# SPDX-License-Identifier: GPL-2.0-or-later
"""Tests side by side, in groups that "test --resume" need not repeat."""

import os
from pathlib import Path

import pytest

# These begin first, so that no core is left alone with one at the end.
LONG = ["test_rdma_core", "test_mutants", "test_direct", "test_storage",
        "test_infiniband", "test_wire", "test_life_cycle", "test_ethernet"]

# The runner's file, with a line for each test that has ended
JOURNAL = os.environ.pop("MLX5EMU_JOURNAL", None)
_outcomes = {}

# Also for the commands that tests run: no verdict depends on the host's KVM.
os.environ["MLX5EMU_ACCEL"] = "tcg"


def pytest_configure_node(node):
    node.workerinput["journal"] = JOURNAL


def group(item):
    """Those that share guests run in one process, in their order."""
    if item.get_closest_marker("independent"):
        return f"{item.path.stem}-{item.originalname}"
    chosen = item.callspec.params if hasattr(item, "callspec") else {}
    return "-".join([item.path.stem, *(
        str(chosen[name]) for name in ("kernel", "awkward_seed")
        if chosen.get(name))])


def rank(item):
    name = item.path.stem
    return (LONG.index(name) if name in LONG else
            len(LONG) + bool(item.get_closest_marker("independent")))


def passed_before(config):
    journal = getattr(config, "workerinput", {}).get("journal", JOURNAL)
    lines = Path(journal).read_text().splitlines() if journal else []
    latest = dict(line.split(" ", 1)[::-1] for line in lines)
    return {name for name, outcome in latest.items() if outcome == "passed"}


def plain(nodeid):
    """Without the group, which xdist appends"""
    return nodeid.rpartition("@test_")[0] or nodeid


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        item.add_marker(pytest.mark.xdist_group(group(item)))
    yield
    done = passed_before(config)
    unfinished = {group(item) for item in items
                  if plain(item.nodeid) not in done}
    items[:] = sorted((item for item in items if group(item) in unfinished),
                      key=rank)


def pytest_runtest_logreport(report):
    if not report.passed:
        _outcomes.setdefault(report.nodeid, report.outcome)
    if JOURNAL and report.when == "teardown":
        with open(JOURNAL, "a") as journal:
            print(_outcomes.get(report.nodeid, "passed"), plain(report.nodeid),
                  file=journal)
