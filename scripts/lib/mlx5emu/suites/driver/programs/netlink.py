# SPDX-License-Identifier: GPL-2.0-or-later
"""Usage: netlink.py cee|queues NETDEV

Makes the requests for which Debian's iproute2 has no words, and prints the
answers as JSON.
"""

import json
import os
import socket
import struct
import sys
from collections.abc import Iterator

ROUTE, GENERIC = 0, 16
REQUEST, ACK, DUMP = 1, 4, 0x300
ERROR, DONE = 2, 3
NESTED = 0x8000

# Of linux/dcbnl.h
GET_DCB = 78
GET_STATE, GET_PFC, GET_ADDRESS, GET_CAPABILITIES = 1, 7, 10, 11
GET_CLASSES, GET_PFC_STATE, GET_ALL = 12, 14, 26
NAME, STATE, PFC_STATE, PFC, ADDRESS = 1, 2, 3, 4, 8
CAPABILITIES, CLASSES, ALL = 9, 10, 16
SEND_GROUPS, FIRST_SHARE = 4, 11

# Of linux/genetlink.h and linux/netdev.h
CONTROLLER, GET_FAMILY, FAMILY_ID, FAMILY_NAME = 16, 3, 1, 2
GET_QUEUE_STATISTICS, INDEX, SCOPE, RECEIVED, SENT = 12, 1, 4, 8, 10


def pack(attributes: dict[int, bytes]) -> bytes:
    return b"".join(struct.pack("HH", 4 + len(value), kind) + value +
                    bytes(-len(value) % 4)
                    for kind, value in attributes.items())


def unpack(data: bytes) -> dict[int, bytes]:
    attributes = {}
    while data:
        size, kind = struct.unpack_from("HH", data)
        attributes[kind & ~NESTED] = data[4:size]
        data = data[size + -size % 4:]
    return attributes


def ask(family: int, kind: int, header: bytes, attributes: dict[int, bytes],
        flags: int = ACK) -> Iterator[dict[int, bytes]]:
    body = header + pack(attributes)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, family) as link:
        link.send(struct.pack("IHH8x", 16 + len(body), kind, REQUEST | flags)
                  + body)
        data = b""
        while data := data or link.recv(1 << 16):
            size, answer, error = struct.unpack_from("IH10xi", data)
            if answer in (ERROR, DONE):
                if error:
                    raise OSError(-error, os.strerror(-error))
                return
            yield unpack(data[16 + len(header):size])
            data = data[size + -size % 4:]


def cee(netdev: str) -> object:
    """The settings, in the older form of DCB"""
    def dcb(command: int, attribute: int, value: bytes | None = None) -> bytes:
        given = {} if value is None else {attribute: value}
        [answer] = ask(ROUTE, GET_DCB, bytes([0, command, 0, 0]),
                       {NAME: f"{netdev}\0".encode(), **given})
        return answer[attribute]

    def read(command: int, attribute: int, kinds: range) -> list[int]:
        answer = unpack(dcb(command, attribute,
                            pack(dict.fromkeys(kinds, b"\0"))))
        return [answer[kind][0] for kind in kinds]

    groups = unpack(unpack(dcb(GET_ALL, ALL))[SEND_GROUPS])
    return {"state": dcb(GET_STATE, STATE)[0],
            "pfc state": dcb(GET_PFC_STATE, PFC_STATE)[0],
            "pfc": read(GET_PFC, PFC, range(1, 9)),
            "first share": groups[FIRST_SHARE][0],
            "classes": read(GET_CLASSES, CLASSES, range(2, 3)),
            "has groups and pfc": read(GET_CAPABILITIES, CAPABILITIES,
                                       range(2, 4)),
            "address": dcb(GET_ADDRESS, ADDRESS)[:6].hex(":")}


def queues(netdev: str) -> object:
    """The packets received and sent: by the netdev, and by its open queues"""
    [family] = ask(GENERIC, CONTROLLER, bytes([GET_FAMILY, 1, 0, 0]),
                   {FAMILY_NAME: b"netdev\0"})
    whole = {INDEX: struct.pack("I", socket.if_nametoindex(netdev))}
    answers = [list(ask(
        GENERIC, int.from_bytes(family[FAMILY_ID], sys.byteorder),
        bytes([GET_QUEUE_STATISTICS, 1, 0, 0]), request, DUMP))
        for request in (whole, whole | {SCOPE: struct.pack("I", 1)})]
    return [[sum(int.from_bytes(each.get(kind, b""), sys.byteorder)
                 for each in answer) for kind in (RECEIVED, SENT)]
            for answer in answers]


if __name__ == "__main__":
    print(json.dumps({"cee": cee, "queues": queues}[sys.argv[1]](sys.argv[2])))
