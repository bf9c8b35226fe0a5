# SPDX-License-Identifier: GPL-2.0-or-later
import pytest

from mlx5emu import debian, image

pytest.register_assert_rewrite("harness")

import harness  # noqa: E402


def pytest_collection_modifyitems(items):
    """The other kernels run the usual tests, but not the long ones too."""
    items[:] = [item for item in items
                if len(list(item.iter_markers("full"))) < 2]


@pytest.fixture(scope="session", params=[
    pytest.param(suite, marks=[] if suite == debian.SUITE else pytest.mark.full)
    for suite in image.KERNEL_SUITES])
def kernel(request):
    return request.param


@pytest.fixture(scope="module")
def name(request):
    """For the logs of a module's guests."""
    return request.path.stem.removeprefix("test_")


@pytest.fixture
def expected_noise():
    """Patterns for the warnings and reports that a test causes on purpose."""
    return []


@pytest.fixture(scope="module")
def booted(name, kernel):
    """One guest, unless the module has its own idea."""
    with harness.running(harness.config(name, kernel)) as guests:
        yield guests


@pytest.fixture
def guests(booted, expected_noise):
    yield booted
    for guest in booted:
        harness.assert_quiet(guest, expected_noise)


@pytest.fixture
def guest(guests):
    return guests[0]
