# SPDX-License-Identifier: GPL-2.0-or-later
"""What makes guests a cluster: names, a hosts file, and ssh between them."""

import shlex
from collections.abc import Sequence

from .fabric import finish_all
from .vm import Guest

KEY_FILES = ("key", "key.pub")


def variables(guest: Guest, guests: Sequence[Guest]) -> list[str]:
    peer = guests[(guests.index(guest) + 1) % len(guests)]
    return [f"MLX5EMU_NODE={guest.config.node}", f"MLX5EMU_NODES={len(guests)}",
            f"MLX5EMU_ADDRESS={guest.config.address}",
            f"MLX5EMU_PEER={peer.config.address}"]


def introduce(guests: Sequence[Guest]) -> None:
    first = guests[0]
    first.check("ssh-keygen -q -t ed25519 -N '' -C '' -f /host/key")
    files = {name: first.read(name) for name in KEY_FILES}
    files["hosts"] = "".join(
        f"{guest.config.address} {guest.config.host_name}\n"
        for guest in guests)
    for guest in guests:
        for name, text in files.items():
            guest.write(name, text)
    finish_all({guest: guest.start(shlex.join([
        "bash", "/host/join-cluster", guest.config.host_name,
        "switch" if guest.switches else "cable", *variables(guest, guests)]))
        for guest in guests})
