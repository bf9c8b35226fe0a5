# SPDX-License-Identifier: GPL-2.0-or-later
"""A kernel with only the options that mlx5emu asks for, in its source tree."""

import re
import shutil

from harness import mlx5emu
from mlx5emu import paths
from mlx5emu.guest import arch, buildroot, kconfig
from mlx5emu.host import debian, deps
from mlx5emu.steps import Step, fingerprint, produce

TOOLS = ["bc", "bison", "flex", "libelf-dev"]
# mlx5_core stays built in, so both kinds of driver are tried.
MORE = ("scripts/config -e MODULES -e SMP -m MLX5_INFINIBAND -e DEBUG_KERNEL "
        "-e DEBUG_INFO_DWARF5; make olddefconfig")


def make(tree):
    deps.require(TOOLS)
    Step("small-kernel-build", "building a kernel").run(
        ["sh", "-c", "make -j$(nproc)"], tree)


def _build(folder):
    deps.require(TOOLS)
    step, tree = Step("small-kernel", "configuring a kernel"), folder / "linux"
    buildroot.untar_linux(debian.Archive(step), folder / "downloads", tree)
    shutil.rmtree(folder / "downloads")
    step.run(["make", "allnoconfig"], tree)

    refusal = mlx5emu("run", "--kernel", tree, "--", "true", text=True)
    assert refusal.returncode == 125
    advice = re.search("scripts/config .*", refusal.stderr)[0]
    step.run(["sh", "-ec", f"{advice}; {MORE}"], tree)
    make(tree)


def tree():
    recipe = fingerprint(kconfig.needs(arch.X86_64), MORE)
    return produce(paths.cache_dir() / f"small-kernel-{recipe}",
                   _build) / "linux"
