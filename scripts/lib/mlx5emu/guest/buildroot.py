# SPDX-License-Identifier: GPL-2.0-or-later
"""A Debian like the guest's, on the host, to compile its programs in."""

from collections.abc import Sequence
from pathlib import Path

from ..host import debian
from ..steps import Failure, Step
from . import rootfs

# The tree is always at /mnt, so a copy of a built one is still up to date.
ENTER = """root=$1 tree=$2 script=$3
mount --rbind /dev "$root/dev"
mount --rbind /proc "$root/proc"
mount --bind "$tree" "$root/mnt"
exec chroot "$root" env -i PATH=/usr/bin sh -ec "cd /mnt; $script"
"""


def untar(step: Step, tarball: Path, folder: Path, *arguments: str) -> None:
    folder.mkdir()
    step.run(["tar", "--extract", "--no-same-owner", "--file", tarball,
              "--directory", folder, *arguments])
    tarball.unlink()


def make(step: Step, folder: Path, tools: Sequence[str]) -> None:
    """It becomes `folder`/root."""
    if not rootfs.can_chroot():
        raise Failure(f"{step.title} needs root, or a user namespace with "
                      "subordinate ids")
    # By way of a tar file, so that the files are the user's own.
    rootfs.bootstrap(step, tools, folder / "root.tar")
    untar(step, folder / "root.tar", folder / "root", "--exclude=./dev/*")


def run_in(step: Step, root: Path, tree: Path, script: str) -> None:
    step.run(["unshare", "--map-root-user", "--mount", "sh", "-ec", ENTER, "-",
              root, tree, script])


def untar_linux(archive: debian.Archive, downloads: Path, tree: Path,
                *parts: str) -> None:
    archive.unpack(archive.dependencies("linux-source", r"linux-source\S+"),
                   downloads)
    untar(archive.step, next(downloads.glob("usr/src/linux-source-*.tar.xz")),
          tree, "--strip-components=1", "--wildcards",
          "--no-wildcards-match-slash", *(f"*/{part}" for part in parts))
