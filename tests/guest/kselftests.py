# SPDX-License-Identifier: GPL-2.0-or-later
"""Builds the newest kernel's selftests for network drivers, unchanged."""

import shutil

import workshop
from mlx5emu import debian, image, paths
from mlx5emu.steps import Step, fingerprint, produce

KERNEL = image.KERNEL_SUITES[-1]
COLLECTIONS = ["drivers/net", "drivers/net/hw"]

TOOLS = ["clang", "gcc", "libc6-dev", "libelf-dev", "liburing-dev", "make",
         "pkgconf", "python3", "python3-jsonschema", "python3-yaml", "rsync",
         "zlib1g-dev"]
GUEST_PACKAGES = ["bc", "bpftool", "jq", "liburing2", "linux-libc-dev",
                  "netsniff-ng", "python3-jsonschema", "python3-yaml",
                  "tcpdump"]
# The netlink code generator looks for MAINTAINERS, and without it never stops.
SOURCES = ["Documentation/netlink", "Kbuild", "MAINTAINERS", "Makefile",
           "arch/x86", "include", "scripts", "tools", "usr"]
BUILD = f"""make -j$(nproc) headers
make -j$(nproc) -C tools/testing/selftests TARGETS="{' '.join(COLLECTIONS)}" \
    FORCE_TARGETS=1 INSTALL_PATH=/mnt/kselftest install"""


def _build(folder):
    step = Step("kselftests", "building the kernel's selftests")
    work = folder / "work"
    work.mkdir()
    workshop.make_root(step, work, TOOLS)
    workshop.untar_linux(debian.Archive(step, KERNEL), work / "downloads",
                         work / "linux", *SOURCES)
    workshop.run_in(step, work / "root", work / "linux", BUILD)
    step.run(["tar", "--create", "--file", folder / "kselftest.tar",
              "--directory", work / "linux", "kselftest"])
    shutil.rmtree(work)


def tarball():
    recipe = fingerprint(TOOLS, SOURCES, BUILD)
    return produce(paths.cache_dir() / f"kselftests-{KERNEL}-{recipe}",
                   _build) / "kselftest.tar"
