# SPDX-License-Identifier: GPL-2.0-or-later
"""The QEMU that has a run's switches, and no guest."""

import socket
import subprocess
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from .. import paths
from ..host import pylibs
from ..steps import Failure, last_lines
from . import child
from .layout import GuestPort, Layout
from .machine import Config, option_text
from .topology import Port

ANSWER_SECONDS = 60

# QEMU searches all its objects for a path that is not absolute.
DEVICES = "/machine/peripheral"


class Switches:
    """A context manager. `sockets` has the descriptor for each guest's port."""

    def __init__(self, layout: Layout, like: Config,
                 sockets: Mapping[GuestPort, int]) -> None:
        pylibs.load(pylibs.QMP)
        self.layout, self._like, self._sockets = layout, like, sockets
        self._ids = {switch: f"switch{number}"
                     for number, switch in enumerate(layout.switches, 1)}
        # From each end at a switch
        self._cables = {
            port: f"{self._ids[near.node]}-{near.number}"
            for near, far in layout.cables.items() for port in (near, far)
            if isinstance(port, Port) and port.node.is_switch}
        self._cleanup = ExitStack()
        self._asked_at = 0.0

    def _far_end(self, name: str, far: GuestPort | str | Port) -> str:
        if not isinstance(far, Port):
            return f"netdev=wire-{name}"
        if far.node.is_switch:
            return f"to={DEVICES}/{self._ids[far.node]},to-port={far.number}"
        return (f"node-guid={far.node.guid},node-ports={far.node.ports},"
                f"node-port={far.number},"
                f"node-port-guid={self.layout.port_guids.get(far, 0)},"
                f"node-description={option_text(far.node.description[:64])}")

    def _arguments(self) -> Iterator[str]:
        link = "ib" if self._like.infiniband else "eth"
        for switch, name in self._ids.items():
            yield "-device"
            yield (f"mlx5emu-switch,id={name},link={link},ports={switch.ports},"
                   f"guid={switch.guid},"
                   f"description={option_text(switch.description[:64])}")
        for seed, (near, far) in enumerate(self.layout.cables.items()):
            name = self._cables[near]
            if isinstance(far, GuestPort):
                far = f"stream,addr.type=fd,addr.str={self._sockets[far]}"
            if isinstance(far, str):
                yield from ("-netdev", f"{far},id=wire-{name}")
            yield "-device"
            yield (f"mlx5emu-cable,id={name},seed={seed},port={near.number},"
                   f"switch={DEVICES}/{self._ids[near.node]},"
                   + self._far_end(name, far))
        for pattern in self._like.traces:
            yield from ("-trace", pattern)

    def __enter__(self) -> "Switches":
        from .qmp import Monitor

        with ExitStack() as self._cleanup:
            name = child.claim_log(self._cleanup, f"{self._like.name}-switch")
            self.log = paths.log_dir() / f"{name}-qemu.log"
            ours, theirs = socket.socketpair()
            self._cleanup.enter_context(ours)
            with theirs, self.log.open("a") as log:
                self.process = subprocess.Popen(
                    [*child.DIE_WITH_US, self._like.qemu, "-nodefaults",
                     "-display", "none", "-machine", "none", "-accel", "tcg",
                     "-chardev", f"socket,id=qmp,fd={theirs.fileno()}",
                     "-mon", "qmp,mode=control", *self._arguments()],
                    pass_fds=[theirs.fileno(), *self._sockets.values(),
                              *self._like.netdev_fds],
                    stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                    process_group=0)
            self._cleanup.callback(child.stop, self.process)
            self._monitor = Monitor(ours, self._next_wait)
            self._cleanup.callback(self._monitor.close)
            self.qmp("query-status")
            for near, far in self.layout.cables.items():
                if isinstance(far, str) and "reconnect" not in far:
                    self._check_uplink(near)
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def _check_uplink(self, port: Port) -> None:
        """A stream listens or connects later, and keeps a failure to itself."""
        deadline = time.monotonic() + ANSWER_SECONDS
        while (state := self.qmp(
                "qom-get", path=f"{DEVICES}/{self._cables[port]}",
                property="netdev-state")) in ("initializing", "connecting"):
            if time.monotonic() > deadline:
                state = "error: nobody answers"
                break
            time.sleep(0.01)
        if state.startswith("error"):
            raise Failure(f"the uplink {self.layout.cables[port]} has an "
                          + state)

    def _failure(self, what: str) -> Failure:
        return Failure("\n  ".join([f"the switch {what}",
                                    *last_lines(self.log, 8)]) +
                       f"\nThe log is {self.log}")

    def _next_wait(self) -> float:
        if (left := self._asked_at + ANSWER_SECONDS - time.monotonic()) <= 0:
            raise self._failure("does not answer")
        return left

    def qmp(self, command: str, **arguments: object) -> Any:
        self._asked_at = time.monotonic()
        try:
            return self._monitor.execute(command, **arguments)
        except ConnectionError:
            child.stop(self.process)
            raise self._failure("has stopped") from None

    def check_running(self) -> None:
        if self.process.poll() is not None:
            raise self._failure("has stopped")

    def names(self) -> dict[str, str]:
        """What the user calls each switch, by its path for QMP"""
        return {f"{DEVICES}/{name}": switch.description or name
                for switch, name in self._ids.items()}

    def port_of(self, node: int, index: int = 0) -> Port:
        for near, far in self.layout.cables.items():
            if far == GuestPort(node, index):
                return near
        raise Failure(f"port {index + 1} of node {node} has no cable")

    def set(self, port: Port, name: str, value: object) -> None:
        """One of the properties of the cable in `port`"""
        if port not in self._cables:
            raise Failure(f"{port} has no cable")
        self.qmp("qom-set", path=f"{DEVICES}/{self._cables[port]}",
                 property=name, value=value)

    def counters(self, port: Port) -> Any:
        if not 0 <= port.number <= port.node.ports:
            raise Failure(f"there is no port {port}")
        return self.qmp("qom-get", path=f"{DEVICES}/{self._ids[port.node]}",
                        property="counters")[str(port.number)]
