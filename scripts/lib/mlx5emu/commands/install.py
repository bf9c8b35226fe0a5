# SPDX-License-Identifier: GPL-2.0-or-later
"""An installation, under a prefix or in a Debian package.

No file knows the prefix, and no name is one that the system's QEMU has.
"""

import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from .. import SUMMARY, paths
from ..host import deps, pylibs, qemu, qtest_library
from ..steps import Step, output_of

HOME = "lib/mlx5emu"
DOCS = "share/doc/mlx5emu"
QEMU = f"{HOME}/bin/{qemu.BINARY}"
LINKS = {"bin/mlx5emu": f"{HOME}/scripts/mlx5emu", "bin/mlx5emu-qemu": QEMU}

# Of the checkout
COPIES = {"scripts": f"{HOME}/scripts", "docs": f"{DOCS}/docs",
          "examples": f"{DOCS}/examples", "README.md": f"{DOCS}/README.md",
          "CHANGELOG.md": f"{DOCS}/CHANGELOG.md", "COPYING": f"{DOCS}/COPYING",
          "patches": f"{DOCS}/patches"}

CONTROL = """\
Package: mlx5emu
Version: {version}
Architecture: amd64
Maintainer: The mlx5emu project
Installed-Size: {kibibytes}
Depends: {depends}
Suggests: gcc, libglib2.0-dev, meson, zlib1g-dev
Section: devel
Priority: optional
Description: {summary}
 Runs unmodified mlx5 drivers in a guest without the hardware, and reports
 what a driver did wrong. It has its own QEMU, and a library for qtests.
"""


def _copy(source: Path, copy: Path) -> None:
    copy.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir():
        shutil.copytree(source, copy,
                        ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(source, copy)


def _stage(prefix: Path, texts: Mapping[str, str]) -> None:
    _copy(qemu.build([qemu.QTEST]), prefix / QEMU)
    _copy(qemu.object_dir() / qemu.COVERAGE_PLUGIN,
          (prefix / QEMU).parent / qemu.COVERAGE_PLUGIN)
    # QEMU finds its firmware relative to its binary.
    for blob in qemu.firmware():
        _copy(blob, prefix / HOME / "share/qemu-firmware" / blob.name)
    for name, licence in qemu.licences().items():
        _copy(licence, prefix / DOCS / "licences" / name)
    for source, place in COPIES.items():
        _copy(paths.PROJECT / source, prefix / place)
    # Debian 12 and 13 have no such package that we could depend on.
    _copy(Path(pylibs.modules(pylibs.QMP), "qemu"),
          prefix / HOME / "scripts/lib/qemu")
    _copy(pylibs.root(pylibs.QMP) / f"usr/share/doc/{pylibs.QMP}/copyright",
          prefix / DOCS / "licences" / pylibs.QMP)
    qtest_library.install(prefix)
    for place, text in texts.items():
        (prefix / place).parent.mkdir(parents=True, exist_ok=True)
        (prefix / place).write_text(text)
    (prefix / "bin").mkdir()
    for link, target in LINKS.items():
        (prefix / link).symlink_to(f"../{target}")


@contextmanager
def _staged(below: str, texts: Mapping[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as top:
        _stage(Path(top, below), texts)
        output_of(["chmod", "--recursive", "u+w,go-w,a+rX", top])
        yield Path(top, below)


def install(prefix: Path, texts: Mapping[str, str]) -> None:
    with _staged("prefix", texts) as staged:
        # An earlier version's files would mix with ours.
        for own in HOME, DOCS, "include/mlx5emu":
            shutil.rmtree(prefix / own, ignore_errors=True)
        for file in sorted(staged.rglob("*")):
            copy = prefix / file.relative_to(staged)
            if file.is_dir():
                copy.mkdir(parents=True, exist_ok=True)
            else:
                copy.unlink(missing_ok=True)
                shutil.copy(file, copy, follow_symlinks=False)


def _libraries(binary: Path) -> str:
    """The packages that `binary` links to, as a list for Depends."""
    with tempfile.TemporaryDirectory() as folder:
        # It insists on a source package around it.
        Path(folder, "debian").mkdir()
        Path(folder, "debian/control").touch()
        variable = output_of(["dpkg-shlibdeps", "-O", binary], Path(folder))
    return variable.strip().partition("=")[2]


def make_deb(texts: Mapping[str, str]) -> Path:
    deb = paths.build_dir() / f"mlx5emu_{paths.VERSION}_amd64.deb"
    with _staged("usr", texts) as usr:
        output_of(["gzip", "-9n", *usr.glob("share/man/*/*")])
        size = sum(path.lstat().st_size for path in usr.rglob("*"))
        control = usr.with_name("DEBIAN")
        control.mkdir()
        control.chmod(0o755)
        (control / "control").write_text(CONTROL.format(
            version=paths.VERSION, kibibytes=size >> 10, summary=SUMMARY,
            depends=", ".join([_libraries(usr / QEMU), "python3 (>= 3.11)",
                               *deps.GUEST])))
        Step("deb", "making the package").run(
            ["dpkg-deb", "--root-owner-group", "-z1", "--build", usr.parent,
             deb])
    return deb
