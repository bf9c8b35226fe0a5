# SPDX-License-Identifier: GPL-2.0-or-later
"""What a case has to work with: a guest, its peer, and a way back."""

import json
import re
import shlex
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...host import deps
from ...runtime import fabric
from ...runtime.machine import MTU, Config
from ...runtime.vm import Guest, JobFailed
from ...steps import Failure, output_of
from .. import pairs
from ..case import FAILED, PASSED, SKIPPED, Case

PROGRAMS = Path(__file__).with_name("programs")

PF, SECOND_PF = "0000:01:00.0", "0000:01:00.1"
DEVICES = "/sys/bus/pci/devices"
DRIVER = "/sys/bus/pci/drivers/mlx5_core"
DEBUGFS = f"/sys/kernel/debug/mlx5/{PF}"
PORT = "/sys/class/infiniband/mlx5_0/ports/1"

# For a command, and for something to come true
SECONDS = 300
PATIENCE = 120


class Mismatch(Exception):
    """The driver has done something else than a case expects."""


class Lacking(Exception):
    """The adapter, the kernel or the host lacks what a case needs."""


def expect(condition: object) -> None:
    if not condition:
        raise Mismatch("this does not hold")


def same(found: object, wanted: object) -> None:
    if found != wanted:
        raise Mismatch(f"found {found!r}, and not {wanted!r}")


class End:
    """A guest, or one of its network namespaces"""

    def __init__(self, rig: "Rig", guest: Guest, address: str, netdev: str,
                 namespace: str | None = None) -> None:
        self._rig, self.guest, self._namespace = rig, guest, namespace
        self.address, self.netdev = address, netdev
        self._kept: list[str] = []

    def start(self, script: str, prologue: str = "") -> str:
        self._rig.log.append(
            f"{self._namespace or self.guest.config.host_name}# {script}")
        inside = ["nsenter", f"--net=/run/netns/{self._namespace}"]
        return self.guest.start(prologue + shlex.join([
            *(inside if self._namespace else []), "timeout", str(SECONDS),
            "bash", "-ec", script]))

    def keep(self, script: str) -> str:
        """Start a job that lasts until the case ends, or less long."""
        def stop() -> None:
            if self.guest.poll_job(job) is None:
                self(f"kill $(cat /host/{job}.pid) || true")
            self.guest.wait(job)

        job = self.start(script, "echo $$ > $0.pid; exec ")
        self._rig.undo.append(stop)
        self._kept.append(job)
        return job

    def jobs_output(self) -> str:
        return "".join(self.guest.read(f"{job}.out") for job in self._kept)

    def finish(self, job: str) -> str:
        result = self.guest.wait(job)
        self._rig.log.append(result.output.rstrip())
        if result.status:
            raise Mismatch(f"a command has ended with status {result.status}")
        return result.output.strip()

    def __call__(self, script: str) -> str:
        """It must succeed. Return what it has printed."""
        return self.finish(self.start(script))

    def json(self, command: str) -> Any:
        return json.loads(self(command))

    def number(self, script: str) -> int:
        return int(self(script), 0)

    def shows(self, script: str, *patterns: str) -> None:
        output = self(script)
        for pattern in patterns:
            if not re.search(pattern, output, re.M):
                raise Mismatch(f"the output lacks {pattern!r}")

    def refuses(self, command: str, pattern: str) -> None:
        self.shows(f"! {{ {command}; }}", pattern)

    def until(self, condition: str) -> None:
        self(f"SECONDS=0; until {{ {condition}; }} &> /run/seen; do "
             f"((SECONDS < {PATIENCE})) || {{ cat /run/seen; false; }}; "
             "sleep 0.2; done")

    def change(self, do: str, undo: str) -> None:
        """Until the case ends"""
        self(do)
        self._rig.undo.append(lambda: self(undo))

    def need_modules(self, *names: str) -> None:
        if self.guest.wait(self.start(f"modprobe -a {' '.join(names)}")).status:
            raise Lacking(f"the kernel lacks one of {', '.join(names)}")

    def statistics(self, netdev: str | None = None) -> Counter[str]:
        return Counter({name: int(value) for name, value in re.findall(
            r"(\w+): (\d+)", self(f"ethtool -S {netdev or self.netdev}"))})

    @contextmanager
    def counted(self, netdev: str | None = None) -> Iterator[Counter[str]]:
        """Afterwards it has how the statistics have grown in the block."""
        before = self.statistics(netdev)
        growth: Counter[str] = Counter()
        yield growth
        growth += self.statistics(netdev) - before
        self._rig.log[-1] = f"grown by {dict(growth)}"

    def await_reach(self, address: str) -> None:
        self.until(f"ping -c 1 -W 1 {address}")

    def cannot_reach(self, address: str) -> None:
        self.refuses(f"ip neighbour flush all; ping -c 1 -W 1 {address}",
                     "100% packet loss")

    def send(self, address: str, port: int, count: int, size: int = 100,
             options: str = "") -> None:
        """Datagrams. With port 0, each goes to another port."""
        self(f"python3 /host/datagrams.py {address} {port} {count} {size} "
             + options)

    def echo(self, other: "End", address: str | None = None) -> None:
        """Random data goes to the other end by TCP, and comes back the same."""
        self.await_reach(address := address or other.address)
        server = other.keep("socat -t 60 TCP6-LISTEN:7,reuseaddr,ipv6only=0 "
                            "SYSTEM:'cat > /run/got; cat /run/got'")
        host = f"[{address}]" if ":" in address else address
        self("head -c 300K /dev/urandom > /run/sent; socat -t 60 - "
             f"TCP:{host}:7,retry=600,interval=0.1 < /run/sent | "
             "cmp - /run/sent")
        other.finish(server)


class Rig:
    def __init__(self, guests: Sequence[Guest]) -> None:
        self.log: list[str] = []
        self.undo: list[Callable[[], object]] = []
        self.here, self.peer = self.ends = [
            End(self, guest, guest.config.address,
                "ib0" if guest.config.infiniband else "eth0")
            for guest in guests]
        self.guest = self.here.guest
        # Those whose drivers are to start afresh after the case
        self.spoiled: set[End] = set()
        self.uses_rdma = True

    def need_capability(self, name: str) -> None:
        if not any(each["name"] == name and each.get("current")
                   for each in self.guest.inspect("capabilities")):
            raise Lacking(f"the adapter has no {name}")

    def objects(self, kind: str) -> int:
        """How many of them the adapter holds"""
        return sum(each["type"] == kind
                   for each in self.guest.inspect("objects"))

    def compile(self, name: str, *libraries: str) -> None:
        if not self.guest.config.image.arch.native:
            raise Lacking("the host has no compiler for this guest")
        deps.require(deps.VERBS)
        (program := self.guest.folder / name).unlink(missing_ok=True)
        output_of(["cc", "-O2", "-o", program, PROGRAMS / f"{name}.c",
                   *libraries])

    def pull_cable(self, port: str) -> None:
        """At both ends, until the case ends"""
        def set_link(up: bool) -> None:
            for end in self.ends:
                end.guest.qmp("set_link", name=port, up=up)

        set_link(False)
        self.undo += [lambda: self.here.await_reach(self.peer.address),
                      lambda: set_link(True)]

    def echo(self) -> None:
        self.here.echo(self.peer)

    def pair(self, serve: str, call: str, by_cm: bool = False) -> str:
        """The server is here, and the client in the peer."""
        result = pairs.serve_and_call(self.guest, self.peer.guest, serve, call,
                                      by_cm)
        self.log += [f"# {serve} & {call}", result.output.rstrip()]
        same(result.status, 0)
        return result.output

    def rping(self) -> None:
        tool = f"rping -V -v -C 5 -S 3000 -a {self.here.address}"
        self.peer.await_reach(self.here.address)
        output = self.pair(f"{tool} -s", f"{tool} -c", by_cm=True)
        same(output.count("ping data: rdma-ping-4:"), 2)

    def on_both(self, script: str) -> None:
        for end, job in [(end, end.start(script)) for end in self.ends]:
            end.finish(job)

    def bring_up(self) -> None:
        """As at the start, but for mlx5_ib if a case has done without it"""
        if self.guest.config.infiniband:
            # It does not find its port again, and so a new one is to start.
            self.here.until("! pkill -KILL --exact opensm")
        if self.uses_rdma:
            fabric.start_adapters([end.guest for end in self.ends])
            return
        for end in self.ends:
            end(f"ip link set eth0 mtu {MTU} up; "
                f"ip address replace {end.address}/24 dev eth0; ip address "
                f"replace {end.guest.config.address6}/64 dev eth0 nodad")

    def choose_rdma(self, wanted: bool) -> None:
        """mlx5_ib takes long to stop, as it holds thousands of keys.

        So cases that restart the drivers for other ends can do without it.
        """
        self.uses_rdma = bool(self.here("ls /sys/class/infiniband"))
        if not wanted and self.uses_rdma:
            # Where it is built in, it has to stay.
            self.on_both("rmmod mlx5_ib || true")
            self.uses_rdma = False
        elif wanted and not self.uses_rdma:
            self.uses_rdma = True
            self.bring_up()

    def restart_drivers(self) -> None:
        """They must leave nothing behind in the adapter."""
        for end in self.spoiled:
            each = f"for pf in $(cd {DEVICES}; ls -d {PF[:-1]}[01]); do"
            end(f"{each} [ ! -e {DRIVER}/$pf ] || echo $pf > {DRIVER}/unbind; "
                "done")
            same(end.guest.inspect("objects"), [])
            # In their order, they get their old names.
            end(f"{each} echo $pf > {DRIVER}/bind; done")
        self.spoiled.clear()
        self.bring_up()
        self.here.await_reach(self.peer.address)

    @contextmanager
    def for_a_while(self) -> Iterator[None]:
        """What the block changes is undone at its end."""
        earlier = len(self.undo)
        yield
        while len(self.undo) > earlier:
            self.undo.pop()()

    def tidy(self) -> None:
        while self.undo:
            self.undo.pop()()
        if self.spoiled:
            self.restart_drivers()


@dataclass(frozen=True)
class Recipe:
    name: str
    steps: Callable[[Rig], None]
    # None stands for any.
    link: str | None
    rdma: bool
    # Patterns for the kernel messages and reports that it causes on purpose
    provokes: Sequence[str]
    # The only one that it is for, if there is one
    model: str | None

    def suits(self, config: Config) -> bool:
        return (self.link in (None, "ib" if config.infiniband else "eth") and
                (not self.model or f"model={self.model}" in config.settings))


def case(*provokes: str, link: str | None = "eth", rdma: bool = True,
         model: str | None = None) -> Callable[[Callable[[Rig], None]], Recipe]:
    return lambda steps: Recipe(steps.__name__, steps, link, rdma, provokes,
                                model)


def _attempt(rig: Rig, steps: Callable[[Rig], None]) -> str:
    try:
        steps(rig)
    except Lacking as lack:
        rig.log.append(str(lack))
        return SKIPPED
    # The last three come from output that is not as a case takes it to be.
    except (Mismatch, JobFailed, LookupError, TypeError, ValueError) as error:
        frames = traceback.extract_tb(error.__traceback__)[1:]
        place = next((frame for frame in frames[::-1]
                      if frame.filename != __file__), frames[0])
        rig.log += [f"{Path(place.filename).name}:{place.lineno}: {place.line}",
                    f"{type(error).__name__}: {error}"]
        return FAILED
    return PASSED


def run(name: str, recipe: Recipe, guests: Sequence[Guest]) -> list[Case]:
    """Whatever comes of a case, the next is to find the guests as it did."""
    rig, started = Rig(guests), time.monotonic()
    outcome = _attempt(rig, lambda _: rig.choose_rdma(recipe.rdma))
    if outcome == PASSED:
        outcome = _attempt(rig, recipe.steps)
    if outcome == PASSED:
        outcome = _attempt(rig, Rig.tidy)
    output = "\n".join(filter(None, rig.log))
    if outcome == FAILED:
        rig.spoiled |= set(rig.ends)
        output = "".join(end.jobs_output() for end in rig.ends) + output
    while rig.undo:
        with suppress(Mismatch, JobFailed):
            rig.undo.pop()()
    if _attempt(rig, Rig.tidy) == FAILED:
        raise Failure("\n".join([f"the drivers do not start after {name}:",
                                 *rig.log[-4:]]))
    return [Case(name, outcome, output, time.monotonic() - started)]
