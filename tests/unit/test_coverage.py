# SPDX-License-Identifier: GPL-2.0-or-later
"""The coverage report, from hits that are made up for a small library."""

import os
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from mlx5emu import paths
from mlx5emu.coverage import code, patch, store, targets
from mlx5emu.coverage.session import Session
from mlx5emu.guest import arch
from mlx5emu.guest.image import Image
from mlx5emu.guest.kernel import Kernel
from mlx5emu.host import qemu
from mlx5emu.steps import Failure

SOURCE = """\
int first(int x)
{
    /* <script>alert(1)</script> */
    return x + 1;
}
\f
int second(int x)
{
    return x + 2;
}
"""
PATCH = """\
From: A. Author
Subject: [PATCH] Add up

+++ this is no file
---
diff --git a/providers/mlx5/mlx5.c b/providers/mlx5/mlx5.c
--- a/providers/mlx5/mlx5.c
+++ b/providers/mlx5/mlx5.c
@@ -2,3 +2,4 @@ int first(int x)
 {
-    return x;
+    /* <script>alert(1)</script> */
+    return x + 1;
 }
@@ -7,3 +8,3 @@ int second(int x)
 {
-    return x;
+    return x + 2;
 }
--\x20
2.39.5
"""
VERDICT = ("providers/mlx5/mlx5.c:9: never ran: return x + 2;\n"
           "of the patch's added lines, 1 ran, 1 never ran, 1 begin no "
           "statement, and 0 were not judged\n")


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("MLX5EMU_CACHE", str(tmp_path / "cache"))


def build(top, source=SOURCE, flags=("-g",)):
    folder = top / "providers/mlx5"
    for each in folder, top / "lib":
        each.mkdir(parents=True, exist_ok=True)
    (folder / "mlx5.c").write_text(source)
    subprocess.run(["cc", "-shared", "-fPIC", *flags, "-o", "lib/libmlx5.so.1",
                    "providers/mlx5/mlx5.c"], cwd=top, check=True)
    return top / "lib/libmlx5.so.1"


@pytest.fixture
def target(tmp_path):
    return targets.target(targets.LIBRARY, build(tmp_path / "a <b> tree"))


def run(top, target, function, diff=None):
    """As if all of that function had run, and nothing else"""
    starts = sorted(place for _, place in code.Code(target.elf).functions)
    start = dict(code.Code(target.elf).functions)[function]
    end = next((each for each in starts if each > start), target.table.size)
    session = Session(top, [target], patch.read(diff) if diff else ())
    session.take(bytes(start <= place < end
                       for place in range(target.table.size)))
    session.report()


def records(top, *kinds):
    return [line for line in (top / "coverage.info").read_text().splitlines()
            if line.partition(":")[0] in kinds]


def test_lines_and_functions(tmp_path, target):
    run(tmp_path / "out", target, "first")
    assert records(tmp_path / "out", "SF", "FN", "FNDA", "DA") == [
        f"SF:{tmp_path}/a <b> tree/providers/mlx5/mlx5.c",
        "FN:2,first", "FN:8,second", "FNDA:1,first", "FNDA:0,second",
        "DA:2,1", "DA:4,1", "DA:5,1", "DA:8,0", "DA:9,0", "DA:10,0"]


def test_lcov_reads_it(tmp_path, target):
    run(tmp_path, target, "first")
    said = subprocess.run(["lcov", "--summary", tmp_path / "coverage.info"],
                          capture_output=True, text=True, check=True)
    assert "(3 of 6 lines)" in said.stdout + said.stderr
    assert "(1 of 2 functions)" in said.stdout + said.stderr


def test_the_pages_show_source_as_text(tmp_path, target):
    run(tmp_path, target, "first")
    [page] = (tmp_path / "coverage-pages").iterdir()
    text = page.read_text()
    assert "<script>" not in text and "&lt;script&gt;" in text
    assert "<span class=not id=9><i>     9 - </i>    return x + 2;" in text
    assert f'"coverage-pages/{page.name}"' in (tmp_path / "index.html"
                                               ).read_text()


def test_runs_at_the_same_time_add_up(tmp_path, target):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda name: run(tmp_path, target, name),
                      ["first", *["second"] * 7]))
    assert records(tmp_path, "FNH", "LH") == ["FNH:2", "LH:6"]
    assert len(list((tmp_path / store.FOLDER).iterdir())) == 1


def test_folders_can_be_copied_into_one(tmp_path, target):
    run(tmp_path / "one", target, "first")
    elsewhere = targets.target(targets.LIBRARY, build(tmp_path / "other tree"))
    run(tmp_path / "two", elsewhere, "second")
    shutil.copytree(tmp_path / "two", tmp_path / "one", dirs_exist_ok=True)
    run(tmp_path / "one", target, "first")
    assert records(tmp_path / "one", "FNH") == ["FNH:2"]


def test_another_build_starts_afresh(tmp_path, target, capsys):
    run(tmp_path, target, "first")
    edited = build(target.elf.parents[1], SOURCE.replace("x + 1", "x + 3"))
    run(tmp_path, targets.target(targets.LIBRARY, edited), "second")
    assert records(tmp_path, "FNDA") == ["FNDA:0,first", "FNDA:1,second"]
    assert "another build of libmlx5 do not count" in capsys.readouterr().err


def test_an_edit_after_the_build_is_noticed(tmp_path, target, capsys):
    later = target.elf.stat().st_mtime + 5
    os.utime(target.source("providers/mlx5/mlx5.c"), (later, later))
    Session(tmp_path, [target])
    assert "mlx5.c is newer than libmlx5.so.1" in capsys.readouterr().err


@pytest.mark.parametrize("damage", [lambda data: data[:9], lambda data: b"",
                                    lambda data: b"text"])
def test_damaged_hits_are_named_before_the_run(tmp_path, target, damage):
    run(tmp_path, target, "first")
    [file] = (tmp_path / store.FOLDER).iterdir()
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(Failure, match=f"{file.name} is damaged"):
        Session(tmp_path, [target])


def verdict(tmp_path, target, content):
    (tmp_path / "diff").write_bytes(content)
    run(tmp_path, target, "first", tmp_path / "diff")
    return (tmp_path / "patch.txt").read_text()


@pytest.mark.parametrize("content", [
    PATCH.encode(), PATCH.replace("\n", "\r\n").encode("utf-8-sig"),
    PATCH.encode("utf-16"), PATCH.replace("A. A", "\xc4").encode("latin-1"),
    PATCH.partition("\n-- ")[0].encode(), PATCH.replace("    ", "\t").encode(),
    PATCH.replace("+8,3", "+80,3").encode(),
    PATCH.replace("\n+ ", "\n\x1b[32m+ ").encode(),
    PATCH.replace("b/providers/mlx5/", "").encode(),
    PATCH.replace("b/providers", "/src/rdma-core/providers").encode(),
    (PATCH * 2).encode(),
], ids=["mail", "crlf-bom", "utf-16", "latin-1", "no-last-newline", "tabs",
        "moved", "coloured", "from-below", "from-above", "series"])
def test_a_patch(tmp_path, target, content):
    assert verdict(tmp_path, target, content) == VERDICT


def test_a_line_that_begins_no_statement(tmp_path):
    """Its instruction may have been moved, so only a miss is sure."""
    source = "".join(f"int {name}(int x, int y)\n{{\n    return x\n"
                     f"        {sign} y;\n}}\n"
                     for name, sign in (("first", "*"), ("second", "^")))
    target = targets.target(targets.LIBRARY,
                            build(tmp_path, source, ["-g", "-O2"]))
    found = verdict(tmp_path, target, "".join([
        "+++ mlx5.c\n@@ -0,0 +1,10 @@\n",
        *(f"+{line}\n" for line in source.splitlines())]).encode())
    assert "mlx5.c:9: never ran: ^ y;" in found and "* y" not in found
    assert not {"DA:4,1", "DA:9,0"} & set(records(tmp_path, "DA"))


@pytest.mark.parametrize("old, new, words", [
    ("x + 2", "x + 7", "the build's source lacks the hunk at line 8"),
    ("mlx5.c", "other.c", "no code of this file is in the measured drivers"),
    ("providers/mlx5", "providers/mlx4", "no code of this file")])
def test_lines_that_cannot_be_judged(tmp_path, target, old, new, words):
    found = verdict(tmp_path, target, PATCH.replace(old, new).encode())
    assert words in found and " 0 never ran" in found
    assert " 0 were not judged" not in found


@pytest.mark.parametrize("text, words", [
    ("", "no unified diff"), (SOURCE, "no unified diff"),
    (PATCH.partition("+    return x + 2")[0], "in the middle of a hunk"),
    (PATCH.replace("x + 1;", "x +\n1;"), "diff:14: this line does not fit")])
def test_a_broken_patch(tmp_path, text, words):
    (tmp_path / "diff").write_text(text)
    with pytest.raises(Failure, match=words):
        patch.read(tmp_path / "diff")


def test_builds_without_debug_information(tmp_path):
    library = build(tmp_path, flags=())
    with pytest.raises(Failure, match="build it with -g"):
        list(targets._library(None, library.parent))
    (tmp_path / "vmlinuz-6.1.0").touch()
    own = Kernel(tmp_path, tmp_path / "vmlinuz-6.1.0", suite=None)
    with pytest.raises(Failure, match="no mlx5_core.ko: build it as a module"):
        targets.find(Image(arch.X86_64, own, tmp_path), [], None)


def test_a_qemu_without_the_plugin(tmp_path):
    with pytest.raises(Failure, match="needs a QEMU of ours"):
        qemu.coverage_plugin(tmp_path / "qemu-system-x86_64")


@pytest.mark.parametrize("words, complaint", [
    (["run", "--diff", "x"], "--diff goes with --coverage"),
    (["demo", "--coverage", "x", "--accel", "kvm"], "no --accel kvm"),
    (["suite", "ucx", "--coverage", "x", "--arch", "aarch64"], "x86_64 only"),
    (["conform", "--coverage", __file__], "takes a folder")])
def test_refusals(tmp_path, words, complaint):
    done = subprocess.run([paths.PROJECT / "scripts/mlx5emu", *words],
                          cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and complaint in done.stderr
    assert not (tmp_path / "x").exists()
