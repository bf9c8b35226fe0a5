# SPDX-License-Identifier: GPL-2.0-or-later
"""The trial boot that chooses KVM or TCG, with scripts in QEMU's place."""

import time
from pathlib import Path

import pytest

from mlx5emu.guest import arch, image, kernel
from mlx5emu.runtime import accel
from mlx5emu.steps import Failure

BOOTS = "echo 'Kernel panic - not syncing: VFS: Unable to mount root fs on 0'"
HANGS = "exec sleep 600"


@pytest.fixture
def detect_as_tests_do(tmp_path, monkeypatch):
    monkeypatch.setenv("MLX5EMU_CACHE", str(tmp_path))
    monkeypatch.setenv("MLX5EMU_LOGS", str(tmp_path))
    monkeypatch.setattr(accel, "DEVICE", tmp_path / "kvm")
    accel.DEVICE.touch()

    def run(script, qemu="qemu", vmlinuz="vmlinuz"):
        (tmp_path / qemu).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / qemu).chmod(0o755)
        return accel.detect(tmp_path / qemu, image.Image(
            arch.X86_64, kernel.Kernel(tmp_path, Path(vmlinuz)), tmp_path))
    return run


@pytest.fixture
def detect(detect_as_tests_do, monkeypatch):
    monkeypatch.delenv("MLX5EMU_ACCEL")
    return detect_as_tests_do


def test_tests_leave_the_hosts_kvm_alone(detect_as_tests_do, tmp_path):
    assert detect_as_tests_do(BOOTS) == "tcg"
    assert not (tmp_path / "kvm-trial.log").exists()


def test_the_environment_can_ask_for_kvm(detect, monkeypatch):
    monkeypatch.setenv("MLX5EMU_ACCEL", "kvm")
    assert detect("false") == "kvm"


def test_an_unknown_accelerator(detect, monkeypatch):
    monkeypatch.setenv("MLX5EMU_ACCEL", "hvf")
    with pytest.raises(Failure, match="MLX5EMU_ACCEL .* or tcg, not 'hvf'"):
        detect(BOOTS)


def test_no_device(detect):
    accel.DEVICE.unlink()
    assert detect(BOOTS) == "tcg"


def test_an_error_of_kvm_ends_the_trial(detect, tmp_path):
    started = time.monotonic()
    assert detect(f"echo KVM internal error. Suberror: 1 >&2; {HANGS}") == "tcg"
    assert time.monotonic() - started < accel.TRIAL_SECONDS / 2
    assert "Suberror" in (tmp_path / "kvm-trial.log").read_text()


def test_a_hang_ends_the_trial(detect, monkeypatch):
    monkeypatch.setattr(accel, "TRIAL_SECONDS", 0.2)
    assert detect(HANGS) == "tcg"


def test_a_verdict_is_kept_for_its_qemu_and_kernel(detect):
    assert detect(BOOTS) == "kvm"
    assert detect("false", qemu="other") == "tcg"
    assert detect("false", vmlinuz="other") == "tcg"
    assert detect("false") == "kvm"


def test_a_verdict_ends_with_the_hosts_boot(detect, tmp_path):
    assert detect("false") == "tcg"
    cache = tmp_path / "accel"
    cache.write_text("earlier-" + cache.read_text())
    assert detect(BOOTS) == "kvm"
