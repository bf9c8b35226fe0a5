# SPDX-License-Identifier: GPL-2.0-or-later
"""The cache of saved machines. See docs/reference/saved-machines.md."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from .. import paths
from ..steps import Failure, fingerprint, locked, stamps
from . import machine
from .machine import Config

LIMIT_VARIABLE = "MLX5EMU_SAVED_MIB"
DEFAULT_LIMIT_MIB = 4096

# An adapter that no driver has touched is the same whatever these say.
LATE_PROPERTIES = ("awkward", "check", "command-timeout", "inject",
                   "min-ack-timeout", "pcap", "seed", "signal-down")
# These are to see, or to disturb, the driver's start.
WATCHING_PROPERTIES = ("inject", "pcap")
# Nothing outside hears what a guest says on these.
CLOSED_NETDEVS = (machine.USER_NETWORK, machine.CABLE, machine.HUB)


def limit() -> int:
    """How many bytes the cache may take."""
    text = os.environ.get(LIMIT_VARIABLE, "").strip() or str(DEFAULT_LIMIT_MIB)
    if not text.isdecimal():
        raise Failure(f"{LIMIT_VARIABLE} must be a number of MiB, not {text!r}")
    return int(text) << 20


def _folder() -> Path:
    return paths.cache_dir() / "machines"


def _is_savable(config: Config) -> bool:
    # This fault can fire by itself, and then counts its time from the boot.
    timed = any("port-down" in text for text in config.properties)
    return not config.cold and not timed and limit() > 0


def _shape(config: Config) -> object:
    """All that a guest could tell, and all that its stream depends on."""
    kernel, nowhere = config.image.kernel, Path()
    # Of a share, a guest knows nothing before it mounts it.
    blank = replace(config, shares=[machine.Share(nowhere, "")
                                    for _ in config.shares])
    return (
        # A guest has measured this host's TSC, and has seen its CPU.
        paths.boot_id(), config.environment, config.qemu_args,
        config.early_modules,
        machine.arguments(blank, nowhere, nowhere, nowhere),
        stamps([config.qemu, config.image.root, kernel.image, kernel.initramfs,
                kernel.modules, *sorted(paths.PACKAGE.glob("runtime/*.py")),
                *sorted(paths.PACKAGE.glob("guest/scripts/*"))]))


def before_drivers(config: Config) -> Path | None:
    """The place for this guest as its init leaves it, if it may be saved."""
    if not _is_savable(config):
        return None
    # Only the user network has state of its own.
    first, *second = [
        machine.HUB if netdev.partition(",")[0] in machine.STATELESS_NETDEVS
        else netdev for netdev in config.netdevs]
    return _folder() / fingerprint(_shape(replace(
        config, netdev=first, second_netdev=next(iter(second), None),
        properties=[text for text in config.settings
                    if text.partition("=")[0] not in LATE_PROPERTIES])))


def with_adapters_up(configs: Sequence[Config]) -> Path | None:
    """The place for guests that have started their adapters together."""
    if all(_is_savable(config) and not config.own_drivers and not config.traces
           and not config.debugger
           and set(config.netdevs) <= set(CLOSED_NETDEVS)
           and not any(text.partition("=")[0] in WATCHING_PROPERTIES
                       for text in config.settings) for config in configs):
        # With a recorder, what the drivers' start has run is saved too.
        return _folder() / fingerprint([
            (_shape(config), config.set_up,
             config.recorder and config.recorder.name) for config in configs])
    return None


def note_use(place: Path) -> None:
    with suppress(OSError):
        os.utime(place)


def _size(place: Path) -> int:
    return sum(512 * file.stat().st_blocks for file in place.rglob("*"))


def _evict() -> None:
    """Keep the most recently used. A running guest has its files open."""
    sizes = {}
    for place in _folder().iterdir():
        with suppress(FileNotFoundError):
            sizes[place.stat().st_mtime_ns, place] = _size(place)
    room = limit()
    for (_, place), size in sorted(sizes.items(), reverse=True):
        room -= size
        if room < 0:
            shutil.rmtree(place, ignore_errors=True)


@contextmanager
def filling(place: Path) -> Iterator[Path]:
    """A folder that becomes `place`, if the block comes to its end."""
    _folder().mkdir(parents=True, exist_ok=True)
    partial = Path(tempfile.mkdtemp(".partial", dir=_folder()))
    try:
        yield partial
        with locked(_folder(), quiet=True):
            shutil.rmtree(place, ignore_errors=True)
            partial.rename(place)
            note_use(place)
            _evict()
    finally:
        shutil.rmtree(partial, ignore_errors=True)
