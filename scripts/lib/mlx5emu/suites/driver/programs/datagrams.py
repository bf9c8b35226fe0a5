# SPDX-License-Identifier: GPL-2.0-or-later
"""Usage: datagrams.py ADDRESS PORT COUNT SIZE [--expect-echo]

With port 0, each datagram goes to another port.
"""

import os
import socket
import sys

address, port, count, size = sys.argv[1], *map(int, sys.argv[2:5])
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
    sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
    sender.settimeout(30)
    for index in range(count):
        data = os.urandom(size)
        sender.sendto(data, (address, port or 1000 + index))
        if "--expect-echo" in sys.argv:
            assert sender.recv(size + 1) == data
