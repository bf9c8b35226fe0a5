# SPDX-License-Identifier: GPL-2.0-or-later
"""A QEMU as a process of ours."""

import fcntl
import itertools
import subprocess
from contextlib import ExitStack, suppress

from .. import paths

# Has the kernel end a command when we die, in whatever way.
DIE_WITH_US = ("setpriv", "--pdeathsig=KILL")


def stop(process: "subprocess.Popen[bytes]") -> None:
    process.terminate()
    try:
        process.wait(5)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()


def claim_log(cleanup: ExitStack, wanted: str) -> str:
    """Empty NAME-qemu.log for a name that no other run has, and return that."""
    for number in itertools.count():
        name = wanted + (f".{number}" if number else "")
        log = cleanup.enter_context(
            (paths.log_dir() / f"{name}-qemu.log").open("a"))
        with suppress(BlockingIOError):
            fcntl.flock(log, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
    log.truncate(0)
    return name
