# SPDX-License-Identifier: GPL-2.0-or-later
"""Naming the guest's function that has made a register access."""

import re
import tempfile
from contextlib import suppress
from pathlib import Path

from ..guest import binaries
from ..guest.elf import Elf, Site
from ..steps import Failure
from .vm import Guest

DRIVERS = ("mlx5_core", "mlx5_ib", binaries.KERNEL, binaries.LIBRARY)

KALLSYMS_SECONDS = 30
KALLSYM = re.compile(r"^([0-9a-f]{16}) (\w) (\S+)(?:\t\[(\w+)\])?$", re.M)


def _drivers(guest: Guest) -> dict[str, Elf]:
    config, found = guest.config, {}
    own = binaries.by_name(config.own_code)
    with tempfile.TemporaryDirectory(prefix="mlx5emu-") as folder:
        for name, file in binaries.collect(config.image, config.own_code,
                                           Path(folder)).items():
            if name in DRIVERS or name in own:
                with suppress(OSError, ValueError):
                    found[name] = Elf(file)
    return found


def _in_files(site: Site, files: dict[str, Elf]) -> str | None:
    """This needs no guest, and so holds for code that has gone."""
    found = [(name, address) for name, elf in files.items()
             if site.in_kernel != (name == binaries.LIBRARY)
             for address in elf.find(site)]
    if len(found) != 1:
        return None
    [(name, address)] = found
    function = files[name].function_at(address)
    return f"{function} ({name})" if function else f"{name}+{address:#x}"


def _is_still_there(site: Site, guest: Guest) -> bool:
    dump = guest.qmp("human-monitor-command", **{
        "command-line": f"x /{len(site.code)}xb {site.start:#x}"})
    return site.code == bytes.fromhex("".join(re.findall(r" 0x(\w\w)\b", dump)))


def _in_kallsyms(site: Site, guest: Guest) -> str | None:
    """For other code of the kernel's, unless another has taken its place."""
    if not (site.in_kernel and guest.qmp("query-status")["running"]
            and _is_still_there(site, guest)):
        return None
    guest.extend_time(KALLSYMS_SECONDS)
    # All of it would take the guest long to write. No function has 64 KiB.
    near = site.pc >> 16
    symbols = KALLSYM.findall(guest.check(
        f"LC_ALL=C grep -e ^{near - 1:x} -e ^{near:x} /proc/kallsyms",
        KALLSYMS_SECONDS))
    address, kind, name, module = max(
        (symbol for symbol in symbols if symbol[0] <= f"{site.pc:x}"),
        default=("", "", "", ""))
    return (f"{name}+{site.pc - int(address, 16):#x} "
            f"({module or binaries.KERNEL})" if kind in ("t", "T") else None)


class Namer:
    """One for each guest, as it keeps what it has found."""

    def __init__(self) -> None:
        self._files: dict[str, Elf] | None = None
        self._names: dict[Site, str] = {}

    def _look_up(self, site: Site, guest: Guest) -> str:
        with suppress(Failure, OSError):
            if self._files is None:
                self._files = _drivers(guest)
            if name := (_in_files(site, self._files)
                        or _in_kallsyms(site, guest)):
                return name
        return f"{site.pc:#x} ({'kernel' if site.in_kernel else 'user space'})"

    def name(self, site: Site, guest: Guest) -> str:
        if site not in self._names:
            self._names[site] = self._look_up(site, guest)
        return self._names[site]
