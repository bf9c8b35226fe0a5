# SPDX-License-Identifier: GPL-2.0-or-later
"""Usage: bpf.py drop|send|redirect NETDEV PIN [fragments]

Makes an XDP program for UDP datagrams to port 7, which drops them or sends
them back in one of two ways. Others import this file for its system calls.
"""

import ctypes
import os
import platform
import socket
import struct
import sys

NUMBERS = {"x86_64": {"bpf": 321, "perf_event_open": 298},
           "aarch64": {"bpf": 280, "perf_event_open": 241}}
PROG_LOAD, OBJ_PIN, RAW_TRACEPOINT_OPEN = 5, 6, 17
XDP, RAW_TRACEPOINT = 6, 17
HAS_FRAGMENTS = 1 << 5
DROP, PASS, TX = 1, 2, 3
REDIRECT, LOAD_BYTES, STORE_BYTES = 23, 189, 190
HEADER_BYTES = 40

LOAD16, STORE16 = 0x69, 0x6b
SET, COPY, ADD = 0xb7, 0xbf, 0x07
IF_NOT, CALL, EXIT = 0x55, 0x85, 0x95

_libc = ctypes.CDLL(None, use_errno=True)


def call(name: str, *arguments: int | bytes) -> int:
    result: int = _libc.syscall(NUMBERS[platform.machine()][name], *(
        ctypes.c_long(each) if isinstance(each, int) else each
        for each in arguments))
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), name)
    return result


def bpf(command: int, layout: str, *values: int | bytes) -> int:
    """Of bytes, the kernel gets the address."""
    held = {each: ctypes.create_string_buffer(each) for each in values
            if isinstance(each, bytes)}
    attributes = struct.pack(layout, *(
        each if isinstance(each, int) else ctypes.addressof(held[each])
        for each in values))
    return call("bpf", command, attributes, len(attributes))


def op(code: int, to: int = 0, source: int = 0, offset: int = 0,
       value: int = 0) -> bytes:
    return struct.pack("BBhi", code, source << 4 | to, offset, value)


def load(kind: int, code: list[bytes], flags: int = 0) -> int:
    return bpf(PROG_LOAD, "IIQQ20xI", kind, len(code) + 1,
               b"".join([*code, op(EXIT)]), b"GPL", flags)


def main(action: str, netdev: str, pin: str, fragments: str = "") -> None:
    def copy_headers(helper: int) -> list[bytes]:
        """A striding queue can leave even them in a fragment."""
        return [op(COPY, 1, 6), op(SET, 2), op(COPY, 3, 7),
                op(SET, 4, value=HEADER_BYTES), op(CALL, value=helper)]

    # The MACs, the addresses and the ports change places.
    pairs = (0, 6), (2, 8), (4, 10), (26, 30), (28, 32), (34, 36)
    body = [each for one, other in pairs for each in (
        op(LOAD16, 3, 7, one), op(LOAD16, 4, 7, other),
        op(STORE16, 7, 4, one), op(STORE16, 7, 3, other))]
    body += copy_headers(STORE_BYTES)
    body += {"drop": [op(SET, value=DROP)], "send": [op(SET, value=TX)],
             "redirect": [op(SET, 1, value=socket.if_nametoindex(netdev)),
                          op(SET, 2), op(CALL, value=REDIRECT)]}[action]
    program = load(XDP, [
        op(COPY, 6, 1), op(COPY, 7, 10), op(ADD, 7, value=-HEADER_BYTES),
        *copy_headers(LOAD_BYTES), op(SET, value=PASS), op(LOAD16, 3, 7, 36),
        op(IF_NOT, 3, 0, len(body), socket.htons(7)), *body],
        HAS_FRAGMENTS if fragments else 0)
    bpf(OBJ_PIN, "QI", pin.encode(), program)


if __name__ == "__main__":
    main(*sys.argv[1:])
