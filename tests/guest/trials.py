# SPDX-License-Identifier: GPL-2.0-or-later
"""Runs a driver's mutants, and sees what the device has to say of each."""

import re
import shutil
import signal
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import drivers
import harness
from drivers import LIBMLX5, MLX5_CORE, MLX5_IB
from mlx5emu.host import debian
from mlx5emu.runtime import console, machine, notes, start
from mlx5emu.runtime.vm import Guest
from mlx5emu.steps import Failure
from mutations import REACHED

# A trial hangs if it takes this long, and this many times as long as a control.
HANG_SECONDS = 20
HANG_FACTOR = 3
HANG = "a hang"

# A program that crashes leaves these, whatever made it crash. So they name a
# mutant only if the workload was stuck.
AFTERMATH = {"cq-not-armed", "work-discarded"}

# Our own lines, and libmlx5's dump of an error CQE
CHATTER = re.compile(rf"{REACHED.pattern}|mlx5: |[0-9a-f]{{8}} |$")

# So that the device can still be asked
KEEP_AFTER_PANIC = ["-no-shutdown"]

ADDRESS = f"{machine.SUBNET}.1"
GATEWAY = f"{machine.SUBNET}.254"
PCI_DRIVER = "/sys/bus/pci/drivers/mlx5_core"
RDMA_DRIVER = "/sys/bus/auxiliary/drivers/mlx5_ib.rdma"

# The kernel's own queues: MADs for the connection, and Ethernet's rings
RPING = f"""
    rping -s -a {ADDRESS} -C 3 -V &
    until rdma resource show cm_id | grep -q LISTEN; do sleep 0.1; done
    rping -c -a {ADDRESS} -C 3 -V
    wait $!"""
PING = f"""
    {{ ping -q -c 1 -w 8 {GATEWAY} && ping -q -f -c 700 -s 5000 -w 60 {GATEWAY}
    }} || {{ echo waited in vain: for an echo; false; }}"""
ADAPTER_UP = (f"bash /host/adapter-up mlx5 1 {ADDRESS} {machine.SUBNET6}1 "
              f"{machine.MTU}")


@dataclass(frozen=True)
class Recipe:
    """Scripts. The first readies a guest, and the second leaves it so."""

    prepare: str
    trial: str


def _with_module(name, driver, device, work):
    return f"""
        echo $MUTANT > /sys/module/{name}/parameters/mutant
        echo {device} > {driver}/bind
        {work}
        echo {device} > {driver}/unbind"""


RECIPES = {
    LIBMLX5: Recipe(
        f"""{ADAPTER_UP}
            cp /host/libmlx5.so /usr/lib/x86_64-linux-gnu/libmlx5.so.1""",
        "workload"),
    MLX5_IB: Recipe(
        f"""bash /host/replace-module /root/mlx5_ib.ko mlx5_ib ''
            {ADAPTER_UP}
            echo mlx5_core.rdma.0 > {RDMA_DRIVER}/unbind""",
        _with_module("mlx5_ib", RDMA_DRIVER, "mlx5_core.rdma.0", f"""
            until grep -qs :ffff: /sys/class/infiniband/*/ports/1/gids/3
            do sleep 0.1; done
            workload
            {RPING}""")),
    MLX5_CORE: Recipe(
        f"""bash /host/replace-module /root/mlx5_core.ko mlx5_core ''
            {ADAPTER_UP}
            echo 0000:01:00.0 > {PCI_DRIVER}/unbind""",
        _with_module("mlx5_core", PCI_DRIVER, "0000:01:00.0", f"""
            {ADAPTER_UP}
            {PING}
            workload""")),
}


@dataclass(frozen=True)
class Outcome:
    reached: frozenset[int]
    # How the result differs from the right one, if it does
    change: str | None
    # The rules of the reports and the causes of the notes, with their messages
    findings: dict[str, str]


def _take_findings(guest, change):
    found = [(report["rule"], report["message"])
             for report in guest.inspect("violations")]
    guest.qmp("qom-set", path=machine.ADAPTER, property="violations", value=[])
    broke_off = change is not None and not change.startswith((HANG, "waited"))
    found += [(each.cause, str(each))
              for each in notes.take([guest], hangs=not broke_off)
              if not (broke_off and each.cause in AFTERMATH)]
    return dict(reversed(found))


class Stopwatch:
    """It stands still while a busy host keeps QEMU from running."""

    def __init__(self, guest):
        self._tasks = Path(f"/proc/{guest.process.pid}/task")
        self._started, self._delays = time.monotonic(), self._read_delays()

    def _read_delays(self):
        delays = Counter()
        for task in self._tasks.iterdir():
            with suppress(OSError):
                delays[task] = int((task / "schedstat").read_text().split()[1])
        return delays

    def seconds(self):
        delay = max((self._read_delays() - self._delays).values(), default=0)
        return time.monotonic() - self._started - delay / 1e9


class Rig(ExitStack):
    """A guest with a mutable driver. One that may be hurt is replaced."""

    def __init__(self, mutable):
        super().__init__()
        self._driver, self._binary = mutable.driver, mutable.build()
        self._config = replace(
            harness.config(f"mutation-{self._driver.name}", debian.SUITE,
                           properties=["command-timeout=5000"],
                           qemu_args=KEEP_AFTER_PANIC),
            image=drivers.guest_image())
        self._saved = Path(
            self.enter_context(tempfile.TemporaryDirectory())) / "machine"
        self._running = self.enter_context(ExitStack())
        self._guest = None
        self._seconds = self._took = harness.COMMAND_SECONDS

    def _prepare(self):
        with start.booted([self._config]) as [guest]:
            shutil.copy(self._binary, guest.folder)
            harness.compile_for(guest, "workload", "-O2", "-libverbs")
            guest.check(f"""cp /host/{self._binary.name} /root
                            cp /host/workload /usr/bin
                            {RECIPES[self._driver].prepare}""")
            guest.check("dmesg --clear")
            guest.unmount()
            guest.pause()
            guest.save(self._saved)

    def _restore(self):
        if not self._saved.exists():
            self._prepare()
        guest = self._running.enter_context(Guest(self._config, self._saved))
        guest.load()
        guest.qmp("cont")
        guest.mount()
        return guest

    def _watch(self, guest, job):
        """Return the change, if there is one, and the job's output."""
        clock = Stopwatch(guest)
        try:
            while (status := guest.poll_job(job, 1)) is None:
                guest.check_console()
                if clock.seconds() > self._seconds:
                    return HANG, ""
        except Failure:
            return f"crash: {console.crash(guest.console_log)}", ""
        self._took = clock.seconds()
        output = guest.wait(job).output
        if status - 128 in signal.valid_signals():
            return f"crash: signal {status - 128}", output
        if status:
            lines = [line for line in output.splitlines()
                     if not CHATTER.match(line)] or [f"status {status}"]
            return lines[-1], output
        return next(iter(console.warnings(output)), None), output

    def run(self, mutant):
        """Mutant 0 is the control, which is to come first."""
        guest = self._guest = self._guest or self._restore()
        guest.extend_time(harness.GUEST_SECONDS)
        change, output = self._watch(guest, guest.start(f"""
            set -e
            export MUTANT={mutant}
            {RECIPES[self._driver].trial}
            dmesg --read-clear --notime"""))
        if not mutant and not change:
            self._seconds = max(HANG_SECONDS, HANG_FACTOR * self._took)
        output += guest.console_log.read_text(errors="replace")
        outcome = Outcome(frozenset(map(int, REACHED.findall(output))), change,
                          _take_findings(guest, change))
        if change == HANG or (change and self._driver is not LIBMLX5):
            self._running.close()
            self._guest = None
        return outcome
