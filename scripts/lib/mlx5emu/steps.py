# SPDX-License-Identifier: GPL-2.0-or-later
"""Long steps: progress, logs, failures, and results that appear whole."""

import fcntl
import hashlib
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from . import paths, progress

Command = Sequence[str | Path]

# How often a step speaks where there is no terminal
LOGGED_SECONDS = 30
MAX_UNUSED_SECONDS = 24 * 3600
ERROR_LINE = re.compile(r"\berror\b|^E: |\bundefined reference\b", re.I)


class Failure(Exception):
    """Something went wrong, and the message tells the user what."""


def say(message: str) -> None:
    progress.write(f"mlx5emu: {message}", sys.stderr)


def cores() -> int:
    return len(os.sched_getaffinity(0))


def last_lines(log: Path, count: int) -> list[str]:
    return log.read_text(errors="replace").strip().splitlines()[-count:]


def environment(extra: Mapping[str, str] | None = None) -> dict[str, str]:
    """Ours, with Debian's own tools first and its sbin tools in reach."""
    env = dict(os.environ, LC_ALL="C.UTF-8")
    env["PATH"] = "/usr/sbin:/usr/bin:/sbin:/bin:" + env.get("PATH", "")
    return env | dict(extra or {})


def capture(command: Command, cwd: Path | None = None,
            env: Mapping[str, str] | None = None
            ) -> "subprocess.CompletedProcess[str]":
    """Run a short command. Its status is for the caller to judge."""
    return subprocess.run(
        command, cwd=cwd, env=environment(env), stdin=subprocess.DEVNULL,
        capture_output=True, text=True, errors="surrogateescape", check=False)


def output_of(command: Command, cwd: Path | None = None) -> str:
    """Run a short command that must succeed."""
    if (done := capture(command, cwd)).returncode:
        raise Failure(f"{command[0]} failed: {done.stderr.strip()}")
    return done.stdout


def extent(log: str) -> tuple[int, int]:
    """How much is done, and of how much, if ninja or apt has written `log`."""
    if jobs := re.findall(r"^\[(\d+)/(\d+)\] ", log, re.M):
        return int(jobs[-1][0]), int(jobs[-1][1])
    # Each package is fetched, unpacked and set up.
    total = 3 * sum(map(int, re.findall(r"(\d+) newly installed", log)))
    done = re.findall(r"^(Get:.* (all|amd64) \d|Unpacking |Setting up )", log,
                      re.M)
    return min(len(done), total), total


class Step:
    """Runs commands into one log, showing the log's last line meanwhile."""

    def __init__(self, name: str, title: str) -> None:
        self.title = title
        self.log = paths.log_dir() / f"{name}.log"
        self.log.write_text("")
        self.announced = False

    def run(self, command: Command, cwd: Path | None = None,
            env: Mapping[str, str] | None = None) -> None:
        words = [str(word) for word in command]
        with self.log.open("a") as log:
            print("$", shlex.join(words), file=log, flush=True)
            try:
                process = subprocess.Popen(
                    words, cwd=cwd, env=environment(env), process_group=0,
                    stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            except OSError as error:
                raise self.failure(str(error)) from error
        try:
            status = self._wait(process)
        except BaseException:
            # Let it tidy up: mmdebstrap has mounts to undo.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
            process.wait()
            raise
        if status:
            raise self.failure(f"{Path(words[0]).name} exited with status "
                               f"{status}")

    def failure(self, cause: str) -> Failure:
        lines = last_lines(self.log, 400)
        errors = [line for line in lines
                  if ERROR_LINE.search(line) and len(line) < 400]
        detail = "".join(f"\n  {line}" for line in errors[:10] or lines[-10:])
        return Failure(f"{self.title} failed: {cause}{detail}\n"
                       f"The log is {self.log}")

    def _wait(self, process: "subprocess.Popen[bytes]") -> int:
        offset = self.log.stat().st_size
        with progress.Progress() as shown:
            spoke = time.monotonic()
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(1)
                # Steps that find nothing to do end before this, and are silent.
                if not self.announced:
                    self.announced = True
                    say(f"{self.title} (log: {self.log})")
                text = self.log.read_bytes()[offset:].decode(errors="replace")
                shown.reach(*extent(text))
                shown.detail = text.strip().rpartition("\n")[2][:200]
                if (not sys.stderr.isatty()
                        and time.monotonic() > spoke + LOGGED_SECONDS):
                    spoke = time.monotonic()
                    progress.write(str(shown), sys.stderr)


@contextmanager
def locked(path: Path, quiet: bool = False) -> Iterator[None]:
    """Keep other mlx5emu processes away from `path`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(f"{path}.lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if not quiet:
                say(f"waiting for another mlx5emu that works on {path}")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def produce(folder: Path, fill: Callable[[Path], None]) -> Path:
    """Return `folder`, after calling `fill` to make it if it is missing.

    It gets its name only when complete, so an interrupted run leaves
    nothing that the next one could mistake for a result.
    """
    with locked(folder):
        if not folder.exists():
            partial = folder.with_name(folder.name + ".partial")
            if partial.exists():
                output_of(["rm", "-rf", "--one-file-system", partial])
            partial.mkdir()
            fill(partial)
            partial.rename(folder)
    return folder


def produce_recent(cache: Path, name: str,
                   fill: Callable[[Path], None]) -> Path:
    """As produce(), for results that pile up: unused ones go after a while."""
    folder = produce(cache / name, fill)
    os.utime(folder)
    for other in cache.iterdir():
        with suppress(FileNotFoundError):
            unused = time.time() - other.stat().st_mtime
            if other.is_dir() and unused > MAX_UNUSED_SECONDS:
                shutil.rmtree(other)
                Path(f"{other}.lock").unlink()
    return folder


def stamps(files: Iterable[Path]) -> list[tuple[str, int, int]]:
    """For a recipe: what changes when one of the files does."""
    return [(str(path), (info := path.stat()).st_size, info.st_mtime_ns)
            for path in files]


def fingerprint(*recipe: object) -> str:
    """A short name for a recipe, so that a changed recipe is made afresh."""
    return hashlib.sha256(repr(recipe).encode()).hexdigest()[:10]
