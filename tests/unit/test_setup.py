# SPDX-License-Identifier: GPL-2.0-or-later
"""The mlx5emu command, short of booting a guest."""

import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from mlx5emu import paths, steps
from mlx5emu.guest import rootfs
from mlx5emu.host import deps, qemu
from mlx5emu.testing import fuzzer

COMMAND = paths.PROJECT / "scripts/mlx5emu"


@pytest.fixture(autouse=True)
def scratch_build(tmp_path, monkeypatch):
    monkeypatch.setenv("MLX5EMU_BUILD", str(tmp_path / "build"))


def test_a_failed_step_names_its_cause_and_log():
    step = steps.Step("doomed", "trying")
    with pytest.raises(steps.Failure) as failure:
        step.run(["sh", "-c", "echo 'E: no' space; seq 50; exit 3"])
    assert "trying failed: sh exited with status 3" in str(failure.value)
    assert "E: no space" in str(failure.value)
    assert str(step.log) in str(failure.value)


def test_a_missing_program_is_a_failure():
    with pytest.raises(steps.Failure, match="no-such-program"):
        steps.Step("doomed", "trying").run(["no-such-program"])


def test_an_interrupted_result_is_made_again(tmp_path):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    result = tmp_path / "result"
    with pytest.raises(KeyboardInterrupt):
        steps.produce(result, interrupted)
    assert not result.exists()

    steps.produce(result, lambda folder: (folder / "whole").touch())
    steps.produce(result, interrupted)
    assert [path.name for path in result.iterdir()] == ["whole"]


def test_two_runs_install_a_package_once(tmp_path, monkeypatch):
    installed = []

    def install(packages):
        time.sleep(0.2)
        installed.extend(packages)

    monkeypatch.setenv("MLX5EMU_CACHE", str(tmp_path))
    monkeypatch.setattr(deps, "lacking", lambda names: [
        name for name in names if name not in installed])
    monkeypatch.setattr(deps, "_install", install)
    with ThreadPoolExecutor() as pool:
        list(pool.map(deps.require, [["one", "two"], ["two", "three"]]))
    assert sorted(installed) == ["one", "three", "two"]


def test_no_users_are_mapped_where_namespaces_are_refused(monkeypatch):
    commands = []
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    monkeypatch.setattr("subprocess.call",
                        lambda words, **_: commands.append(words) or 1)
    assert not rootfs.can_chroot()
    assert ["--map-auto" in words for words in commands] == [False]


def test_what_stands_in_the_way_of_taps_is_named(tmp_path, monkeypatch):
    tun = tmp_path / "tun"
    monkeypatch.setattr(deps, "TUN", tun)
    assert f"access to {tun}" in deps.lacking_for_taps()
    tun.touch()
    monkeypatch.setattr(deps, "in_own_network", lambda: ["false"])
    assert "network namespace" in deps.lacking_for_taps()
    monkeypatch.setattr(deps, "in_own_network", list)
    assert deps.lacking_for_taps() is None


def make_tree(tmp_path):
    tree = tmp_path / "qemu"
    (tree / "include/hw").mkdir(parents=True)
    (tree / "VERSION").write_text("10.0.0\n")
    for name, anchor, _ in qemu.EDITS:
        (tree / name).parent.mkdir(exist_ok=True)
        with (tree / name).open("a") as file:
            file.write(f"before\n{anchor}\nafter\n")
    return tree


def test_adding_the_device_twice_changes_nothing(tmp_path):
    tree = make_tree(tmp_path)
    for _ in range(2):
        qemu.add_device(tree)
        for file, _, _ in qemu.EDITS:
            assert (tree / file).read_text() == "".join(
                f"before\n{anchor}\n{addition}\nafter\n"
                for name, anchor, addition in qemu.EDITS if name == file)
    assert (tree / "hw/rdma/mlx5emu/meson.build").exists()


@pytest.mark.parametrize("has_blobs", [False, True])
def test_missing_blobs_are_not_unpacked(tmp_path, monkeypatch, has_blobs):
    tree = make_tree(tmp_path)
    (tree / "pc-bios").mkdir()
    (tree / "pc-bios/meson.build").write_text(qemu.BLOB_RULES[0][0])
    if has_blobs:
        (tree / "pc-bios/edk2-x86_64-code.fd.bz2").touch()
    monkeypatch.setenv("MLX5EMU_QEMU_SRC", str(tree))
    qemu.prepare_source()
    assert (tree / "pc-bios/meson.build").read_text() == (
        qemu.BLOB_RULES[0][0] if has_blobs else "if false")


def test_a_foreign_tree_is_left_alone(tmp_path):
    tree = tmp_path / "other"
    tree.mkdir()
    done = subprocess.run([COMMAND, "build", "--qemu-src", tree],
                          capture_output=True, text=True)
    assert done.returncode == 125
    assert "is not a QEMU tree" in done.stderr
    assert list(tree.iterdir()) == []


@pytest.mark.parametrize("words", [
    [], ["fly"], ["run", "--timeout", "0"], ["run", "--timeout", "nan"],
    ["run", "--cpus", "two"], ["run", "--nodes", "0"],
    ["run", "--nodes", "2", "--netdev", "user"], ["test", "--only", "all"],
])
def test_bad_arguments(words):
    done = subprocess.run([COMMAND, *words], capture_output=True, text=True)
    assert done.returncode == 2
    assert "usage:" in done.stderr


def test_meson_knows_the_suites(tmp_path):
    subprocess.run(["meson", "setup", "--fatal-meson-warnings",
                    tmp_path / "meson", paths.PROJECT],
                   check=True, capture_output=True, env=steps.environment())
    listing = subprocess.check_output(
        ["meson", "introspect", "--tests", tmp_path / "meson"], text=True,
        env=steps.environment())
    assert re.findall(r'"--only", "(\w+)"', listing) == [
        "lint", "unit", "qtest", "sanitize", "fuzz", "guest"]


@pytest.mark.parametrize("adapter", ["--awkward", "--infiniband", "--direct"])
def test_a_finding_replays_on_any_adapter(tmp_path, monkeypatch, adapter):
    program = tmp_path / "fuzzer"
    program.write_text('#!/bin/sh\nfor last; do :; done\n'
                       f'[ "$last" != {adapter} ]\n')
    program.chmod(0o755)
    monkeypatch.setattr(fuzzer, "sanitized", lambda: program)
    assert not fuzzer.replay(program)


RULES = paths.PROJECT / "hw/rdma/mlx5emu/diag/check/rules.h.inc"


def test_every_rule_is_documented():
    source = RULES.read_text()
    manual = (paths.PROJECT / "docs/reference/reports.md").read_text()
    manual = manual.partition("## Rules")[2].partition("\n## ")[0]
    rules = re.findall(r',\s+"([a-z-]+)"', source)
    assert len(rules) > 50
    assert re.findall(r"^\| `([a-z-]+)` \|", manual, re.M) == rules


def test_every_rule_is_broken_by_a_qtest():
    source = RULES.read_text()
    cases = "".join(path.read_text() for path
                    in (paths.PROJECT / "tests/qtest").rglob("*-test.c"))
    rules = re.findall(r'"([a-z]+-[a-z-]+)"', source)
    assert len(rules) > 50
    assert [rule for rule in rules if f'"{rule}"' not in cases] == []
