# SPDX-License-Identifier: GPL-2.0-or-later
"""Switches, adapters and their cables, as `ibnetdiscover` prints them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ..steps import Failure

MAX_PORTS = 254
# Their options must fit on QEMU's command line.
MAX_CABLES = 4096

# Locally administered, for a node whose entry has no GUID
OWN_GUIDS = 0x02 << 56

_GUID = "(?:0x)?([0-9a-f]{1,16})"
_PORT = rf"\[(\d{{1,9}})\](?:\[ext \d+\])?(?:\s*\({_GUID}\))?"
_NODE = re.compile(r'(switch|ca|hca|rt)\s+(\d{1,9})\s+"([^"]+)"\s*'
                   r'(?:#(?:\s*"(.*)")?.*)?', re.I)
_CABLE = re.compile(rf'{_PORT}\s*"([^"]+)"\s*{_PORT}(?:\s+\w+=\w+)*\s*(?:#.*)?',
                    re.I)
_NODE_GUID = re.compile(rf"(?:switch|ca|rt)guid={_GUID}(?:\(\w+\))?\s*(?:#.*)?",
                        re.I)
_UNUSED = re.compile(r"|#.*|(?:vendid|devid|sysimgguid)=.*|chassis\b.*"
                     r"|non-chassis nodes|hostname:.*", re.I)


@dataclass(frozen=True)
class Node:
    name: str
    is_switch: bool
    ports: int
    guid: int
    description: str

    @property
    def host(self) -> str:
        """Hosts describe their adapters as in "node7 mlx5_0"."""
        return (self.description.split() or [self.name])[0]

    @property
    def order(self) -> tuple[bool, Sequence[str], int]:
        """As people count, and those within a switch (for SHARP) last"""
        return self.description.endswith("Aggregation Node"), [
            part.zfill(20) if part.isdecimal() else part
            for part in re.split(r"(\d+)", self.description)], self.guid

    def is_called(self, word: str) -> bool:
        return word in (self.name, self.description, self.host)


@dataclass(frozen=True)
class Port:
    node: Node
    number: int

    def __str__(self) -> str:
        return f"{self.node.description}:{self.number}"


@dataclass
class Topology:
    nodes: list[Node] = field(default_factory=list)
    # Each cable is here twice, once from each end.
    far_ends: dict[Port, Port] = field(default_factory=dict)
    port_guids: dict[Port, int] = field(default_factory=dict)


def _why_not_understood(line: str) -> str:
    if "\0" in line:
        return "the file is not UTF-8; it may be UTF-16"
    if re.match(r"(CA|SW) +\d+ +\d+ 0x", line):
        return "this is the list of `ibnetdiscover --ports`; leave that out"
    if re.search("[\u201c\u201d]", line.partition("#")[0]):
        return 'names need plain quotes (")'
    return f"{line[:60]!r} is neither a node, nor a port of one"


class _Reader:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.found = Topology()
        self.by_name: dict[str, Node] = {}
        self.lines: dict[Node, int] = {}
        self.guids: dict[int, Node | Port] = {}
        self.next_guid = 0

    def error(self, line: int, cause: str) -> Failure:
        return Failure(f"{self.file}:{line}: {cause}")

    def add_node(self, line: int, match: "re.Match[str]") -> Node:
        kind, ports, name, description = match.groups()
        in_name = re.fullmatch("[SH]-([0-9a-f]{16})", name, re.I)
        guid = (self.next_guid or in_name and int(in_name[1], 16)
                or OWN_GUIDS | len(self.lines) + 1 << 32)
        node = Node(name, kind.lower() == "switch", int(ports), guid,
                    description or name)
        self.next_guid = 0
        if kind.lower() == "rt":
            raise self.error(line, "there are no routers here")
        if not 1 <= node.ports <= MAX_PORTS:
            raise self.error(line, f"a node has 1 to {MAX_PORTS} ports")
        if name in self.by_name:
            raise self.error(line, f"{name!r} is in line "
                             f"{self.lines[self.by_name[name]]} already")
        if self.guids.setdefault(guid, node) != node:
            raise self.error(line, f"another node has GUID {guid:#x} too")
        self.by_name[name], self.lines[node] = node, line
        return node

    def port(self, line: int, node: Node, number: str, guid: str) -> Port:
        port = Port(node, int(number))
        if not 1 <= port.number <= node.ports:
            raise self.error(line, f"{node.name!r} has ports 1 to "
                             f"{node.ports}, and no port {port.number}")
        if guid and not node.is_switch and (value := int(guid, 16)):
            self.found.port_guids[port] = value
            if self.guids.setdefault(value, port) not in (port, node):
                raise self.error(line, f"another port has GUID {value:#x} too")
        return port

    def add_cable(self, line: int, node: Node, match: "re.Match[str]") -> None:
        if match[3] not in self.by_name:
            raise self.error(line, f"the file has no node {match[3]!r}")
        near = self.port(line, node, match[1], match[2])
        far = self.port(line, self.by_name[match[3]], match[4], match[5])
        if near == far:
            raise self.error(line, "the cable leads to its own port")
        if not node.is_switch and not far.node.is_switch:
            raise self.error(line, "the cable joins two adapters; each needs "
                             "a switch")
        for one, other in (near, far), (far, near):
            if (known := self.found.far_ends.setdefault(one, other)) != other:
                raise self.error(line, f"port {one.number} of "
                                 f"{one.node.name!r} leads to port "
                                 f"{known.number} of {known.node.name!r} "
                                 "already")
        if len(self.found.far_ends) > 2 * MAX_CABLES:
            raise self.error(line, f"there may be {MAX_CABLES} cables")

    def check_reach(self) -> None:
        """A subnet manager finds nothing behind an adapter."""
        neighbours = defaultdict(list)
        for near, far in self.found.far_ends.items():
            if near.node.is_switch:
                neighbours[near.node].append(far.node)
        first = next((node for node in self.lines if node.is_switch), None)
        if not first:
            raise Failure(f"{self.file} has no switch")
        reached, rest = {first}, [first]
        while rest:
            more = set(neighbours[rest.pop()]) - reached
            reached |= more
            rest += more
        for node, line in self.lines.items():
            if node not in reached:
                raise self.error(line, f"no way through switches leads from "
                                 f"{first.name!r} to {node.name!r}")

    def read(self) -> Topology:
        node, cables = None, []
        text = self.file.read_text("utf-8-sig", "surrogateescape")
        for number, line in enumerate(map(str.strip, text.split("\n")), 1):
            if "\0" not in line and (match := _NODE.fullmatch(line)):
                node = self.add_node(number, match)
            elif match := _CABLE.fullmatch(line):
                if not node:
                    raise self.error(number, "this port follows no node")
                cables.append((number, node, match))
            elif match := _NODE_GUID.fullmatch(line):
                node, self.next_guid = None, int(match[1], 16)
            elif not _UNUSED.fullmatch(line):
                raise self.error(number, _why_not_understood(line))
        for cable in cables:
            self.add_cable(*cable)
        self.check_reach()
        self.found.nodes = sorted(self.lines, key=lambda node: node.order)
        return self.found


def read(file: Path) -> Topology:
    """Its nodes are in the order of their descriptions."""
    try:
        return _Reader(file).read()
    except OSError as error:
        raise Failure(f"{file}: {error.strerror}") from None
