# SPDX-License-Identifier: GPL-2.0-or-later
"""The device's reports of what a driver did wrong."""

import re
from collections.abc import Sequence

from .machine import ADAPTER
from .steps import Failure, say
from .vm import Guest

# For the last questions to a guest whose time is up.
EXTRA_SECONDS = 10


def take(guest: Guest, adapter: str = ADAPTER) -> list[str]:
    """The reports since the last call, one line for each."""
    reports = guest.inspect("violations", adapter)
    if reports:
        guest.qmp("qom-set", path=adapter, property="violations", value=[])
    return [f"{report['message']} [{report['rule']}]" +
            (f" ({report['count']} times)" if report["count"] > 1 else "")
            for report in reports]


def logged(guest: Guest) -> list[str]:
    """The reports in QEMU's log, which outlasts the device."""
    return re.findall(rf"^{ADAPTER}: (.* \[[a-z-]+\])$",
                      guest.qemu_log.read_text(errors="replace"), re.M)


def show(guests: Sequence[Guest], expected: Sequence[str] = ()) -> list[str]:
    """Print and return the reports of guests that are done."""
    found = []
    for guest in guests:
        guest.extend_time(EXTRA_SECONDS)
        try:
            lines = take(guest)
        except (Failure, OSError):
            lines = logged(guest)
        lines = [line for line in lines
                 if not any(re.search(pattern, line) for pattern in expected)]
        node = f"node {guest.config.node}: " if len(guests) > 1 else ""
        for line in lines:
            say(f"violation: {node}{line}")
        found += lines
    return found
