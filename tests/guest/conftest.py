# SPDX-License-Identifier: GPL-2.0-or-later
from itertools import filterfalse

import pytest

from mlx5emu import debian
from mlx5emu.kernel import SUITES

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


def pytest_collection_modifyitems(config, items):
    """Other kernels and awkward mode each run the usual tests, and no more."""
    def is_wanted(item):
        kernel = getattr(item, "callspec", None) and item.callspec.params.get(
            "kernel")
        if item.get_closest_marker("one_kernel") and kernel != debian.SUITE:
            return False
        return len(list(item.iter_markers("full"))) < 2

    config.hook.pytest_deselected(items=[*filterfalse(is_wanted, items)])
    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session", params=[
    pytest.param(suite, marks=[] if suite == debian.SUITE else pytest.mark.full)
    for suite in SUITES])
def kernel(request):
    return request.param


@pytest.fixture(scope="session", params=[pytest.param(None, id="plain"), *(
    pytest.param(seed, id=f"awkward{seed}", marks=pytest.mark.full)
    for seed in (1, 2, 3))])
def awkward_seed(request):
    return request.param


@pytest.fixture(scope="module")
def config(request, kernel, awkward_seed):
    """Makes the configurations of a module's guests."""
    name = request.path.stem.removeprefix("test_")
    name += f"-awkward{awkward_seed}" if awkward_seed else ""

    def make(node=1, label="", properties=(), **options):
        if awkward_seed and not options.get("soft_roce"):
            properties = [*properties, "awkward=on", f"seed={awkward_seed}"]
        return harness.config(name + label, kernel, node,
                              properties=properties, **options)
    return make


@pytest.fixture
def expected_noise():
    """Patterns for the warnings and reports that a test causes on purpose."""
    return []


@pytest.fixture(scope="module")
def booted(config):
    """One guest, unless the module has its own idea."""
    with harness.running(config()) as guests:
        yield guests


@pytest.fixture
def guests(booted, expected_noise):
    yield booted
    for guest in booted:
        harness.assert_quiet(guest, expected_noise)


@pytest.fixture
def guest(guests):
    return guests[0]
