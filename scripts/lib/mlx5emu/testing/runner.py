# SPDX-License-Identifier: GPL-2.0-or-later
"""The project's checks, from the quickest to the slowest."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from .. import paths, progress
from ..guest import image
from ..host import debian, instrumented, pylibs, qemu
from ..steps import (Command, Failure, Step, cores, environment, last_lines,
                     say)
from . import fuzzer
from .tally import Record, Tally, side_by_side, sources

COMMAND = paths.PROJECT / "scripts/mlx5emu"
TESTS = paths.PROJECT / "tests"
C_PROGRAM_SECONDS = 1200
# A qtest and its QEMU mostly wait for each other.
QTESTS_PER_CORE = 2
NOTHING_TO_RUN = 5

# For each fuzz target
QUICK_FUZZ_INPUTS = 1500
FULL_FUZZ_SECONDS = 120


@dataclass(frozen=True)
class Run:
    full: bool
    record: Record


def _sources(*suffixes: str) -> list[Path]:
    return [path for path in sources() if path.suffix in suffixes]


def _run(command: Command, cwd: Path = paths.PROJECT,
         **extra: str) -> tuple[int, str]:
    """Run a quiet command, and return its status and all that it said."""
    done = subprocess.run(
        ["timeout", str(C_PROGRAM_SECONDS), *command], cwd=cwd,
        env=environment(extra), stdin=subprocess.DEVNULL, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
        check=False)
    return done.returncode, done.stdout


def lint(run: Run) -> Tally:
    qemu.prepare_source()
    checkpatch = qemu.source_dir() / "scripts/checkpatch.pl"
    shell_scripts = [COMMAND, paths.PROJECT / ".ci/run", *_sources(".sh"),
                     *(paths.PACKAGE / "guest/scripts").iterdir()]
    linters: dict[str, Command] = {
        "checkpatch": ["perl", checkpatch, "--no-tree", "--terse", "--strict",
                       "--no-summary", "--file",
                       *(path.relative_to(paths.PROJECT)
                         for path in _sources(".c", ".h"))],
        "flake8": [sys.executable, "-m", "flake8", "--max-line-length=80",
                   *_sources(".py")],
        "mypy": [sys.executable, "-m", "mypy", "--strict", "--cache-dir",
                 paths.build_dir() / "mypy", paths.PACKAGE],
        "shellcheck": ["shellcheck", *shell_scripts],
    }
    # For mypy
    libraries = ":".join(map(pylibs.modules, [pylibs.QMP, *pylibs.MANUAL]))

    def check(name: str) -> str:
        status, output = _run(linters[name], PYTHONPATH=libraries)
        if status:
            progress.write(f"{name} failed:\n{output}")
        return "failed" if status else "passed"

    return side_by_side(check, list(linters))


def _run_cases(program: Path, binary: Path, name: str,
               env: Mapping[str, str]) -> Tally:
    """Each in a process of its own, which a failed assertion ends."""
    call = partial(_run, cwd=program.parents[2],
                   QTEST_QEMU_BINARY=str(binary.resolve()), **env)
    status, listing = call([program, "-l"])
    cases = re.findall(r"^(?:# )?(/\S+)$", listing, re.M)
    if status or not cases:
        raise Failure(f"{program} lists no test:\n{listing}")
    log = paths.log_dir() / f"{name}.log"

    def check(case: str) -> str:
        # -p takes those below it too.
        status, output = call([program, "--tap", "-p", case, *(
            f"-s={other}" for other in cases if other.startswith(f"{case}/"))])
        file.write(output)
        result = re.search(rf"^ok \d+ {re.escape(case)}( # SKIP.*)?$", output,
                           re.M)
        if status or not result:
            progress.write("\n".join([f"{case} failed:",
                                      *output.splitlines()[-20:],
                                      f"The log is {log}"]))
            return "failed"
        return "skipped" if result[1] else "passed"

    with log.open("w", buffering=1) as file:
        return side_by_side(check, cases, QTESTS_PER_CORE)


def _c_program(program: str, target: str = qemu.NATIVE) -> Tally:
    return _run_cases(qemu.object_dir(target) / program,
                      qemu.build([program], target),
                      f"{Path(program).name}-{target}", {})


def qtests_on(binary: Path, log_name: str, env: Mapping[str, str]) -> Tally:
    """Run the qtests on a QEMU from instrumented.build()."""
    return _run_cases(qemu.object_dir() / qemu.QTEST, binary, log_name, env)


def _call_pytest(words: Command, journal: Path) -> int:
    with progress.Progress(100, "%") as shown, subprocess.Popen(
            [sys.executable, "-u", "-m", "pytest", "--verbose", "--no-header",
             "-p", "no:cacheprovider", *words], cwd=TESTS, text=True,
            errors="replace", stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
            env=environment({"PYTHONPATH": os.fspath(paths.PACKAGE.parent),
                             "MLX5EMU_JOURNAL": str(journal)})) as pytest:
        try:
            for line in pytest.stdout or ():
                if percent := re.search(r"\[ *(\d+)%\]", line):
                    shown.reach(int(percent[1]), 100)
                # xdist names each test at its start too.
                if line.strip() and not re.match(r"\S+::.*@\S+ $", line):
                    progress.write(line.rstrip())
        except BaseException:
            pytest.terminate()
            raise
    return pytest.returncode


def _pytest(name: str, folder: str, marks: str, jobs: int,
            journal: Path) -> Tally:
    """tests/conftest.py keeps the journal. With 0 jobs, the tests can print."""
    status = _call_pytest(
        [f"--junit-xml={paths.log_dir() / name}-tests.xml", "-m", marks,
         f"--numprocesses={jobs}", "--dist=loadgroup",
         *([] if jobs else ["--capture=no"]), TESTS / folder], journal)
    latest = {test: outcome for line in journal.read_text().splitlines()
              for outcome, _, test in [line.partition(" ")]}
    tally = Tally.of(latest.items())
    if status and not (tally.failed or status == NOTHING_TO_RUN and latest):
        tally += Tally(failed=(f"pytest, with status {status}",))
    return tally


def unit(run: Run) -> Tally:
    """They read the manual too, so no record holds for them."""
    journal = run.record.file("unit")
    journal.write_text("")
    return _c_program(qemu.UNIT_TEST) + _pytest(
        "unit", "unit", "" if run.full else "not full", cores(), journal)


def qtest(run: Run) -> Tally:
    return run.record.once("qtest", partial(_c_program, qemu.QTEST))


def sanitize(run: Run) -> Tally:
    return run.record.once("sanitize", lambda: qtests_on(
        instrumented.sanitized_qemu(), "sanitized-qtest",
        instrumented.SANITIZER_ENVIRONMENT))


def fuzz(run: Run) -> Tally:
    def check(target: str) -> str:
        return "passed" if (
            fuzzer.explore(program, target, FULL_FUZZ_SECONDS) if run.full else
            fuzzer.check(program, target, QUICK_FUZZ_INPUTS)) else "failed"

    program = fuzzer.sanitized()
    return run.record.once("fuzz",
                           partial(side_by_side, check, list(fuzzer.TARGETS)))


def guest(run: Run) -> Tally:
    qemu.build()
    image.prepare()
    tally = _pytest("guest", "guest",
                    "not alone and not mutants" if run.full else "not full",
                    cores(), run.record.journal("guest", TESTS))
    if run.full:
        tally += _pytest("guest-alone", "guest", "alone", 1,
                         run.record.journal("guest-alone", TESTS))
    return tally


def mutants(run: Run) -> Tally:
    qemu.build()
    image.prepare()
    return _pytest("mutants", "guest", "mutants", 0,
                   run.record.journal("mutants", TESTS))


def _qtests_on_newest_qemu() -> Tally:
    """It has a build folder of its own, and so a process of its own."""
    step = Step("ports-qtest", "running the qtests on the newest QEMU")
    suite = debian.BACKPORTS
    try:
        step.run([COMMAND, "test", "--only=qtest", f"--qemu-suite={suite}"],
                 env={"MLX5EMU_BUILD": str(paths.build_dir() / suite),
                      "MLX5EMU_QEMU_SRC": ""})
    except Failure as failure:
        progress.write(str(failure))
        return Tally(failed=("the qtests on the newest QEMU",))
    return Tally(passed=int(last_lines(step.log, 1)[0].split()[0]))


def ports(run: Run) -> Tally:
    """The qtests on a big-endian machine and on the newest QEMU, and guests."""
    return (run.record.once("ppc64", partial(_c_program, qemu.QTEST, "ppc64"))
            + run.record.once("newest-qemu", _qtests_on_newest_qemu)
            + _pytest("ports", "ports", "", 1,
                      run.record.journal("ports", TESTS)))


SUITES: dict[str, Callable[[Run], Tally]] = {
    "lint": lint, "unit": unit, "qtest": qtest, "sanitize": sanitize,
    "fuzz": fuzz, "guest": guest, "mutants": mutants, "ports": ports,
}
ONLY_IN_FULL = ("mutants", "ports")


def usual(full: bool) -> list[str]:
    return [name for name in SUITES if full or name not in ONLY_IN_FULL]


def run(names: Sequence[str], full: bool, resume: bool) -> int:
    """Run suites. A skipped test has not passed, and fails the run."""
    this = Run(full, Record(full, resume))
    tallies: dict[str, Tally] = {}
    for name in names:
        say(f"running the {name} suite")
        start = time.monotonic()
        tallies[name] = SUITES[name](this)
        say(f"{name} took {time.monotonic() - start:.0f} s: {tallies[name]}")
    # A CI service may show only the end of the output.
    for name, tally in tallies.items():
        for check in tally.failed:
            print(f"failed in {name}: {check}")
        for check in tally.skipped:
            print(f"skipped in {name}: {check}")
    total = sum(tallies.values(), Tally())
    print(total)
    return 0 if total.is_pass() else 1
