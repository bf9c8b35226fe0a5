# SPDX-License-Identifier: GPL-2.0-or-later
"""Includes point down the layers of docs/internals/architecture.md."""

import re

from mlx5emu import paths

DEVICE = paths.PROJECT / "hw/rdma/mlx5emu"
FORMATS = paths.PROJECT / "include/hw/rdma/mlx5emu"

# From the top down. "" is the PCI shell.
LAYERS = ["", "fw", "eth", "queue", "port", "ib", "check", "base"]

# The IBTA's own formats, and QEMU's differences: nothing of mlx5
OPEN_TO_IB = {"management.h", "field.h", "base/compat.h"}


def includes(folder):
    """Each file under `folder`, paired with each of our headers in it."""
    pairs = [(str(path.relative_to(folder)), header)
             for path in sorted(folder.rglob("*.[ch]"))
             for header in re.findall(r'^\s*#\s*include\s*["<](.*)[">]',
                                      path.read_text(), re.M)]
    assert pairs
    assert [pair for pair in pairs if ".." in pair[1]] == []
    return [(name, header.partition("mlx5emu/")[2])
            for name, header in pairs if "mlx5emu/" in header]


def depth(name):
    return LAYERS.index(name.rpartition("/")[0])


def test_no_layer_includes_a_higher_one():
    assert [(name, header) for name, header in includes(DEVICE)
            if header != "trace.h" and not (FORMATS / header).exists()
            and depth(header) < depth(name)] == []


def test_the_formats_include_no_layer():
    assert [(name, header) for name, header in includes(FORMATS)
            if not (FORMATS / header).exists()] == []


def test_the_transport_knows_nothing_of_mlx5():
    reached = {header for _, header in includes(DEVICE / "ib")}
    reached |= {header for name, header in includes(FORMATS)
                if name in OPEN_TO_IB}
    assert [name for name in reached - OPEN_TO_IB
            if not name.startswith("ib/")] == []
