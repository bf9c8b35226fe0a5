# SPDX-License-Identifier: GPL-2.0-or-later
"""The qtest driver and the parts of QEMU beneath it, as a library."""

import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from .. import paths
from ..steps import Step, output_of
from . import compdb, qemu

NAME = "mlx5emu-qtest"
UTILITIES = "libqemuutil.a"

PKG_CONFIG = f"""\
prefix=${{pcfiledir}}/../..
qemu=${{prefix}}/lib/mlx5emu/bin/{qemu.BINARY}

Name: {NAME}
Description: A driver for writing qtests against mlx5emu
Version: {paths.VERSION}
Requires: glib-2.0 zlib
Cflags: -isystem ${{prefix}}/include/mlx5emu -pthread -fwrapv \
-fno-strict-aliasing -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64
Libs: -L${{prefix}}/lib -l{NAME} -lm -pthread
"""


def _archive(objects: Sequence[str], out: Path) -> None:
    utilities = output_of(["ar", "t", UTILITIES], qemu.object_dir()).split()
    # The first of two definitions wins, and the utilities end in stubs.
    Step("qtest-library", "making the qtest library").run(
        ["ar", "qcsD", out, *objects, *utilities], qemu.object_dir())


def _headers(objects: Sequence[str], flags: Sequence[str]) -> dict[Path, Path]:
    """Each header that `objects` use, by the name that includes it."""
    def absolute(word: str) -> Path:
        return Path(os.path.normpath(qemu.object_dir() / word))

    searched = [absolute(word) for before, word in zip(flags, flags[1:])
                if before in compdb.FLAGS_WITH_PATH]
    searched.append(qemu.source_dir() / "tests/mlx5emu/qtest")
    used = {absolute(line.strip()) for line
            in compdb.ninja_tool("deps", *objects).splitlines()
            if line.endswith((".h", ".inc"))}
    names = {header: [header.relative_to(folder) for folder in searched
                      if header.is_relative_to(folder)] for header in used}
    return {min(found, key=lambda name: len(name.parts)): header
            for header, found in names.items() if found}


def install(prefix: Path) -> None:
    commands = compdb.commands()
    objects = [word for word in commands[qemu.QTEST] if word.endswith(".o")]
    ours = [word for word in objects if "mlx5emu" in word]

    library = prefix / f"lib/lib{NAME}.a"
    (prefix / "lib/pkgconfig").mkdir(parents=True, exist_ok=True)
    (prefix / f"lib/pkgconfig/{NAME}.pc").write_text(PKG_CONFIG)
    _archive([word for word in objects if not word.endswith("-test.c.o")],
             library)
    for name, header in _headers(ours, commands[ours[0]]).items():
        copy = prefix / "include/mlx5emu" / name
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(header, copy)
