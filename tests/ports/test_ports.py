# SPDX-License-Identifier: GPL-2.0-or-later
"""Guests on other machines and other QEMUs than the usual one."""

import os
import shutil
import subprocess

import pytest

from mlx5emu import paths
from mlx5emu.host import debian, qemu

TRAFFIC = """
set -e
uname --machine
ibv_rc_pingpong --gid-idx 3 --chk --iters 50 &
until ss -Htln 'sport = 18515' | grep -q .; do sleep 0.1; done
ibv_rc_pingpong --gid-idx 3 --chk --iters 50 localhost
wait $!
rping -s -V -C 10 -a $MLX5EMU_ADDRESS &
until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done
rping -c -V -v -C 10 -a $MLX5EMU_ADDRESS
wait $!
"""


def assert_traffic(*options, machine="x86_64", build=None):
    done = subprocess.run(
        [paths.PROJECT / "scripts/mlx5emu", "run", "--strict", *options, "--",
         "bash", "-c", TRAFFIC], stdin=subprocess.DEVNULL, capture_output=True,
        text=True,
        env=os.environ | {"MLX5EMU_BUILD": str(build or paths.build_dir())})
    assert done.returncode == 0, done.stdout + done.stderr
    assert done.stdout.startswith(f"{machine}\n")
    assert done.stdout.count("50 iters in") == 2
    assert "invalid data" not in done.stdout
    assert "ping data: rdma-ping-9:" in done.stdout


def version(build):
    return subprocess.check_output([build / qemu.BINARY, "--version"],
                                   text=True)


@pytest.mark.parametrize("options", [[], ["--iommu"]], ids=["plain", "smmu"])
def test_arm64(options):
    assert_traffic("--arch", "aarch64", *options, machine="aarch64")


def test_newest_qemu():
    build = paths.build_dir() / debian.BACKPORTS
    assert_traffic("--qemu-suite", debian.BACKPORTS, build=build)
    assert "version 10." not in version(build)


def test_a_tree_as_from_git(tmp_path):
    """Such a tree lacks the subprojects that a release brings."""
    tree = tmp_path / "qemu-src"
    tree.mkdir()
    qemu.unpack(debian.SUITE, tree)
    for name in qemu.SUBPROJECTS:
        shutil.rmtree(tree / "subprojects" / name)
    subprocess.run(["git", "init", "--quiet", tree], check=True)
    try:
        assert_traffic("--qemu-src", tree, build=tmp_path)
        assert (tree / "hw/rdma/mlx5emu/meson.build").exists()
    finally:
        shutil.rmtree(tmp_path)
