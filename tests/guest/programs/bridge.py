# SPDX-License-Identifier: GPL-2.0-or-later
"""Make taps on a bridge, and pass them to the socket on standard input.

Run it in a new network namespace, which lasts until the taps are closed.
"""

import fcntl
import os
import socket
import struct
import subprocess
import sys

TUNSETIFF = 0x400454ca
IFF_TAP_NO_PI = 0x1002


def ip(*words):
    subprocess.run(["ip", "link", *words], check=True)


def main():
    count, mtu = int(sys.argv[1]), sys.argv[2]
    taps = []
    ip("add", "fabric", "mtu", mtu, "up", "type", "bridge")
    for number in range(count):
        taps.append(os.open("/dev/net/tun", os.O_RDWR))
        fcntl.ioctl(taps[-1], TUNSETIFF,
                    struct.pack("16sH", b"tap%d" % number, IFF_TAP_NO_PI))
        ip("set", f"tap{number}", "mtu", mtu, "master", "fabric", "up")
    socket.send_fds(socket.socket(fileno=0), [b"taps"], taps)


if __name__ == "__main__":
    main()
