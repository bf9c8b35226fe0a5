# SPDX-License-Identifier: GPL-2.0-or-later
"""Fail each command of a driver's load and unload, and see how it copes."""

import re
import shlex
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace

from .. import progress
from ..steps import Failure, say
from . import console, reports, start
from .machine import Config
from .vm import Crashed, Guest, TimeLimit

PHASES = ("load", "unload")
VERDICTS = ("crash", "hang", "warn", "leak", "violation", "missed", "clean")

# A phase hangs if it takes this long, or this many times its usual time.
HANG_SECONDS = 30
HANG_FACTOR = 10

TRACED_COMMAND = re.compile(r"mlx5emu_command (\w+) \S+ op_mod (\w+)")


@dataclass(frozen=True)
class Trial:
    phase: str
    command: str
    op_mod: int

    def __str__(self) -> str:
        return self.command + (f" {self.op_mod:#x}" if self.op_mod else "")


class Testbed:
    """A guest whose driver is ready to load. It reboots after close()."""

    def __init__(self, config: Config, command: Sequence[str]) -> None:
        self._config = replace(config, traces=[*config.traces,
                                               "mlx5emu_command"])
        self._command = command
        self._running = ExitStack()
        self._guest: Guest | None = None
        self.timeout = config.time_limit
        self.clean_without_fault = True

    def close(self) -> None:
        self._running.close()
        self._guest = None

    @property
    def guest(self) -> Guest:
        if not self._guest:
            [self._guest] = self._running.enter_context(
                start.booted([self._config]))
            self._guest.check("bash /host/driver prepare")
        self._guest.extend_time(self._config.time_limit)
        return self._guest

    def run(self, phase: str) -> str:
        """Return what the guest says of the driver afterwards."""
        script = f"bash /host/driver {phase}"
        if phase == "load" and self._command:
            script += f"; {shlex.join(self._command)} &> /dev/null"
        return self.guest.wait(self.guest.start(script),
                               self.timeout).output.strip()


def _take_warnings(guest: Guest) -> list[str]:
    return console.warnings(guest.check("dmesg --read-clear --notime"))


def _discover(testbed: Testbed) -> list[Trial]:
    """The distinct commands of an undisturbed load and unload."""
    trials: list[Trial] = []
    log, slowest = testbed.guest.qemu_log, 0.0
    for phase in PHASES:
        offset, started = log.stat().st_size, time.monotonic()
        if testbed.run(phase) != f"{phase}ed":
            raise Failure(f"the driver does not {phase} even without a fault; "
                          f"see {testbed.guest.console_log}")
        slowest = max(slowest, time.monotonic() - started)
        traced = log.read_bytes()[offset:].decode(errors="replace")
        trials += dict.fromkeys(
            Trial(phase, name, int(op_mod, 0))
            for name, op_mod in TRACED_COMMAND.findall(traced))
    testbed.timeout = max(HANG_SECONDS, HANG_FACTOR * slowest)
    for kind, lines in (("violation", reports.take(testbed.guest)),
                        ("kernel warning", _take_warnings(testbed.guest))):
        for line in lines:
            say(f"{kind} without a fault: {line}")
            testbed.clean_without_fault = False
    return trials


def _leaks(guest: Guest, violations: Sequence[str]) -> list[str]:
    """The types of what is still there, or was when the adapter stopped."""
    leaked = [entry["type"] for entry in guest.inspect("objects")]
    for line in violations:
        if found := re.search(r"(\S+) 0x\w+: .*\[object-leak\]", line):
            leaked.append(found[1])
        elif "[page-leak]" in line:
            leaked.append("pages")
    return list(dict.fromkeys(leaked))


def _judge(guest: Guest, state: str) -> tuple[str, str]:
    violations = reports.take(guest)
    if found := _take_warnings(guest):
        return "warn", found[0]
    if leaked := _leaks(guest, violations):
        return "leak", ", ".join(leaked)
    if violations:
        return "violation", violations[0]
    return "clean", state


def _withdraw(guest: Guest, fault: dict[str, object]) -> bool:
    """Return whether it was still pending. The user's own faults stay."""
    pending = list(guest.inspect("inject"))
    others = [each for each in pending if not fault.items() <= each.items()]
    if others != pending:
        guest.inject([])
        guest.inject(others)
    return others != pending


def _attempt(testbed: Testbed, trial: Trial) -> tuple[str, str]:
    guest = testbed.guest
    fault = {"type": "command-error", "command": trial.command,
             "op-mod": trial.op_mod}
    for phase in PHASES:
        if phase == trial.phase:
            guest.inject(fault)
            state = testbed.run(phase)
            missed = _withdraw(guest, fault)
        else:
            testbed.run(phase)
    verdict, detail = _judge(guest, state)
    if not missed:
        return verdict, detail
    if verdict == "clean":
        return "missed", "the command did not come"
    return verdict, f"{detail} (though the command did not come)"


def _try(testbed: Testbed, trial: Trial) -> tuple[str, str]:
    log = testbed.guest.console_log
    try:
        verdict, detail = _attempt(testbed, trial)
    except TimeLimit:
        verdict, detail = "hang", f"not done after {testbed.timeout:.0f} s"
    except Crashed:
        verdict, detail = "crash", str(console.crash(log))
    if verdict in ("crash", "hang", "warn"):
        kept = log.with_name(
            f"sweep-{trial.phase}-{trial.command}-{trial.op_mod}.log")
        testbed.close()
        log.rename(kept)
    return verdict, detail


def _choose(testbed: Testbed, only: Sequence[str]) -> list[Trial]:
    trials = _discover(testbed)
    if unknown := set(only) - {trial.command for trial in trials}:
        raise Failure("the driver does not send " + ", ".join(unknown))
    if not trials:
        raise Failure(f"no command was traced in {testbed.guest.qemu_log}")
    return [trial for trial in trials if not only or trial.command in only]


def sweep(config: Config, command: Sequence[str], only: Sequence[str]) -> bool:
    """Print the table. Return whether the driver met and coped with each."""
    counts = dict.fromkeys(VERDICTS, 0)
    with closing(Testbed(config, command)) as testbed:
        trials = _choose(testbed, only)
        say(f"failing {len(trials)} commands in turn")
        print("| Phase | Failed command | Verdict | Detail |\n"
              "|---|---|---|---|", flush=True)
        with progress.Progress(len(trials)) as shown:
            for trial in trials:
                verdict, detail = _try(testbed, trial)
                counts[verdict] += 1
                detail = detail.replace("|", r"\|")
                progress.write(
                    f"| {trial.phase} | {trial} | {verdict} | {detail} |")
                shown.advance()
    print("\n" + ", ".join(f"{count} {verdict}"
                           for verdict, count in counts.items()))
    return testbed.clean_without_fault and counts["clean"] == len(trials)
