# SPDX-License-Identifier: GPL-2.0-or-later
"""docs/reference/supported.md says what the device says."""

import re
import shutil

import pytest

from mlx5emu import steps, supported
from mlx5emu.host import qemu


@pytest.fixture(scope="module")
def page():
    return supported.page_text(qemu.build())


def cells(page, name):
    """A command's or capability's value for each adapter."""
    [row] = re.findall(rf"^\| .*`{name}`.*", page, re.M)
    return row.strip("| ").split(" | ")[-len(supported.ADAPTERS):]


def test_the_page_is_up_to_date(page):
    assert supported.PAGE.read_text() == page, (
        "run: PYTHONPATH=scripts/lib python3 -m mlx5emu.supported")


@pytest.mark.parametrize("name, expected", [
    ("NOP", "yes yes yes yes yes yes yes yes yes yes"),
    ("MAD_IFC", "- yes - yes - yes yes - - -"),     # by the link
    ("CREATE_SRQ", "- - - - - - yes - - -"),        # by the ISSI
    ("CREATE_XRQ", "- yes - yes - - - - - -"),      # by a capability
    ("DESTROY_XRQ", "- yes - yes - - - - - -"),     # by the object it names
    ("ARM_RQ", "- yes - yes - - yes - - -"),
    ("DELETE_FLOW_TABLE_ENTRY", "yes - yes - yes - - yes yes yes"),
    ("QUERY_Q_COUNTER", "yes yes yes yes yes yes - yes yes yes"),
    ("CREATE_LAG", "- - - - - - - yes yes yes"),
    ("ALLOC_SF", "- - - - - - - yes yes -"),
    ("SYNC_STEERING", "- - yes - - - - - yes -"),
    ("num_ports", "1 1 1 1 1 1 2 1 1 1"),
    ("wqe_vlan_insert", "1 - 1 - 0 - - 1 1 0"),
])
def test_the_adapters_differ(page, name, expected):
    assert cells(page, name) == expected.split()


def test_a_qemu_that_ends_is_a_failure():
    with pytest.raises(steps.Failure, match="QEMU ended"):
        supported.page_text(shutil.which("false"))
