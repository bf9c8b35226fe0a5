# SPDX-License-Identifier: GPL-2.0-or-later
"""What makes guests a cluster: names, a hosts file, and ssh between them."""

import shlex
from collections.abc import Sequence

from .fabric import finish_all
from .vm import Guest

KEY_FILES = ("key", "key.pub")


def introduce(guests: Sequence[Guest]) -> None:
    first = guests[0]
    first.check("ssh-keygen -q -t ed25519 -N '' -C '' -f /host/key")
    files = {name: (first.folder / name).read_text() for name in KEY_FILES}
    files["hosts"] = "".join(
        f"{guest.config.address} {guest.config.host_name}\n"
        for guest in guests)
    for guest in guests:
        for name, text in files.items():
            (guest.folder / name).write_text(text)
    finish_all({guest: guest.start(shlex.join([
        "bash", "/host/join-cluster", str(guest.config.node),
        guest.config.host_name, "switch" if guest.switches else "cable"]))
        for guest in guests})
