# SPDX-License-Identifier: GPL-2.0-or-later
"""mlx5emu run with a user's kernel, modules and rdma-core."""

import re
import shutil
import subprocess

import pytest

import drivers
import harness
import mutants
import small_kernel
from harness import mlx5emu
from mlx5emu import paths, steps
from mlx5emu.guest import arch, custom_kernel, kernel
from mlx5emu.host import debian

pytestmark = pytest.mark.full

REPORT = "uar_page is 0x30000, but only CREATE_QP sets it"
RECOVERY = "inject=doorbell-recovery:after=CREATE_CQ"


def verdict(*options):
    done = mlx5emu("demo", "--strict", *options, text=True)
    assert "1000 iters" in done.stdout, done.stderr
    return done.returncode, REPORT in done.stderr


def images():
    return sorted(paths.cache_dir().glob("[rk]*/*.ext2"))


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """Options for the kernel that drivers.py builds modules for."""
    debs = kernel.download(steps.Step("packages", "downloading a kernel"),
                           debian.SUITE, arch.X86_64,
                           tmp_path_factory.mktemp("packages"))
    return [f"--kernel={deb}" for deb in debs]


def test_a_rebuilt_module(packages, tmp_path):
    module = tmp_path / "mlx5_ib.ko"
    shutil.copy(drivers.build(drivers.MLX5_IB), module)
    assert verdict(*packages, "--module", module) == (0, False)

    shutil.copy(drivers.build(drivers.MLX5_IB, mutants.COUNTER_SHIFT.mutant),
                module)
    before = images(), sorted((paths.cache_dir() / "own-kernels").iterdir())
    assert verdict(*packages, "--module", module) == (123, True)
    assert before == (images(),
                      sorted((paths.cache_dir() / "own-kernels").iterdir()))


@pytest.mark.parametrize("options, how, status, message", [
    ([], "warn", 0, "kernel warning: .*misbehave"),
    (["--strict"], "warn", 122, "kernel warning: .*misbehave"),
    ([], "oops", 122, "crashed: BUG: kernel NULL pointer dereference")])
def test_a_new_module_in_trouble(packages, options, how, status, message):
    module = drivers.build_module(harness.PROGRAMS / "misbehave", "misbehave")
    done = mlx5emu("run", *packages, *options, "--module", module, "--",
                   "modprobe", "misbehave", f"{how}=1", text=True)
    assert done.returncode == status, done.stderr
    assert re.search(message, done.stderr)


def test_rdma_core():
    tree = drivers.build(drivers.LIBMLX5).parents[2]
    done = mlx5emu("run", "--rdma-core", tree, "--", "sh", "-c",
                   "LD_DEBUG=files ibv_devinfo", text=True)
    assert "PORT_ACTIVE" in done.stdout, done.stderr
    loaded = re.findall(r"calling init: (\S*lib(?:ibverbs|mlx5)\S*)",
                        done.stderr)
    assert len(loaded) == 2
    assert all(path.startswith(f"{tree}/build/lib/") for path in loaded)


def test_the_driver_authors_guide(tmp_path):
    tree = tmp_path / "linux"
    subprocess.run(["cp", "--archive", small_kernel.tree(), tree], check=True)
    try:
        assert verdict("--kernel", tree) == (0, False)
        for edit in mutants.COUNTER_SHIFT.mutant:
            edit.apply(tree / "drivers/infiniband/hw/mlx5")
        small_kernel.make(tree)
        assert verdict("--kernel", tree) == (123, True)
    finally:
        shutil.rmtree(tree)


def test_gdb_finds_a_build_folders_module_and_sources(tmp_path):
    (script := tmp_path / "script").write_text(
        "break mlx5_ib_modify_qp\ncontinue\nlist\ndelete\ncontinue\n")
    done = mlx5emu("run", "--kernel", small_kernel.tree(), "--gdb-script",
                   script, "--", "true", text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"hw/mlx5/qp.c:\d+\n(?s:.*)\d+\s+int mlx5_ib_modify_qp\(",
                     done.stdout), done.stdout


def test_gdb_attaches_at_a_report_during_the_boot(tmp_path):
    """mlx5_core is built in. Its first CQ has no arm record yet."""
    (script := tmp_path / "script").write_text("print system_state\n")
    done = mlx5emu("run", "--kernel", small_kernel.tree(), "--gdb-script",
                   script, "--cpus", "1", "--property", "check=stop",
                   "--property", RECOVERY, "--", "true", text=True)
    assert done.returncode == 123, done.stderr
    assert re.search(r"\[doorbell-record\]\n.*no access is behind it.*\n"
                     r"\$1 = SYSTEM_SCHEDULING", done.stdout), done.stdout


def test_an_image_with_its_modules(tmp_path):
    tree = small_kernel.tree()
    steps.Step("small-kernel", "installing modules").run(
        ["make", "modules_install", f"INSTALL_MOD_PATH={tmp_path}"], tree)
    image = shutil.copy(tree / arch.X86_64.image, tmp_path)
    assert verdict("--kernel", image) == (0, False)

    release = custom_kernel.release_of(tmp_path / "bzImage")
    folder = (tmp_path / "lib/modules" / release).rename(tmp_path / "modules")
    (folder / "modules.dep.bin").unlink()
    assert verdict("--kernel", image, "--kernel-modules", folder) == (0, False)


def test_a_built_in_driver_is_not_replaced():
    done = mlx5emu("run", "--kernel", small_kernel.tree(), "--module",
                   drivers.build(drivers.MLX5_CORE), "--", "true", text=True)
    assert done.returncode == 125
    assert "mlx5_core.ko was built for Linux" in done.stderr
    assert "mlx5_core is built in" in done.stderr
