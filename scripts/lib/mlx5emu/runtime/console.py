# SPDX-License-Identifier: GPL-2.0-or-later
"""What a guest's kernel says when it is in trouble."""

import re
from pathlib import Path

STAMP = r"^(?:\[[^]]*\] ?)*"
# A starved guest has soft lockups, and a kernel that cannot boot panics.
CRASH = re.compile(
    STAMP + r"((?:BUG: (?!workqueue lockup)|Oops|general protection|kernel BUG"
    r"|Unable to handle kernel|Internal error:|Kernel panic"
    r"(?!.*(?:Unable to mount root|kill init|No working init))).*)", re.M)
WARNING = re.compile(STAMP + r"WARNING: (?:CPU: \d+ PID: \d+ at )?(.*)", re.M)


def crash(log: Path) -> str | None:
    """The first line of the first oops, panic or sanitizer report."""
    found = CRASH.search(log.read_text(errors="replace"))
    return found[1].strip() if found else None


def warnings(text: str) -> list[str]:
    """Where each WARN(), or report of lockdep, came from."""
    return [place.strip() for place in dict.fromkeys(WARNING.findall(text))]
