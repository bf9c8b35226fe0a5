# SPDX-License-Identifier: GPL-2.0-or-later
"""A running guest with an adapter."""

import os
import re
import select
import shlex
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

from .. import paths
from ..host import pylibs
from ..steps import Failure, environment, last_lines
from . import child, console, machine
from .machine import ADAPTER, MTU, Config
from .switches import Switches

# QEMU polls two descriptors for each possible port, in each turn of its loop.
SERIAL_PORTS = "virtio-serial,max_ports=5"

MIGRATION_PARAMETERS = {"max-bandwidth": 1 << 40, "downtime-limit": 500}
# Each page has its place in the file, and a load passes over the empty ones.
TO_FILE = [{"capability": "mapped-ram", "state": True}]

STREAMS = ("stdin", "stdout", "stderr")

# How long a pause of the guest may go unnoticed
POLL_SECONDS = 0.25


class TimeLimit(Failure):
    """The guest has used up its time."""


class Paused(Failure):
    """The device has paused the guest, as check=stop asks."""


class JobFailed(Failure):
    """A script has failed in a guest that lives on."""


class Crashed(Failure):
    """The guest's kernel has oopsed or panicked."""


@dataclass(frozen=True)
class Result:
    status: int
    output: str


def _path_of(file: IO[bytes]) -> Path:
    """For us and for a child that has it, even if the file has no name."""
    return Path(f"/proc/self/fd/{file.fileno()}")


class Guest:
    """A context manager: QEMU lives exactly as long as the `with` block.

    With a folder that save() has filled, the guest waits for load().
    """

    def __init__(self, config: Config, saved: Path | None = None) -> None:
        # It may be a download, which is not to use up the guest's time.
        pylibs.load(pylibs.QMP)
        self.config = config
        self.switches: Switches | None = None
        self.ports: dict[str, socket.socket] = {}
        self._deadline = time.monotonic() + config.time_limit
        self._cleanup = ExitStack()
        # With arguments of their own, users may have a debugger or a monitor.
        self._ends_when_paused = (config.stops_at_reports and not
                                  (config.debugger or config.qemu_args))
        self._was_paused = False
        self._saved = saved
        self._jobs = 0
        self._prologue = ""
        self._statuses: dict[str, int] = {}

    def __enter__(self) -> "Guest":
        with ExitStack() as self._cleanup:
            self.folder = Path(self._cleanup.enter_context(
                tempfile.TemporaryDirectory(prefix="mlx5emu-")))
            shutil.copytree(paths.PACKAGE / "guest/scripts", self.folder,
                            dirs_exist_ok=True)
            self._claim_logs()
            self._make_disk()
            self._make_hits()
            if self._saved:
                shutil.copy(self._saved / "console", self.console_log)
                shutil.copy(self._saved / "log", self.qemu_log)
                self._memory = self._cleanup.enter_context(
                    (self._saved / "memory").open("rb"))
                self._files.append(self._memory.fileno())
            self._start_qemu(*(["-incoming", "defer"] if self._saved else []))
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *exception: object) -> None:
        self._cleanup.close()

    def _make_disk(self) -> None:
        """The overlay has no name, so that it goes however we end."""
        self._disk = self._cleanup.enter_context(
            tempfile.TemporaryFile(dir="/var/tmp"))
        self._files = [self._disk.fileno()]
        if self._saved:
            shutil.copyfile(self._saved / "disk", _path_of(self._disk))
            return
        made = subprocess.run(
            ["qemu-img", "create", "-q", "-f", "qcow2", "-F", "raw", "-b",
             self.config.image.root, _path_of(self._disk)],
            pass_fds=self._files, env=environment(), stderr=subprocess.PIPE,
            text=True, errors="replace", check=False)
        if made.returncode:
            raise Failure(f"the guest gets no disk: {made.stderr.strip()}")

    def _make_hits(self) -> None:
        if not (recorder := self.config.recorder):
            return
        self._hits = self._cleanup.enter_context(tempfile.TemporaryFile())
        self._files.append(self._hits.fileno())
        if self._saved and (self._saved / recorder.name).exists():
            shutil.copyfile(self._saved / recorder.name, _path_of(self._hits))
        take = recorder.take
        self._cleanup.callback(lambda: take(self._hits.read()))

    def _plugin_arguments(self) -> list[str]:
        if not (recorder := self.config.recorder):
            return []
        return ["-plugin", ",".join([
            f"file={machine.option_text(recorder.plugin)}",
            *(f"code={machine.option_text(file)}" for file in recorder.code),
            f"hits={_path_of(self._hits)}"])]

    def _claim_logs(self) -> None:
        name = child.claim_log(self._cleanup, self.config.name)
        self.console_log = paths.log_dir() / f"{name}-console.log"
        self.qemu_log = paths.log_dir() / f"{name}-qemu.log"
        self.console_log.write_text("")

    def _start_qemu(self, *more_args: str) -> None:
        from .qmp import Monitor

        command = [*child.DIE_WITH_US, str(self.config.qemu),
                   *machine.arguments(self.config, _path_of(self._disk),
                                      self.folder, self.console_log),
                   "-device", SERIAL_PORTS, *self._plugin_arguments(),
                   *more_args]
        self.ports = {}
        self._unread = b""
        with ExitStack() as theirs:
            descriptors = [*self._files, *self.config.netdev_fds]
            # The guest takes the last port's name as the sign for them all.
            for name in (*STREAMS, "control", "qmp"):
                ours, other = socket.socketpair()
                self.ports[name] = self._cleanup.enter_context(ours)
                descriptors.append(theirs.enter_context(other).fileno())
                command += ["-chardev", f"socket,id={name},fd={other.fileno()}"]
                command += (["-mon", "qmp,mode=control"] if name == "qmp" else
                            ["-device",
                             f"virtserialport,chardev={name},name={name}"])
            log = theirs.enter_context(self.qemu_log.open("a"))
            self.process = subprocess.Popen(
                [*command, *self.config.qemu_args], pass_fds=descriptors,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env=os.environ | dict(self.config.environment), process_group=0)
        self._cleanup.callback(child.stop, self.process)
        self._monitor = Monitor(self.ports.pop("qmp"), self.next_wait)
        self._cleanup.callback(self._monitor.close)

    def check_console(self) -> None:
        if crash := console.crash(self.console_log):
            raise Crashed(f"the guest's kernel has crashed: {crash}\n"
                          f"The log is {self.console_log}")

    def _explain(self, what: str) -> str:
        """A crash, if there was one, is the cause and is raised instead."""
        self.check_console()
        lines = last_lines(self.console_log, 8) + last_lines(self.qemu_log, 8)
        return (what + "".join(f"\n  {line}" for line in lines) +
                f"\nThe logs are {self.console_log} and {self.qemu_log}")

    def next_wait(self, deadline: float | None = None) -> float:
        """How long to wait now. Raises at the time limit or at `deadline`."""
        left = min(self._deadline, deadline or self._deadline)
        left -= time.monotonic()
        if left <= 0:
            raise TimeLimit(self._explain("the guest ran out of time"))
        return min(left, POLL_SECONDS)

    def extend_time(self, seconds: float) -> None:
        """Leave the guest at least this long."""
        self._deadline = max(self._deadline, time.monotonic() + seconds)

    def end_time(self) -> None:
        """End the wait of whichever thread is using the guest."""
        self._deadline = time.monotonic()

    def _stopped(self) -> Failure:
        child.stop(self.process)
        return Failure(self._explain("the guest has stopped, and QEMU's status "
                                     f"is {self.process.returncode}"))

    def _receive_statuses(self) -> None:
        data = b""
        with suppress(ConnectionError):
            data = self.ports["control"].recv(1 << 16)
        if not data:
            raise self._stopped()
        *lines, self._unread = (self._unread + data).split(b"\n")
        for name, status in map(bytes.split, lines):
            self._statuses[name.decode()] = int(status)

    def select(self, ports: Sequence[socket.socket],
               deadline: float | None = None) -> list[socket.socket]:
        """Wait until it is time for poll_job(), or one of `ports` has data."""
        return select.select([*ports, self.ports["control"]], [], [],
                             self.next_wait(deadline))[0]

    def _check_pause(self) -> None:
        self._was_paused |= "STOP" in self._monitor.take_events()
        if self.config.debugger:
            self.config.debugger(self, self._was_paused)
        if not self._was_paused:
            return
        if self.qmp("query-status")["status"] == "internal-error":
            raise Failure(self._explain("the accelerator cannot run the guest "
                                        "any further; try --accel tcg"))
        if self._ends_when_paused:
            raise Paused("the guest was paused at a violation")
        self._was_paused = False

    def poll_job(self, job: str, timeout: float = 0) -> int | None:
        """The job's exit status, if it has ended."""
        self._check_pause()
        if select.select([self.ports["control"]], [], [],
                         timeout and min(timeout, self.next_wait()))[0]:
            self._receive_statuses()
        return self._statuses.get(job)

    def write(self, name: str, text: str) -> None:
        """A file in /host. It replaces any link that the guest has put."""
        with tempfile.NamedTemporaryFile("w", dir=self.folder, delete=False,
                                         errors="surrogateescape") as file:
            file.write(text)
        Path(file.name).rename(self.folder / name)

    def read(self, name: str) -> str:
        """Nothing, unless the guest has left a plain file there."""
        with suppress(OSError), open(
                os.open(self.folder / name, os.O_NOFOLLOW | os.O_NONBLOCK),
                errors="replace") as file:
            return file.read()
        return ""

    def start(self, script: str) -> str:
        """Start a bash script in the guest, and return the job's name."""
        self._jobs += 1
        job = f"job{self._jobs}"
        self.write(job, self._prologue + script)
        self.ports["control"].sendall(f"{job}\n".encode())
        return job

    def wait(self, job: str, timeout: float | None = None) -> Result:
        deadline = timeout and time.monotonic() + timeout
        while (status := self.poll_job(job)) is None:
            self.select([], deadline)
        return Result(status, self.read(f"{job}.out"))

    def finish(self, job: str, timeout: float | None = None) -> str:
        """Wait for a job that must succeed, and return its output."""
        result = self.wait(job, timeout)
        if result.status:
            script = self.read(job).removeprefix(self._prologue)
            raise JobFailed(self._explain(
                f"in the guest, `{script}` ended with status {result.status}"
                f"\n{result.output.rstrip()}"))
        return result.output

    def check(self, script: str, timeout: float | None = None) -> str:
        return self.finish(self.start(f"set -eo pipefail; {script}"), timeout)

    def take_kernel_messages(self) -> list[str]:
        """The warnings and errors since the last call.

        The lines of a WARNING are one message, with its call trace.
        """
        return re.findall(
            r"-+\[ cut here [\s\S]*?\[ end trace .*|.+",
            self.check("dmesg --read-clear --notime "
                       "--level=emerg,alert,crit,err,warn"))

    def mount_shares(self, *then: str) -> None:
        mounts = [shlex.join(["mount", "--mkdir", "-t", "9p", "-o",
                              "trans=virtio,msize=262144,cache=mmap",
                              f"share{number}", share.place])
                  for number, share in enumerate(self.config.all_shares)]
        self._prologue = ""
        if scripts := [*mounts, *then]:
            self.check("\n".join(scripts))
        if self.config.workdir:
            self._prologue = f"cd {shlex.quote(self.config.workdir)}; "

    def await_init(self) -> None:
        """Wait until a guest that starts, or starts again, takes jobs."""
        self.wait("boot")
        del self._statuses["boot"]

    def _ask_init(self, word: str) -> None:
        """Have the guest's init do something that a job cannot."""
        self.ports["control"].sendall(f"{word}\n".encode())
        status = self.wait(word).status
        del self._statuses[word]
        if status:
            raise Failure(self._explain(f"the guest could not {word}"))

    def unmount(self) -> None:
        """QEMU saves no guest that has a share. No job may be running."""
        self._ask_init("unmount")

    def mount(self, *then: str) -> None:
        self._ask_init("mount")
        self.mount_shares(*then)

    def await_migration(self) -> None:
        while (info := self.qmp("query-migrate")).get("status") != "completed":
            if info.get("status") == "failed":
                raise Failure(info.get("error-desc", "the migration failed"))
            time.sleep(0.005)

    def migrate(self) -> None:
        """Go on in a new QEMU."""
        self.unmount()
        source, source_monitor = self.process, self._monitor
        channel = f"unix:{self.folder / 'migration'}"
        self._start_qemu("-incoming", channel)
        # Once it answers, it listens.
        self.qmp("query-status")
        monitor, self._monitor = self._monitor, source_monitor

        self.qmp("migrate-set-parameters", **MIGRATION_PARAMETERS)
        self.qmp("migrate", uri=channel)
        self.await_migration()
        child.stop(source)
        self._monitor = monitor
        self.mount()

    def pause(self) -> None:
        self.qmp("stop")
        self._monitor.take_events()

    def _transfer(self, command: str, file: Path) -> None:
        self.qmp("migrate-set-capabilities", capabilities=TO_FILE)
        try:
            self.qmp(command, channels=[{"channel-type": "main", "addr": {
                "transport": "file", "filename": str(file), "offset": 0}}])
            self.await_migration()
        finally:
            self.qmp("migrate-set-capabilities", capabilities=[
                each | {"state": False} for each in TO_FILE])

    def save(self, folder: Path) -> None:
        """For a guest that has no mounts, and is paused."""
        folder.mkdir()
        self.qmp("migrate-set-parameters", **MIGRATION_PARAMETERS)
        self._transfer("migrate", folder / "memory")
        shutil.copyfile(_path_of(self._disk), folder / "disk")
        shutil.copy(self.console_log, folder / "console")
        shutil.copy(self.qemu_log, folder / "log")
        if recorder := self.config.recorder:
            shutil.copyfile(_path_of(self._hits), folder / recorder.name)

    def load(self) -> None:
        """The guest is then as save() found it."""
        # QEMU would send frames to tell the switches where the guest is now.
        self.qmp("migrate-set-parameters", **{"announce-rounds": 0})
        self._transfer("migrate-incoming", _path_of(self._memory))

    def start_adapter(self) -> str:
        config = self.config
        kind = ("rxe" if config.soft_roce else
                "infiniband" if config.infiniband else "mlx5")
        return self.start(shlex.join([
            "bash", "/host/adapter-up", kind, str(config.node),
            config.address, config.address6, str(MTU)]))

    def qmp(self, command: str, **arguments: object) -> Any:
        try:
            return self._monitor.execute(command, **arguments)
        except ConnectionError:
            raise self._stopped() from None

    def inspect(self, name: str, adapter: str = ADAPTER) -> Any:
        """One of the adapter's QMP properties."""
        return self.qmp("qom-get", path=adapter, property=name)

    def inject(self, faults: object) -> None:
        self.qmp("qom-set", path=ADAPTER, property="inject", value=faults)

    def host_memory(self) -> int:
        """QEMU's own bytes: not the guest's RAM, nor its translated code."""
        mappings = re.findall(
            r"^Anonymous: +(\d+).*?^VmFlags:(.*?)$",
            Path(f"/proc/{self.process.pid}/smaps").read_text(), re.M | re.S)
        return 1024 * sum(int(kib) for kib, flags in mappings
                          if not {"dc", "ex"} & set(flags.split()))

    def host_time(self) -> float:
        """The seconds of CPU time that QEMU's threads have used."""
        return sum(int(path.read_text().split()[0]) for path in Path(
            f"/proc/{self.process.pid}/task").glob("*/schedstat")) / 1e9
