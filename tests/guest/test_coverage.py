# SPDX-License-Identifier: GPL-2.0-or-later
"""--coverage, beside what is known to have run."""

import difflib
import re
import shutil
import subprocess
from dataclasses import replace

import pytest

import drivers
import harness
from harness import mlx5emu
from mlx5emu.coverage import targets
from mlx5emu.coverage.session import Session
from mlx5emu.host import qemu
from mlx5emu.runtime import start
from mlx5emu.runtime.recorder import Recorder

pytestmark = [pytest.mark.one_kernel, pytest.mark.independent]

TRACING = "/sys/kernel/tracing"


def marks(folder, kind):
    """By file and line, or by file and function: whether it ran"""
    found = {}
    for line in (folder / "coverage.info").read_text().splitlines():
        key, _, value = line.partition(":")
        if key == "SF":
            file = value
        elif key == kind:
            first, second = value.split(",")
            found[file, second if kind == "FNDA" else int(first)] = (
                first if kind == "FNDA" else second) == "1"
    return found


def entered(folder):
    return {name for (_, name), ran in marks(folder, "FNDA").items() if ran}


def covered(folder, *words):
    done = mlx5emu("run", "--coverage", folder, *words, text=True)
    assert "leaves out" not in done.stderr
    return done


def test_a_library_in_several_processes(config, tmp_path):
    """Each has it at another address, and one is killed, as is QEMU."""
    source = shutil.copy(harness.PROGRAMS / "branches.c", tmp_path / "mlx5.c")
    library = tmp_path / "libmlx5.so"
    subprocess.run(["cc", "-g", "-O2", "-shared", "-fPIC", "-o", library,
                    source], check=True)
    target = targets.target(targets.LIBRARY, library)
    session, plain = Session(tmp_path, [target]), config()
    recorder = Recorder(qemu.coverage_plugin(plain.qemu), [target.code],
                        session.take)
    with start.booted([replace(plain, recorder=recorder)]) as [guest]:
        shutil.copy(library, guest.folder)
        guest.check("cp /host/libmlx5.so /run; for each in a b; do BRANCH=$each"
                    " LD_PRELOAD=/run/libmlx5.so /bin/true || true; done")
        guest.process.kill()
    session.report()
    lines = marks(tmp_path, "DA")
    assert {found[1]: lines[str(source), number] for number, text
            in enumerate(source.read_text().splitlines(), 1)
            if (found := re.search(r"/\* branch (\w)", text))} == {
                "a": True, "b": True, "c": False}


@pytest.mark.full
def test_ftrace_sees_the_same_functions(tmp_path):
    """ftrace also rewrites the code, and so tries how well pages are known."""
    def traced(name, work):
        done = covered(tmp_path / name, "--", "bash", "-ec", f"""
            mount -t tracefs none {TRACING}; cd {TRACING}
            grep -E 'mlx5_(core|ib)]' available_filter_functions | cut -d' ' -f1
            echo :mod:mlx5_core :mod:mlx5_ib > set_ftrace_filter
            echo 16384 > buffer_size_kb; echo function > current_tracer
            ({work}) > /dev/null
            echo 0 > tracing_on; echo seen; grep -Po '\\S+(?= <-)' trace""")
        assert done.returncode == 0, done.stderr
        return [{name.partition(".")[0] for name in part.split()}
                for part in done.stdout.split("\nseen\n")]

    traceable, seen = traced("busy", "ethtool -t eth0; ibv_devinfo -v; "
                             "ethtool -S eth0; ethtool -L eth0 combined 1")
    seen &= {name for _, name in marks(tmp_path / "busy", "FNDA")}
    assert len(seen) > 250 and seen - entered(tmp_path / "busy") == set()
    # All else must be of the time before ftrace began.
    traced("idle", "ethtool -i eth0; sleep 5")
    assert (entered(tmp_path / "busy") & traceable) - seen <= entered(
        tmp_path / "idle")


@pytest.mark.full
def test_runs_and_reloads_add_up(tmp_path):
    for words in ["--cold"], [], []:
        shutil.rmtree(tmp_path)
        assert covered(tmp_path, *words, "--", "true").returncode == 0
        # A saved machine brings along what its start has run.
        assert {"mlx5_init", "probe_one"} <= entered(tmp_path)
        assert not {"mlx5_cleanup", "mlx5e_self_test",
                    "mlx5_alloc_context"} & entered(tmp_path)

    crashed = covered(tmp_path, "--", "sh", "-c", """
        modprobe -r mlx5_ib mlx5_core; modprobe -a bonding mlx5_core
        ip link set eth0 up; ethtool -t eth0; echo c > /proc/sysrq-trigger""")
    assert crashed.returncode == 122
    assert covered(tmp_path, "--nodes", "2", "--on", "2", "--",
                   "ibv_devinfo").returncode == 0
    assert {"mlx5_cleanup", "mlx5e_self_test",
            "mlx5_alloc_context"} <= entered(tmp_path)


@pytest.mark.full
def test_the_sweep_reaches_an_error_path(tmp_path):
    assert covered(tmp_path, "--sweep-faults", "ALLOC_PD").returncode == 0
    assert "mlx5_cmd_out_err" in entered(tmp_path)


@pytest.mark.full
def test_a_patch_in_a_rebuilt_module(tmp_path):
    anchor = '\treturn sysfs_emit(buf, "%x\\n", dev->mdev->rev_id);\n'
    edit = drivers.Edit("main.c", anchor, (
        "\t/* No adapter has it. */\n"
        "\tif (dev->mdev->rev_id == 77)\n"
        '\t\tpr_info("never");\n' + anchor))
    before, after = drivers.source(drivers.MLX5_IB), tmp_path / "mlx5"
    edit.apply(shutil.copytree(before, after))
    with (after / "Makefile").open("a") as rules:
        print("ccflags-y += -g", file=rules)
    module = drivers.build_module(after, "mlx5_ib")
    (tmp_path / "patch").write_text("".join(difflib.unified_diff(*(
        (tree / "main.c").read_text().splitlines(keepends=True)
        for tree in (before, after)), "a/main.c", "b/main.c")))

    done = covered(tmp_path / "out", "--module", module, "--diff",
                   tmp_path / "patch", "--", "cat",
                   "/sys/class/infiniband/mlx5_0/hw_rev")
    assert done.returncode == 0, done.stderr
    assert re.findall(r"(\S+):\d+: never ran: (.*)", done.stderr) == [
        ("drivers/infiniband/hw/mlx5/main.c", 'pr_info("never");')]
    assert "1 ran, 1 never ran, 1 begin no statement" in done.stderr

    stripped = mlx5emu("run", "--coverage", tmp_path / "out", "--module",
                       drivers.build(drivers.MLX5_IB), "--", "true", text=True)
    assert stripped.returncode == 125
    assert "mlx5_ib.ko has no debug information" in stripped.stderr
