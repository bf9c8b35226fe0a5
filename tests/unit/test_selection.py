# SPDX-License-Identifier: GPL-2.0-or-later
"""Which guest tests run in which configuration."""

import os
import re
import shutil
import subprocess
import sys

import pytest

from mlx5emu import paths
from mlx5emu.guest.kernel import SUITES
from mlx5emu.host import debian

TESTS = paths.PROJECT / "tests"
SAMPLE = """
import pytest

def test_quick(config): pass

@pytest.mark.one_kernel
def test_one_kernel(config): pass

@pytest.mark.one_kernel
def test_without_a_guest(): pass

@pytest.mark.full
def test_long(config): pass

@pytest.mark.full
@pytest.mark.parametrize("size", [pytest.param("big", marks=pytest.mark.full)])
def test_long_twice(config, size): pass
"""

USUAL = f"{debian.SUITE}-plain"
SEEDS = [f"{debian.SUITE}-awkward{seed}" for seed in (1, 2, 3)]
KERNELS = [f"{suite}-plain" for suite in SUITES if suite != debian.SUITE]


@pytest.fixture
def collect(tmp_path):
    for name in "pytest.ini", "guest/conftest.py", "guest/harness.py":
        shutil.copy(TESTS / name, tmp_path)
    (tmp_path / "test_sample.py").write_text(SAMPLE)

    def run(*options):
        listing = subprocess.check_output(
            [sys.executable, "-m", "pytest", "--collect-only", "-q", *options],
            cwd=tmp_path, text=True,
            env=os.environ | {"PYTHONPATH": str(paths.PACKAGE.parent)})
        found = {}
        for name, choice in re.findall(r"::test_(\w+)(?:\[(.*)\])?", listing):
            found.setdefault(name, set()).add(choice)
        return found
    return run


def test_every_test_runs_with_full(collect):
    assert collect() == {
        "quick": {USUAL, *SEEDS, *KERNELS}, "one_kernel": {USUAL, *SEEDS},
        "without_a_guest": {""}, "long": {USUAL},
        "long_twice": {f"{USUAL}-big"}}


def test_without_full_nothing_is_long_or_repeated(collect):
    assert collect("-m", "not full") == {
        "quick": {USUAL}, "one_kernel": {USUAL}, "without_a_guest": {""}}
