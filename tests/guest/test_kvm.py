# SPDX-License-Identifier: GPL-2.0-or-later
"""An installed mlx5emu under KVM, nested in a TCG guest, whose CPU has SVM."""

import re
import shlex
import signal
from contextlib import contextmanager

import pytest

import harness
from mlx5emu import paths
from mlx5emu.guest import image
from mlx5emu.host import debian, deps
from mlx5emu.runtime import shares, start

pytestmark = [pytest.mark.full, pytest.mark.alone]

# With the libraries that our QEMU links to
PACKAGES = [*deps.GUEST, "libisal2", "libfdt1", "libglib2.0-0t64",
            "libslirp0"]
LOGS = "kvm"

CABLE = """
set -e
tool="ibv_rc_pingpong --gid-idx $MLX5EMU_GID --chk --iters 50"
if [ "$MLX5EMU_NODE" = 1 ]; then
    $tool
else
    until $tool "$MLX5EMU_PEER"; do sleep 1; done
fi
"""


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    done = harness.mlx5emu("install", folder, text=True)
    assert done.returncode == 0, done.stderr
    return folder


@contextmanager
def kvm_host(prefix, kernel):
    """It has no network, so its cache links to the guest that ours holds.

    On TCG CPUs that run in parallel, nested guests reset now and then.
    """
    inner, logs = image.prepare(), paths.log_dir() / LOGS
    logs.mkdir(exist_ok=True)
    config = harness.config("kvm-host", kernel, packages=PACKAGES, memory=4096,
                            cpus=1)
    for folder in prefix, inner.kernel.folder, inner.root.parent:
        config = shares.with_folder(config, folder, writable=False)

    def seen(folder):
        return shlex.quote(str(shares.guest_path(folder)))

    with start.booted([shares.with_folder(config, logs)]) as [guest]:
        harness.compile_for(guest, "vector-stores", "-libverbs", "-lmlx5")
        guest.check(f"""
            modprobe kvm_amd
            mkdir /cache /programs
            cp /host/vector-stores /programs
            ln -s {seen(prefix)}/bin/mlx5emu /usr/bin
            ln -s {seen(logs)} /logs
            ln -s {seen(inner.kernel.folder)} /cache
            ln -s {seen(inner.root.parent)} \\
                /cache/{inner.root.parent.name.removesuffix("-amd64")}""")
        yield guest


def nested(guest, subcommand, *words, nodes=1):
    """The launcher chooses the accelerator. Return the output, and QEMU's."""
    output = guest.check("cd /programs; " + shlex.join([
        "env", "MLX5EMU_CACHE=/cache", "mlx5emu", subcommand, "--strict",
        "--logs", "/logs", "--memory", "1024", "--timeout", "900",
        "--trace", "kvm_init_vcpu", *words]))
    logs = [(paths.log_dir() / LOGS / f"{name}-qemu.log").read_text()
            for name in ["run", "run-2"][:nodes]]
    for log in logs:
        assert "kvm_init_vcpu" in log
    return output, logs[0]


def copy_in_each_way(guest, **ways):
    """Return each copy's exit status, and how many WQEs arrived whole."""
    output, log = nested(
        guest, "run", "--trace", "mlx5emu_blue_flame", "--", "bash", "-c",
        "\n".join(f'./vector-stores {place} {way}; echo "{place} {way}: $?"'
                  for name in ways for way in ways[name]
                  for place in [name.replace("_", "-")]))
    return ({name: int(status) for name, status
             in re.findall(r"^(\S+ \w+): (\d+)$", output, re.M)},
            log.count("copied, 128 bytes"))


@pytest.fixture
def outer(prefix):
    with kvm_host(prefix, debian.SUITE) as guest:
        yield guest


def test_demo(outer):
    output, _ = nested(outer, "demo")
    assert "1000 iters in" in output and "invalid data" not in output
    assert "RDMA works" in output


def test_cable(outer):
    output, _ = nested(outer, "run", "--nodes", "2", "--", "bash", "-c", CABLE,
                       nodes=2)
    assert output.count("50 iters in") == 2
    assert "invalid data" not in output


def test_a_kicked_vcpu_injects_an_interrupt_once(outer):
    """Each pause kicks the vCPUs, as one another's TLB flushes seldom do."""
    job = outer.start("MLX5EMU_CACHE=/cache mlx5emu run --accel kvm --strict "
                      "--logs /logs --memory 1024 --timeout 300 -- echo alive")
    while outer.poll_job(job, 0.01) is None:
        outer.qmp("stop")
        outer.qmp("cont")
    assert outer.finish(job) == "alive\n"


def test_vector_stores(outer):
    statuses, copies = copy_in_each_way(
        outer, blue_flame=["word", "avx", "sse"],
        device_memory=["word", "sse", "avx", "memcpy"])
    assert statuses == {
        "blue-flame word": 0, "blue-flame sse": 0,
        # This KVM cannot decode the store, so the device never sees it.
        "blue-flame avx": 128 + signal.SIGILL,
        "device-memory word": 0, "device-memory sse": 0,
        "device-memory avx": 0, "device-memory memcpy": 0}
    assert copies == 2 * 16


def test_avx_blue_flame_on_the_newest_host(prefix):
    with kvm_host(prefix, debian.BACKPORTS) as outer:
        assert copy_in_each_way(outer, blue_flame=["avx"]) == (
            {"blue-flame avx": 0}, 16)
