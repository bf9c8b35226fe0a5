# SPDX-License-Identifier: GPL-2.0-or-later
"""The debug information and the sources of a guest's stock libmlx5.

Debian keeps the first in an archive that few mirrors carry. But its builds are
reproducible, so we repeat this one, and check that the code is the same.
"""

import hashlib
import re
import shutil
import tempfile
from functools import partial
from pathlib import Path

from .. import paths
from ..host import debian
from ..steps import Failure, Step, fingerprint, output_of, produce
from . import buildroot, rootfs
from .image import Image

PRODUCT = "libmlx5.so"

# Of Debian's build dependencies and rules, those that bear on the code
TOOLS = ["cmake", "dpkg-dev", "gcc", "libc6-dev", "libnl-3-dev",
         "libnl-route-3-dev", "libpython3-stdlib", "ninja-build", "pkgconf",
         "python3-minimal", "valgrind"]
SCRIPT = """eval "$(DEB_BUILD_MAINT_OPTIONS=hardening=+all \
    dpkg-buildflags --export=sh)"
CFLAGS="$CFLAGS $CPPFLAGS" cmake -B build-deb -G Ninja -DNO_PYVERBS=1 \
    -DNO_MAN_PAGES=1 -DCMAKE_BUILD_TYPE=Release -DCMAKE_INSTALL_PREFIX=/usr \
    -DCMAKE_INSTALL_SYSCONFDIR=/etc
ninja -C build-deb mlx5"""


class Unavailable(Failure):
    """There are no symbols that fit the guest's library."""


def dump(image: Image, copy: Path) -> None:
    """Copy the guest's own library out of its disk."""
    def ask(request: str) -> str:
        return output_of(["debugfs", "-R", request, image.root], copy.parent)

    libraries = f"/usr/lib/{image.arch.name}-linux-gnu"
    if not (found := re.search(r"/(libmlx5\.so\.1\.[\d.]+)/",
                               ask(f"ls -p {libraries}"))):
        raise Unavailable("the guest has no such library")
    ask(f"dump {libraries}/{found[1]} {copy.name}")


def _code(library: Path) -> str:
    return output_of(["readelf", "--hex-dump=.text", library])


def _build(stock: Path, folder: Path) -> None:
    """If the code differs, the folder is left without the product."""
    if not rootfs.can_chroot():
        raise Unavailable("to rebuild it for its symbols needs root, or a user "
                          "namespace with subordinate ids")
    step = Step("libmlx5-symbols", "rebuilding libmlx5 for its symbols")
    buildroot.make(step, folder, TOOLS)
    debian.Archive(step).download_upstream_source("rdma-core", folder)
    tree = folder / "rdma-core"
    buildroot.untar(step, next(folder.glob("rdma-core_*.orig.tar.*z")), tree,
                    "--strip-components=1")
    buildroot.run_in(step, folder / "root", tree, SCRIPT)
    if _code(built := tree / "build-deb/lib" / PRODUCT) == _code(stock):
        shutil.copy(built, folder)
    step.run(["rm", "-rf", "--one-file-system", "root", tree / "build-deb"],
             folder)


def _folder(stock: Path) -> Path:
    recipe = fingerprint(TOOLS, SCRIPT,
                         hashlib.sha256(stock.read_bytes()).digest())
    return paths.cache_dir() / f"symbols-libmlx5-{recipe}"


def best_at_hand(stock: Path) -> Path:
    """What find() has made before, or else the stripped library itself."""
    return built if (built := _folder(stock) / PRODUCT).exists() else stock


def find(image: Image) -> tuple[Path, Path]:
    """The library with its DWARF, and the top of its sources."""
    with tempfile.TemporaryDirectory() as scratch:
        dump(image, stock := Path(scratch, PRODUCT))
        folder = produce(_folder(stock), partial(_build, stock))
    if not (folder / PRODUCT).exists():
        raise Unavailable("today's source and compiler do not give the code "
                          "that the guest has")
    return folder / PRODUCT, folder / "rdma-core"
