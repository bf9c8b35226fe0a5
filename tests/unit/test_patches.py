# SPDX-License-Identifier: GPL-2.0-or-later
"""Which of QEMU's trees get our patches, and what happens if one fails."""

import shutil

import pytest

from mlx5emu import paths, steps
from mlx5emu.host import debian, qemu

FILE = "accel/tcg/cputlb.c"

# Only later QEMUs have that file. The ports suite fails without its patch.
SYMPTOMS = [(file, symptom) for file, symptom in qemu.PATCHES.values()
            if file != "net/stream_data.c"]


def contents(tree):
    return {path: path.read_text() for path in tree.rglob("*")
            if path.is_file()}


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    qemu.unpack(debian.SUITE, folder, "*/system/memory.c",
                *{f"*/{file}" for file, _ in SYMPTOMS})
    return folder


@pytest.fixture
def source(tmp_path, original):
    shutil.copytree(original, tmp_path, dirs_exist_ok=True)
    return tmp_path / FILE


def test_each_patch_applies_and_cures_its_symptom(tmp_path, source):
    assert {path.name for path in (paths.PROJECT / "patches").iterdir()} == {
        *qemu.PATCHES}
    qemu.apply_patches(tmp_path, False)
    for file, symptom in SYMPTOMS:
        assert symptom not in (tmp_path / file).read_text()


@pytest.mark.parametrize("users_own", [False, True])
def test_a_tree_is_patched_once(tmp_path, source, capsys, users_own):
    qemu.apply_patches(tmp_path, users_own)
    assert "io_section(" in source.read_text()
    assert {path.suffix for path in contents(tmp_path)} == {".c", ".h"}
    assert ("applied" in capsys.readouterr().err) == users_own

    patched = source.stat()
    qemu.apply_patches(tmp_path, users_own)
    assert source.stat().st_mtime_ns == patched.st_mtime_ns
    assert capsys.readouterr().err == ""


def test_a_tree_without_the_bug_is_left_alone(tmp_path, source):
    for path in contents(tmp_path):
        path.write_text("section = full->section;\n")
    before = contents(tmp_path)
    qemu.apply_patches(tmp_path, False)
    assert contents(tmp_path) == before


def test_a_conflict_changes_nothing(tmp_path, source, capsys):
    conflict = source.read_text().replace("data->is_io = true;", "")
    source.write_text(conflict)
    with pytest.raises(steps.Failure, match="does not apply"):
        qemu.apply_patches(tmp_path, False)
    qemu.apply_patches(tmp_path, True)
    assert "stays as it is" in capsys.readouterr().err
    assert source.read_text() == conflict
