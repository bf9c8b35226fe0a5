# SPDX-License-Identifier: GPL-2.0-or-later
"""Sharing a user's folders, modules and rdma-core with a guest."""

import shlex
from dataclasses import replace
from pathlib import Path

from ..guest.custom_kernel import release_of
from ..steps import Failure, capture, say
from .machine import Config, Share

# A folder of the host's here, or above, would hide what the guest needs.
SYSTEM = [Path(name) for name in """
    /bin /dev /etc /host /lib /lib64 /proc /run /sbin /sys /usr/bin /usr/lib
    /usr/lib64 /usr/libexec /usr/sbin /usr/share /var/cache/opensm
    /var/lib/nfs /var/log /var/run""".split()]
ELSEWHERE = Path("/mnt/host")


def guest_path(folder: Path) -> Path:
    """Where the guest sees a folder: at the same path, if it can."""
    in_the_way = folder == Path("/tmp") or any(
        needed.is_relative_to(folder) or folder.is_relative_to(needed)
        for needed in SYSTEM)
    return ELSEWHERE / folder.relative_to("/") if in_the_way else folder


def _before_drivers(config: Config, script: str) -> Config:
    return replace(config, set_up=[*config.set_up, script], own_drivers=True)


def with_folder(config: Config, folder: Path, writable: bool = True) -> Config:
    if not folder.is_dir():
        raise Failure(f"{folder} is not a folder")
    if any(folder.is_relative_to(share.folder) and share.writable >= writable
           and share.place == str(guest_path(share.folder))
           and guest_path(folder).is_relative_to(share.place)
           for share in config.shares):
        return config
    # Outer folders are mounted first.
    shares = [*config.shares, Share(folder, str(guest_path(folder)), writable)]
    shares.sort(key=lambda share: share.place)
    return replace(config, shares=shares)


def with_working_folder(config: Config, folder: Path) -> Config:
    return replace(with_folder(config, folder), workdir=str(guest_path(folder)))


def _about(module: Path, field: str) -> str:
    return capture(["modinfo", "--field", field, module]).stdout.strip()


def with_module(config: Config, module: Path) -> Config:
    magic = _about(module, "vermagic").split()
    if not module.is_file() or not magic:
        raise Failure(f"{module} is not a kernel module")
    # The kernel may take it all the same, if the versions of its symbols match.
    if magic[0] != (release := release_of(config.image.kernel.image)):
        say(f"{module.name} was built for Linux {magic[0]}, but the guest has "
            f"{release}; --kernel chooses another")
    config = with_folder(config, module.parent, writable=False)
    name, file = _about(module, "name"), guest_path(module.parent) / module.name
    return _before_drivers(
        replace(config, own_modules=[*config.own_modules, name],
                own_code=[*config.own_code, module]),
        shlex.join(["bash", "/host/replace-module", str(file), name,
                    _about(module, "depends")]))


def library_folder(top: Path) -> Path:
    """`top` is a source tree with its build/, a build folder, or a prefix."""
    library = next((path for below in ("build", ".", "usr/local", "usr")
                    for libraries in ("lib", "lib64", "lib/*-linux-gnu")
                    for path in top.glob(f"{below}/{libraries}/libibverbs.so.1")
                    ), None)
    if not library:
        raise Failure(f"{top} holds no build of rdma-core: there is no "
                      "libibverbs.so.1 in its lib/ or build/lib/")
    return library.parent


def with_rdma_core(config: Config, top: Path) -> Config:
    lib = guest_path(top) / library_folder(top).relative_to(top)
    prefix = lib.parents[1 if lib.name.endswith("-linux-gnu") else 0]
    variables = {
        "PATH": f"{prefix}/bin:{prefix}/sbin:/usr/sbin:/usr/bin",
        "LD_LIBRARY_PATH": f"{lib}:{lib}/libibverbs",
        # A build that is not installed may look for its list of them in vain.
        "RDMAV_DRIVERS": "mlx5",
    }
    if any(character in str(lib) for character in ":;"):
        raise Failure(f"a search path cannot hold {top}, for its ':' or ';'")
    export = shlex.join(["export", *map("=".join, variables.items())])
    config = replace(config, own_code=[*config.own_code,
                                       library_folder(top) / "libmlx5.so.1"])
    return _before_drivers(with_folder(config, top, writable=False),
                           f"echo {shlex.quote(export)} >> /run/profile")
