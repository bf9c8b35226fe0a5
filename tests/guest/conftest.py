# SPDX-License-Identifier: GPL-2.0-or-later
from collections import Counter

import pytest

from mlx5emu.guest.kernel import SUITES
from mlx5emu.host import debian

pytest.register_assert_rewrite("harness", "sriov")

import harness  # noqa: E402

REPEAT = pytest.mark.full(repeat=True)


def is_wanted(item):
    """Each test runs on the default kernel and a plain adapter.

    The quick ones are repeated, on another kernel or in awkward mode.
    """
    chosen = item.callspec.params if hasattr(item, "callspec") else {}
    kernel = chosen.get("kernel", debian.SUITE)
    other_kernel = kernel != debian.SUITE
    awkward = chosen.get("awkward_seed") is not None
    if not other_kernel and not awkward:
        return True
    if any(mark != REPEAT.mark for mark in item.iter_markers("full")):
        return False
    if kernel == harness.OLDEST and item.get_closest_marker("newer_kernels"):
        return False
    if other_kernel:
        return not awkward and not item.get_closest_marker("one_kernel")
    return True


def pytest_collection_modifyitems(config, items):
    config.hook.pytest_deselected(
        items=[item for item in items if not is_wanted(item)])
    items[:] = filter(is_wanted, items)


@pytest.fixture(scope="session", params=[
    pytest.param(suite, marks=[] if suite == debian.SUITE else REPEAT)
    for suite in SUITES])
def kernel(request):
    return request.param


@pytest.fixture(scope="session", params=[pytest.param(None, id="plain"), *(
    pytest.param(seed, id=f"awkward{seed}", marks=REPEAT)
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
def expected_damage():
    """What a test adds on purpose to the first guest's harness.damage()."""
    return Counter()


@pytest.fixture
def intact_frames(guests, expected_damage):
    """Retries hide damaged frames from a test, but not from the counters."""
    ours = [guest for guest in guests if not guest.config.soft_roce]
    before = [harness.damage(guest) for guest in ours]
    yield
    grown = [harness.damage(guest) - old for guest, old in zip(ours, before)]
    assert grown[0] == expected_damage and not any(grown[1:])


@pytest.fixture
def guest(guests):
    return guests[0]
