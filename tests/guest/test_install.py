# SPDX-License-Identifier: GPL-2.0-or-later
"""Installations, with the checkout out of their sight."""

import os
import re
import subprocess

import pytest

from harness import GUEST_SECONDS, mlx5emu
from mlx5emu import paths, status, steps
from mlx5emu.host import debian, qemu


def without_checkout(script, *arguments, cwd):
    hide = 'mount -t tmpfs none "$1"; mount -t tmpfs none "$2"; shift 2'
    env = {name: value for name, value in steps.environment().items()
           if name not in ("MLX5EMU_BUILD", "PYTHONPATH")}
    done = subprocess.run(
        ["unshare", "--map-root-user", "--mount", "bash", "-ec",
         f"{hide}; {script}", "-", paths.build_dir(), paths.PROJECT,
         *arguments], cwd=cwd, env=env | {"MLX5EMU_LOGS": str(cwd)},
        stdin=subprocess.DEVNULL, capture_output=True, text=True,
        timeout=GUEST_SECONDS)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    first = tmp_path_factory.mktemp("install") / "first"
    for _ in range(2):
        done = mlx5emu("install", first, text=True)
        assert done.returncode == 0, done.stderr
    return first.rename(first.with_name("moved"))


def test_run(prefix, tmp_path):
    # apt cannot drop its rights in a namespace with one user, so the indexes
    # must not expire before doctor has looked at them.
    stamp = paths.cache_dir() / f"apt/{debian.SUITE}-amd64/updated"
    stamp.unlink(missing_ok=True)
    debian.Archive(steps.Step("install-indexes", "updating apt's indexes"))
    assert "PORT_ACTIVE" in without_checkout(
        '"$1/bin/mlx5emu" doctor; "$1/bin/mlx5emu" run -- ibv_devinfo', prefix,
        cwd=tmp_path)


def test_the_coverage_plugin_loads(prefix):
    binary = prefix / "bin/mlx5emu-qemu"
    done = subprocess.run(
        [binary, "-machine", "none", "-display", "none", "-plugin",
         qemu.coverage_plugin(binary)], capture_output=True, text=True,
        timeout=GUEST_SECONDS)
    assert "coverage: code=FILE and hits=FILE are needed" in done.stderr


def test_example_suite(prefix, tmp_path):
    assert "2 subtests passed" in without_checkout("""
        export PKG_CONFIG_PATH=$1/lib/pkgconfig
        examples=$1/share/doc/mlx5emu/examples
        meson setup --werror out "$examples/regression-suite"
        meson test -C out""", prefix, cwd=tmp_path)


def test_man_page(prefix):
    page = subprocess.run(
        ["groff", "-man", "-Tascii", "-P-cbou", "-wall",
         prefix / "share/man/man1/mlx5emu.1"], capture_output=True, text=True)
    assert page.stderr == ""
    for text in "--kernel PATH", "--junit FILE", "--link {eth,ib}":
        assert text in page.stdout
    listed = page.stdout.partition("EXIT STATUS")[2]
    assert re.findall(r"^ +(1\d\d) ", listed, re.M) == [
        str(number) for name, number in vars(status).items() if name.isupper()]


@pytest.mark.parametrize("line, offered", [
    ("su", ["suite"]), ("suite rd", ["rdma-core"]),
    ("run --rd", ["--rdma-core"]), ("run --link ", ["eth", "ib"]),
    ("run --kernel ", []), ("run -- --rd", [])])
def test_completion(prefix, line, offered):
    assert subprocess.check_output(
        ["bash", "-c", """. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
         _shtab_mlx5emu; echo "${COMPREPLY[@]}" """,
         prefix / "share/bash-completion/completions/mlx5emu", "mlx5emu",
         *line.split(" ")], text=True).split() == offered


def test_completion_falls_back_on_files(prefix):
    assert re.fullmatch(
        r"complete -o default .*-F _shtab_mlx5emu mlx5emu\n",
        subprocess.check_output(
            ["bash", "-c", '. "$0"; complete -p mlx5emu',
             prefix / "share/bash-completion/completions/mlx5emu"], text=True))


def test_package(tmp_path):
    done = mlx5emu("deb", text=True)
    assert done.returncode == 0, done.stderr
    deb = re.search("built (.*)", done.stderr)[1]
    subprocess.run(["dpkg-deb", "--raw-extract", deb, tmp_path], check=True)
    assert re.search("^Depends: .*libslirp0.*mmdebstrap",
                     (tmp_path / "DEBIAN/control").read_text(), re.M)
    # So nothing clashes with the system's QEMU.
    for folder, _, names in os.walk(tmp_path / "usr"):
        for name in names:
            assert "mlx5emu" in f"{folder}/{name}".removeprefix(str(tmp_path))
    assert "awkward=" in without_checkout(
        "usr/bin/mlx5emu --version; usr/bin/mlx5emu-qemu -device mlx5emu,help",
        cwd=tmp_path)
