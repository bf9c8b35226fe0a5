# SPDX-License-Identifier: GPL-2.0-or-later
"""The host's half of the guests' command `fabric`."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from ..steps import Failure
from . import layout, machine
from .layout import GuestPort
from .switches import Switches
from .topology import Port
from .vm import Guest

# It ends when the command has written its words there.
LISTEN = "exec cat /run/fabric"
KILLED = 128

USAGE = """\
usage: fabric list
       fabric pull|plug PORT
       fabric set PORT|all NAME=VALUE...
       fabric counters PORT
       fabric inject NODE FAULT
       fabric pause|resume NODE
A NODE is a name or a number. A PORT is a NODE, NODE:2, or SWITCH:NUMBER."""

SIZES = {"": 1, "k": 1 << 10, "m": 1 << 20}


def _size(text: str) -> int:
    if not (found := re.fullmatch(r"(\d+)([km]?)", text.lower())):
        raise ValueError(text)
    return int(found[1]) * SIZES[found[2]]


def _number(text: str) -> int:
    return int(text, 16 if text.lower().startswith("0x") else 10)


SETTINGS: dict[str, Callable[[str], object]] = {
    "rate": _number, "buffer": _size, "ecn": _size, "pfc": _number,
    "pause": lambda text: bool(["off", "on"].index(text)), "vlan": _number,
    "tagged": str, "loss": _number,
}


def _setting(text: str) -> tuple[str, object]:
    name, _, value = text.partition("=")
    if name not in SETTINGS:
        raise Failure(f"{name!r} is none of {', '.join(SETTINGS)}")
    try:
        return name, SETTINGS[name](value)
    except ValueError:
        raise Failure(f"{value!r} is no value for {name}") from None


class Desk:
    """Call step() whenever a guest's control port has data."""

    def __init__(self, guests: Sequence[Guest]) -> None:
        self.guests = guests
        self._jobs = {guest: guest.start(LISTEN) for guest in guests}

    @property
    def _switches(self) -> Switches:
        if not (switches := self.guests[0].switches):
            raise Failure("a cable has no switch; `run --switch` adds one")
        return switches

    def _find(self, word: str) -> Guest | None:
        return next((guest for guest in self.guests if word in (
            str(guest.config.node), guest.config.host_name)), None)

    def _guest(self, word: str) -> Guest:
        if not (guest := self._find(word)):
            raise Failure(f"there is no node {word!r}")
        return guest

    def _place(self, word: str) -> GuestPort | Port:
        name, _, number = word.rpartition(":")
        if not name or not re.fullmatch("[0-9]{1,3}", number):
            return GuestPort(self._guest(word).config.node)
        if guest := self._find(name):
            return GuestPort(guest.config.node, int(number) - 1)
        return Port(layout.choose(self._switches.layout.switches, name,
                                  "node or switch"), int(number))

    def _port(self, word: str) -> Port:
        place = self._place(word)
        return (place if isinstance(place, Port) else
                self._switches.port_of(place.node, place.index))

    def _plug(self, word: str, plugged: bool) -> None:
        place = self._place(word)
        if self.guests[0].switches or isinstance(place, Port):
            self._switches.set(self._port(word), "plugged", plugged)
            return
        if not 0 <= place.index < len(self.guests[0].config.netdevs):
            raise Failure(f"there is no port {word}")
        for guest in self.guests:
            guest.qmp("set_link", up=plugged,
                      name=machine.SECOND_PORT if place.index
                      else machine.ADAPTER)

    def _set(self, word: str, texts: Sequence[str]) -> None:
        settings = [_setting(text) for text in texts]
        for port in (self._switches.layout.cables if word == "all"
                     else [self._port(word)]):
            for name, value in settings:
                self._switches.set(port, name, value)

    def _list(self) -> list[str]:
        plan = self._switches.layout
        uses = Counter(switch.description for switch in plan.switches)

        def name(end: GuestPort | str | Port) -> str:
            if isinstance(end, GuestPort):
                host = self._guest(str(end.node)).config.host_name
                return f"{host}:{end.index + 1}"
            if isinstance(end, str):
                return "uplink"
            return (f"{end.node.name}:{end.number}"
                    if uses[end.node.description] > 1 else str(end))

        ends = dict(plan.cables) | {
            far: near for near, far in plan.cables.items()
            if isinstance(far, Port) and far.node.is_switch}
        return [f"{name(near)}\t{name(ends[near])}" for near in sorted(
            ends, key=lambda port: (port.node.order, port.number))]

    def do(self, asker: Guest, words: Sequence[str]) -> list[str]:
        """Return the lines to print, or raise Failure."""
        match words:
            case ["list"]:
                return self._list()
            case ["counters", port]:
                return [f"{name} {int(value)}" for name, value in sorted(
                    self._switches.counters(self._port(port)).items())]
            case ["pull" | "plug" as verb, port]:
                self._plug(port, verb == "plug")
            case ["set", port, *settings] if settings:
                self._set(port, settings)
            case ["inject", node, fault]:
                self._guest(node).inject(fault)
            case ["pause", node]:
                if self._guest(node) is asker:
                    raise Failure("a node cannot pause itself")
                self._guest(node).pause()
            case ["resume", node]:
                self._guest(node).qmp("cont")
            case ["--help" | "help"]:
                return [USAGE]
            case _:
                raise Failure(USAGE)
        return []

    def _answer(self, guest: Guest, request: str) -> None:
        ticket, *words = request.removesuffix("\0").split("\0")
        if not re.fullmatch("[0-9]{1,20}", ticket):
            return
        try:
            lines = ["0", *self.do(guest, words)]
        except Failure as failure:
            lines = ["1", f"fabric: {failure}"]
        guest.write(f"answer{ticket}", "\n".join([*lines, ""]))

    def step(self) -> None:
        if switches := self.guests[0].switches:
            switches.check_running()
        for guest, job in self._jobs.items():
            # The command may have killed it, or have removed the pipe.
            if (status := guest.poll_job(job)) == 0 or (status or 0) > KILLED:
                self._jobs[guest] = guest.start(LISTEN)
                self._answer(guest, guest.wait(job).output)
