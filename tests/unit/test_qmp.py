# SPDX-License-Identifier: GPL-2.0-or-later
"""A QEMU that refuses, pauses, ends or hangs, played by a script."""

import sys
import time
from pathlib import Path

import pytest

from mlx5emu.guest import arch, image, kernel
from mlx5emu.runtime import machine, vm
from mlx5emu.steps import Failure

PRELUDE = f"""#!{sys.executable}
import json, re, socket, sys, time

port = socket.socket(fileno=int(re.search(r"id=qmp,fd=(\\d+)",
                                          " ".join(sys.argv))[1]))

def send(message):
    port.sendall(json.dumps(message).encode() + b"\\n")

def answer(value, kind="return"):
    request = json.loads(port.recv(4096))
    send({{kind: value, "id": request.get("id")}})

def greet():
    send({{"QMP": {{"version": {{}}, "capabilities": []}}}})
    answer({{}})
"""


@pytest.fixture
def guest_of(tmp_path, monkeypatch):
    monkeypatch.setenv("MLX5EMU_LOGS", str(tmp_path))

    def make(script, seconds=60, **options):
        qemu = tmp_path / "qemu"
        qemu.write_text(f"{PRELUDE}\n{script}\ntime.sleep(600)\n")
        qemu.chmod(0o755)
        files = image.Image(arch.X86_64,
                            kernel.Kernel(tmp_path, Path("vmlinuz")), qemu)
        return vm.Guest(machine.Config(qemu, files, "run", seconds, **options))
    return make


def test_a_refusal_names_the_command_and_the_reason(guest_of):
    with guest_of("greet(); answer({'class': 'GenericError', 'desc': 'no way'},"
                  " 'error'); answer(7)") as guest:
        with pytest.raises(Failure, match="^qom-get: no way$"):
            guest.inspect("model")
        assert guest.inspect("model") == 7


def test_a_long_reply(guest_of):
    with guest_of("greet(); answer('x' * (20 << 20))") as guest:
        assert len(guest.inspect("objects")) == 20 << 20


@pytest.mark.parametrize("before", ["pass", "greet()", "greet(); port.recv(1)"])
def test_a_qemu_that_ends(guest_of, before):
    with guest_of(f"{before}; print('last words', flush=True); "
                  "import os; os._exit(3)") as guest:
        for call in guest.inspect, guest.inspect, guest.wait:
            with pytest.raises(Failure, match="status is 3\n  last words"):
                call("anything")


@pytest.mark.parametrize("before", ["pass", "greet()"])
def test_a_qemu_that_hangs(guest_of, before):
    started = time.monotonic()
    with guest_of(before, seconds=1) as guest:
        with pytest.raises(vm.TimeLimit, match="ran out of time"):
            guest.inspect("model")
    assert guest.process.returncode is not None
    assert time.monotonic() - started < 30


def test_a_late_reply_is_not_taken_for_the_next(guest_of, tmp_path):
    with guest_of(f"""
import os
greet()
late = json.loads(port.recv(4096))
while not os.path.exists("{tmp_path}/go"):
    time.sleep(0.05)
send({{"return": "late", "id": late["id"]}})
answer("next")""", seconds=3) as guest:
        with pytest.raises(vm.TimeLimit):
            guest.inspect("model")
        (tmp_path / "go").touch()
        guest.extend_time(60)
        assert guest.inspect("model") == "next"


def test_a_pause_at_a_violation_ends_the_run(guest_of):
    with guest_of("greet(); send({'event': 'STOP'}); "
                  "answer({'status': 'paused'})",
                  properties=["check=stop"]) as guest:
        with pytest.raises(vm.Paused):
            guest.wait("job")


def test_a_later_error_of_kvm_ends_the_run(guest_of):
    """QEMU only pauses the guest then."""
    with guest_of("print('KVM internal error. Suberror: 1', flush=True); "
                  "greet(); send({'event': 'STOP'}); "
                  "answer({'status': 'internal-error'})") as guest:
        with pytest.raises(Failure, match="--accel tcg\n.*Suberror: 1"):
            guest.wait("job")
