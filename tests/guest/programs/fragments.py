# SPDX-License-Identifier: GPL-2.0-or-later
"""Usage: fragments.py ADDRESS. Sends a datagram that is in 16 pieces."""

import socket
import sys

SO_ZEROCOPY = 60
MSG_ZEROCOPY = 0x4000000
DISCARD_PORT = 9

# Without a copy, each piece stays a fragment, and takes a segment of the WQE.
memory = memoryview(bytearray(4096))
pieces = [memory[start:start + 64] for start in range(0, 2048, 128)]
with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
    sender.setsockopt(socket.SOL_SOCKET, SO_ZEROCOPY, 1)
    sender.sendmsg(pieces, [], MSG_ZEROCOPY, (sys.argv[1], DISCARD_PORT))
