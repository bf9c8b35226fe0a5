# SPDX-License-Identifier: GPL-2.0-or-later
"""What users bring to a guest and get from it, short of booting one."""

import os
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

from mlx5emu import paths, steps
from mlx5emu.guest import arch, kconfig, own_config
from mlx5emu.runtime import console, shares
from mlx5emu.suites import junit
from mlx5emu.suites.case import EXCUSED, FAILED, PASSED, Case

NEEDS = kconfig.needs(arch.X86_64)


@pytest.fixture
def mlx5emu(tmp_path):
    def run(*words, **settings):
        return subprocess.run(
            [paths.PROJECT / "scripts/mlx5emu", *words], capture_output=True,
            text=True, cwd=tmp_path,
            env=os.environ | {"MLX5EMU_LOGS": str(tmp_path)} | settings)
    return run


def make_image(path, release="6.99.0"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(bytes(0x202) + b"HdrS" + bytes(8) + b"\x10\0" +
                     f"{release} (a@b) #1".encode())


def make_config(path, **values):
    values = dict.fromkeys(NEEDS, "y") | values
    path.write_text("".join(f"CONFIG_{name}={value}\n" if value else
                            f"# CONFIG_{name} is not set\n"
                            for name, value in values.items()))


def assert_refused(mlx5emu, options, *texts):
    done = mlx5emu("run", *options, "--", "true")
    assert done.returncode == 125
    assert "Traceback" not in done.stderr
    for text in texts:
        assert text in done.stderr


def test_a_missing_option_is_named(mlx5emu, tmp_path):
    make_config(tmp_path / ".config", MLX5_INFINIBAND=None, NET_9P=None)
    assert_refused(mlx5emu, ["--kernel", "."],
                   "lacks CONFIG_NET_9P, CONFIG_MLX5_INFINIBAND\n",
                   "scripts/config -e NET_9P -e MLX5_INFINIBAND")


@pytest.mark.parametrize("option, missing", [
    ("--link=ib", "CONFIG_INFINIBAND_IPOIB"), ("--iommu", "CONFIG_INTEL_IOMMU"),
    ("--arch=aarch64", "CONFIG_ARM64")])
def test_needs_follow_the_options(mlx5emu, tmp_path, option, missing):
    make_image(tmp_path / "boot/vmlinuz-6.99.0")
    make_config(tmp_path / "boot/config-6.99.0")
    assert_refused(mlx5emu, ["--kernel", "boot/vmlinuz-6.99.0", option],
                   missing)


def test_without_a_configuration_the_modules_tell(mlx5emu, tmp_path):
    make_image(tmp_path / "bzImage")
    (tmp_path / "lib/modules/6.99.0").mkdir(parents=True)
    (tmp_path / "lib/modules/6.99.0/modules.builtin").write_text("".join(
        f"kernel/{name}.ko\n" for name in kconfig.MODULES.values()
        if name != "mlx5_ib"))
    assert_refused(mlx5emu, ["--kernel", "bzImage"],
                   "lacks CONFIG_MLX5_INFINIBAND\n")


def test_what_is_not_built_yet(mlx5emu, tmp_path):
    make_config(tmp_path / ".config")
    assert_refused(mlx5emu, ["--kernel", "."], "build the kernel first")
    make_image(tmp_path / arch.X86_64.image)
    assert_refused(mlx5emu, ["--kernel", arch.X86_64.image],
                   "comes without its modules", "mlx5_ib")


@pytest.mark.parametrize("options, text", [
    (["--kernel", "absent"], "does not exist"),
    (["--kernel", "junk"], "is not a kernel image"),
    (["--kernel", "junk.deb"], "not a Debian format archive"),
    (["--kernel", "."], "has no .config"),
    (["--kernel", "junk", "--kernel", "junk.deb"], "only .deb files"),
    (["--module", "junk"], "is not a kernel module"),
    (["--rdma-core", "."], "holds no build of rdma-core"),
    (["--share", "junk"], "is not a folder"),
    (["--kernel-config", "junk"], "junk:1: "),
    (["--kernel-config", "absent"], "absent"),
    (["--kernel-config", "/dev/null"], "sets no option"),
])
def test_wrong_files(mlx5emu, tmp_path, options, text):
    for name in "junk", "junk.deb":
        (tmp_path / name).write_bytes(b"\xff" * 1000)
    assert_refused(mlx5emu, ["--qemu=/bin/false", "--accel=tcg", *options],
                   text)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize("end", ["\n", "\r\n", " \n\n"])
def test_a_fragment_as_people_save_it(tmp_path, encoding, end):
    (tmp_path / "fragment").write_bytes(end.join([
        "CONFIG_A=n", "# für SFs", "  CONFIG_A = y  # later", "CONFIG_B=0x1f",
        'CONFIG_C="a # \\"b"', "# CONFIG_D is not set"]).encode(encoding))
    assert own_config.read(tmp_path / "fragment") == {
        "A": "y", "B": "0x1f", "C": '"a # \\"b"', "D": "n"}


def test_options_that_kconfig_drops_are_found():
    assert own_config.unmet(dict(A="y", B="m", C="n", D="n", E="y", F="8"),
                            dict(A="m", B="y", D="y", F="4")) == [
        "CONFIG_D=n", "CONFIG_E=y", "CONFIG_F=8"]


@pytest.mark.parametrize("folder, moves", [
    ("/home/a/linux", False), ("/tmp/x", False), ("/usr/src/linux", False),
    ("/var/lib/runner", False), ("/", True), ("/usr", True), ("/tmp", True),
    ("/usr/lib/x", True), ("/run/user/1", True), ("/host/x", True)])
def test_no_folder_hides_the_system(folder, moves):
    assert shares.guest_path(Path(folder)) == Path(
        f"/mnt/host{folder}" if moves else folder)


@pytest.mark.parametrize("line, crashed", [
    ("BUG: KASAN: slab-use-after-free in mlx5_ib_destroy_qp+0x1/0x2", True),
    ("Oops: general protection fault, probably for non-canonical", True),
    ("Unable to handle kernel paging request at virtual address 8", True),
    ("kernel BUG at mm/slub.c:553!", True),
    ("watchdog: BUG: soft lockup - CPU#1 stuck for 26s!", False),
    ("mlx5_core 0000:01:00.0: DEBUG: fine", False),
    ("Kernel panic - not syncing: Attempted to kill init! exitcode=1", False)])
def test_crashes(tmp_path, line, crashed):
    (tmp_path / "log").write_bytes(f"\xff\r\n[ 1.5][  T7] {line}\r\n".encode(
        "latin1"))
    assert console.crash(tmp_path / "log") == (line if crashed else None)


def test_an_excuse_needs_its_message():
    causes = {"a.py": "too old"}
    old = Case("a.py:1", FAILED, "too old")
    assert old.excused_by(causes).outcome == EXCUSED
    for case in (Case("a.py:1", FAILED, "wrong"), Case("b", FAILED, "too old"),
                 Case("a.py:1", PASSED, "too old")):
        assert case.excused_by(causes) == case


def test_junit_keeps_text_as_text(tmp_path):
    junit.write(tmp_path / "x.xml", "suite", [
        Case('<a b="c">\0', FAILED, "]]>&\x1b[0m\udcff"), Case("b", PASSED),
        Case("c", EXCUSED, "why")])
    [suite] = ElementTree.parse(tmp_path / "x.xml").getroot()
    assert [suite.get(key) for key in ("tests", "failures", "skipped")] == [
        "3", "1", "1"]
    assert suite[0].get("name") == '<a b="c">\ufffd'
    assert suite[0][0].text == "]]>&\ufffd[0m\ufffd"


def test_only_stale_results_are_dropped(tmp_path):
    stale, reused = (steps.produce_recent(tmp_path, name, lambda _: None)
                     for name in ("stale", "reused"))
    for folder in stale, reused:
        os.utime(folder, (0, 0))
    steps.produce_recent(tmp_path, "reused", pytest.fail)
    assert reused.exists() and not stale.exists()


def test_doctor_names_what_is_lacking(mlx5emu, tmp_path):
    assert mlx5emu("doctor").returncode == 0

    # A package database in which one package is not installed
    status = Path("/var/lib/dpkg/status").read_text().split("\n\n")
    (tmp_path / "updates").mkdir()
    (tmp_path / "status").write_text("\n\n".join(
        entry for entry in status
        if not entry.startswith("Package: mmdebstrap\n")))
    done = mlx5emu("doctor", DPKG_ADMINDIR=str(tmp_path),
                   MLX5EMU_CACHE=str(tmp_path / "status/cache"))
    assert done.returncode == 1
    assert "LACKING  packages for guests; as root, run: apt-get install " \
        "mmdebstrap\n" in done.stdout
    assert f"LACKING  the right to write to {tmp_path}/status" in done.stdout
