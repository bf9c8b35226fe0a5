# SPDX-License-Identifier: GPL-2.0-or-later
"""The man page and bash's completion, both from the parser."""

import argparse
from pathlib import Path

from .. import SUMMARY, paths
from ..host import pylibs


def files(parser: argparse.ArgumentParser) -> dict[str, str]:
    """Each one's text, by its place under a prefix."""
    pylibs.load(*pylibs.MANUAL)
    import shtab
    from argparse_manpage.manpage import Manpage  # type: ignore

    page = Manpage(parser, _data={
        "description": SUMMARY, "version": paths.VERSION,
        "manual_title": "User Commands",
        "include": Path(__file__).with_name("manual.inc")})
    # Where the parser has no choices to offer, bash is to offer files.
    completion = shtab.complete(parser) + "\ncompopt -o default mlx5emu\n"
    return {"share/man/man1/mlx5emu.1": str(page),
            "share/bash-completion/completions/mlx5emu": completion}
