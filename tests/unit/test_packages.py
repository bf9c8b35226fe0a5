# SPDX-License-Identifier: GPL-2.0-or-later
"""Imports between the launcher's packages point downwards."""

import ast
from importlib.util import resolve_name

from mlx5emu import paths

# From the top down. Those in one row know nothing of each other.
LAYERS = [["__main__", "supported"],
          ["commands"],
          ["bench", "conform", "coverage", "debugger", "suites", "testing"],
          ["runtime"],
          ["guest"],
          ["host"],
          ["steps"],
          ["paths", "progress", "status"],
          ["__init__"]]
DEPTH = {name: depth for depth, row in enumerate(LAYERS) for name in row}


def imports(file):
    """The launcher's packages and top-level modules that `file` names."""
    package = ".".join(file.parent.relative_to(paths.PACKAGE.parent).parts)
    for node in ast.walk(ast.parse(file.read_text())):
        if not isinstance(node, (ast.Import, ast.ImportFrom)):
            continue
        prefix = "" if isinstance(node, ast.Import) else resolve_name(
            "." * node.level + (node.module or ""), package) + "."
        for alias in node.names:
            top, *below = (prefix + alias.name).split(".")
            if top == "mlx5emu" and below and below[0] in DEPTH:
                yield below[0]


def test_no_package_imports_a_higher_one():
    homes = {file: file.relative_to(paths.PACKAGE).parts[0].removesuffix(".py")
             for file in paths.PACKAGE.rglob("*.py")}
    assert set(homes.values()) == set(DEPTH)
    edges = {(home, name) for file, home in homes.items()
             for name in imports(file) if name != home}
    assert ("commands", "runtime") in edges
    assert [(home, name) for home, name in sorted(edges)
            if DEPTH[name] <= DEPTH[home]] == []
