# SPDX-License-Identifier: GPL-2.0-or-later
"""Start a kernel with our own command line. Usage: kexec.py KERNEL INITRAMFS"""

import ctypes
import os
import sys
from pathlib import Path

KEXEC_FILE_LOAD = 320
REBOOT_KEXEC = 0x45584543


def main():
    libc = ctypes.CDLL(None, use_errno=True)
    kernel, initramfs = (os.open(path, os.O_RDONLY) for path in sys.argv[1:])
    options = Path("/proc/cmdline").read_bytes().strip() + b"\0"
    os.sync()
    if not libc.syscall(KEXEC_FILE_LOAD, kernel, initramfs,
                        ctypes.c_ulong(len(options)), options,
                        ctypes.c_ulong(0)):
        libc.reboot(REBOOT_KEXEC)
    sys.exit(os.strerror(ctypes.get_errno()))


if __name__ == "__main__":
    main()
