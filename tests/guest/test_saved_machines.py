# SPDX-License-Identifier: GPL-2.0-or-later
"""A run from a saved machine gives what a boot gives."""

import os
import time

import pytest

from harness import mlx5emu
from mlx5emu import paths
from mlx5emu.runtime import saved

BOOT_ID = "cat /proc/sys/kernel/random/boot_id"
# The kernel notes this when it probes, and so tells one boot from another.
PROBE = "dmesg | grep -m1 'firmware version'"


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    """The usual one, but with saved machines of its own."""
    folder = tmp_path_factory.mktemp("cache")
    for entry in paths.cache_dir().iterdir():
        if entry.name != "machines":
            (folder / entry.name).symlink_to(entry)
    return folder


@pytest.fixture
def run(cache, tmp_path):
    def call(script, *options, status=0, cwd=tmp_path, **variables):
        done = mlx5emu("run", "--accel", "tcg", "--strict", "--logs", tmp_path,
                       *options, "--", "sh", "-ec", script, text=True, cwd=cwd,
                       env=os.environ | {"MLX5EMU_CACHE": str(cache)}
                       | variables)
        assert done.returncode == status, done.stderr
        return done
    return call


def machines(cache):
    return {path.name for path in (cache / "machines").iterdir()}


def test_the_boot_is_reused_but_not_what_a_command_did(run):
    first = run(f"{PROBE}; touch /root/left /run/left; ip link set eth0 down")
    assert run(f"{PROBE}; test ! -e /root/left -a ! -e /run/left; "
               "ping -qc1 192.0.2.254 >&2").stdout == first.stdout


def test_infiniband_is_saved_with_its_subnet_manager(run):
    script = f"{PROBE}; sminfo | grep -o SMINFO_MASTER"
    assert run(script, "--link", "ib").stdout == run(script, "--link",
                                                     "ib").stdout


def test_each_run_has_its_own_randomness(run):
    script = (f"{BOOT_ID}; cat /proc/sys/kernel/random/uuid; "
              "od -An -N16 -tx8 /dev/urandom; grep -F [stack] /proc/self/maps")
    first, second = (run(script).stdout.splitlines() for _ in range(2))
    assert len(first) == 4 and not set(first) & set(second)


def test_the_clocks_are_those_of_now(run):
    run("true")
    time.sleep(3)
    before = time.time()
    times = run("date +%s; cat /sys/class/rtc/rtc0/since_epoch; phc_ctl -q "
                "/dev/ptp0 get | grep -Po 'is \\K\\d+'").stdout.split()
    assert len(times) == 3
    assert all(before - 2 <= int(text) <= time.time() + 1 for text in times)


def test_shares_are_those_of_now(run, tmp_path):
    for name in "one", "other":
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_text(name)
        assert run("cat file; echo new > file",
                   cwd=tmp_path / name).stdout == name
        assert (tmp_path / name / "file").read_text() == "new\n"


def test_options_that_a_guest_can_tell_apart(run):
    script = "cat /sys/class/net/eth0/address"
    usual = run(script).stdout
    other = run(script, "--property", "mac=52:54:00:00:00:09").stdout
    assert other == usual.replace("52:54:00:4d:58:01", "52:54:00:00:00:09")
    assert other != usual == run(script).stdout


def test_two_nodes_keep_their_addresses_and_their_cable(run):
    script = ("ping -qc1 -W30 $MLX5EMU_PEER >&2; ip neighbour; "
              "[ $MLX5EMU_NODE = 2 ] || sleep 1")
    for _ in range(2):
        seen = run(script, "--nodes", "2").stdout
        assert "192.0.2.2 dev eth0 lladdr 52:54:00:4d:58:02" in seen


def test_a_fault_at_the_start_is_met_each_time(run):
    fault = "inject=doorbell-recovery:after=CREATE_CQ:times=1000"
    for _ in range(2):
        done = run("true", "--property", fault, status=123)
        assert "[doorbell-record]" in done.stderr


def test_a_module_of_the_core_is_replaced_too(run):
    """It is among those that are loaded before the machine is saved."""
    # Without its signature, a module taints the kernel with an E.
    run("cp $(modinfo --filename rdma_ucm mlx5_ib) .; truncate -s -1 *.ko")
    for name in "mlx5_ib", "rdma_ucm":
        assert run("grep -l E /sys/module/*/taint", "--module",
                   f"{name}.ko").stdout == f"/sys/module/{name}/taint\n"


def test_a_damaged_machine_is_booted_anew(run, cache):
    first = run(PROBE).stdout
    for file in (cache / "machines").glob("*/0/memory"):
        os.truncate(file, file.stat().st_size // 2)
    second = run(PROBE).stdout
    assert first != second == run(PROBE).stdout


def test_cold_neither_loads_nor_saves(run, cache):
    first, before = run(PROBE).stdout, machines(cache)
    assert run(PROBE, "--cold").stdout != first
    assert run(PROBE).stdout == first and machines(cache) == before


def test_the_oldest_go_when_the_cache_is_full(run, cache):
    run("true")
    before = machines(cache)
    run("true", "--memory", "1024", **{saved.LIMIT_VARIABLE: "250"})
    assert len(machines(cache)) == 1 and not machines(cache) & before
