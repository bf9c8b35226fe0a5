# SPDX-License-Identifier: GPL-2.0-or-later
"""Which switches a run has, and what is in each of their ports."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ..steps import Failure
from .topology import MAX_PORTS, OWN_GUIDS, Node, Port, Topology

HOST_NAME = re.compile(r"[A-Za-z][A-Za-z0-9-]{0,62}")


@dataclass(frozen=True)
class GuestPort:
    node: int
    index: int = 0


@dataclass(frozen=True)
class Layout:
    switches: Sequence[Node]
    # From a switch to a guest, a netdev, a switch or a built-in node
    cables: Mapping[Port, GuestPort | str | Port]
    port_guids: Mapping[Port, int] = field(default_factory=dict)
    # Of the guests that are not called as their numbers say
    names: Mapping[int, str] = field(default_factory=dict)


def one_switch(nodes: Sequence[int], ports: int = 1,
               uplinks: Sequence[str] = ()) -> Layout:
    """The guests' first ports come first, then their second, then uplinks."""
    ends: list[GuestPort | str] = [
        *(GuestPort(node, index) for index in range(ports) for node in nodes),
        *uplinks]
    if len(ends) > MAX_PORTS:
        raise Failure(f"that takes {len(ends)} ports, and a switch has at most "
                      f"{MAX_PORTS}")
    # The switches of several hosts have different first nodes.
    switch = Node("switch", True, len(ends), OWN_GUIDS | nodes[0], "switch")
    return Layout([switch], {Port(switch, number): end
                             for number, end in enumerate(ends, 1)})


def choose(nodes: Sequence[Node], word: str, what: str) -> Node:
    found = [node for node in nodes if node.is_called(word)]
    if len(found) > 1:
        raise Failure(f"{len(found)} of them are called {word!r}; name one as "
                      f"in {found[0].name!r}")
    if not found:
        raise Failure(f"there is no {what} {word!r}")
    return found[0]


def _host_names(guests: Sequence[Node]) -> dict[int, str]:
    """None, unless all can keep theirs."""
    names = {number: node.host for number, node in enumerate(guests, 1)}
    usable = {name.lower() for name in names.values()
              if HOST_NAME.fullmatch(name)} - {"all", "localhost"}
    return names if len(usable) == len(guests) else {}


def of_topology(topology: Topology, count: int, wanted: Sequence[str] = (),
                ports: int = 1) -> Layout:
    """The `wanted` adapters are guests, and then the first of the others."""
    adapters = [node for node in topology.nodes if not node.is_switch]
    guests = [choose(adapters, word, "adapter") for word in wanted]
    if len(set(guests)) < len(guests):
        raise Failure("two guests cannot stand for one adapter")
    if count > len(adapters):
        raise Failure(f"the topology has {len(adapters)} adapters, and so no "
                      f"room for {count} guests")
    guests = list(dict.fromkeys([*guests, *adapters]))[:count]

    cabled = defaultdict(list)
    for port in sorted(topology.far_ends, key=lambda port: port.number):
        cabled[port.node].append(port)
    taken = {port: GuestPort(number, index)
             for number, node in enumerate(guests, 1)
             for index, port in enumerate(cabled[node][:ports])}
    switches = [node for node in topology.nodes if node.is_switch]
    cables: dict[Port, GuestPort | str | Port] = {}
    for near in (port for switch in switches for port in cabled[switch]):
        if (far := topology.far_ends[near]) not in cables:
            cables[near] = taken.get(far, far)
    return Layout(switches, cables, topology.port_guids, _host_names(guests))
