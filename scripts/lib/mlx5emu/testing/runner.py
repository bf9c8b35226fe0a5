# SPDX-License-Identifier: GPL-2.0-or-later
"""The project's checks, from the quickest to the slowest."""

import os
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from .. import paths
from ..guest import image
from ..host import debian, instrumented, pylibs, qemu
from ..steps import Command, Failure, Step, environment, last_lines, say
from . import fuzzer

COMMAND = paths.PROJECT / "scripts/mlx5emu"
TESTS = paths.PROJECT / "tests"
SOURCE_FOLDERS = ("examples", "hw", "include", "scripts", "tests")
C_PROGRAM_SECONDS = 1200

# For each fuzz target
QUICK_FUZZ_INPUTS = 1500
FULL_FUZZ_SECONDS = 120

Tally = Counter[str]


def _summary(tally: Tally) -> str:
    return ", ".join(f"{tally[kind]} {kind}"
                     for kind in ("passed", "failed", "skipped"))


def _sources(*suffixes: str) -> list[Path]:
    return sorted(path for top in SOURCE_FOLDERS
                  for path in (paths.PROJECT / top).rglob("*")
                  if path.suffix in suffixes and path.is_file())


def _run(command: Command, cwd: Path = paths.PROJECT,
         **extra: str) -> tuple[int, str]:
    """Run a quiet command, and return its status and all that it said."""
    done = subprocess.run(
        ["timeout", str(C_PROGRAM_SECONDS), *command], cwd=cwd,
        env=environment(extra), stdin=subprocess.DEVNULL, text=True,
        stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace",
        check=False)
    return done.returncode, done.stdout


def lint(full: bool) -> Tally:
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
    tally = Tally()
    for name, command in linters.items():
        status, output = _run(command, PYTHONPATH=libraries)
        tally["failed" if status else "passed"] += 1
        if status:
            print(f"{name} failed:\n{output}", flush=True)
    return tally


def _run_cases(program: Path, binary: Path, name: str,
               env: Mapping[str, str]) -> Tally:
    status, output = _run([program, "--tap", "--keep-going"],
                          program.parents[2],
                          QTEST_QEMU_BINARY=str(binary.resolve()), **env)
    log = paths.log_dir() / f"{name}.log"
    log.write_text(output)

    plan = re.search(r"^1\.\.(\d+)$", output, re.M)
    results = re.findall(r"^ok .*", output, re.M)
    skipped = sum("# SKIP" in line for line in results)
    # An assertion ends the program, and so fails the cases after it too.
    failed = int(plan[1]) - len(results) if plan else 1
    if status or failed:
        print(*output.splitlines()[-20:], f"The log is {log}", sep="\n",
              flush=True)
    return Tally(passed=len(results) - skipped, skipped=skipped,
                 failed=max(failed, bool(status)))


def _c_program(program: str, target: str = qemu.NATIVE) -> Tally:
    return _run_cases(qemu.object_dir(target) / program,
                      qemu.build([program], target),
                      f"{Path(program).name}-{target}", {})


def qtests_on(binary: Path, log_name: str, env: Mapping[str, str]) -> Tally:
    """Run the qtests on a QEMU from instrumented.build()."""
    return _run_cases(qemu.object_dir() / qemu.QTEST, binary, log_name, env)


def _pytest(folder: Path, full: bool) -> Tally:
    report = paths.log_dir() / f"{folder.name}-tests.xml"
    report.unlink(missing_ok=True)
    status = subprocess.call(
        [sys.executable, "-m", "pytest", "--verbose", "--no-header",
         "-p", "no:cacheprovider", f"--junit-xml={report}",
         *([] if full else ["-m", "not full"]), folder],
        cwd=TESTS, stdin=subprocess.DEVNULL,
        env=environment({"PYTHONPATH": os.fspath(paths.PACKAGE.parent)}))
    if not report.exists():
        return Tally(failed=1)
    count = {name: int(value) for name, value in re.findall(
        r' (tests|errors|failures|skipped)="(\d+)"', report.read_text())[:4]}
    failed = count["errors"] + count["failures"]
    return Tally(passed=max(count["tests"] - failed - count["skipped"], 0),
                 failed=max(failed, bool(status)), skipped=count["skipped"])


def unit(full: bool) -> Tally:
    return _c_program(qemu.UNIT_TEST) + _pytest(TESTS / "unit", full)


def qtest(full: bool) -> Tally:
    return _c_program(qemu.QTEST)


def sanitize(full: bool) -> Tally:
    return qtests_on(instrumented.sanitized_qemu(), "sanitized-qtest",
                     instrumented.SANITIZER_ENVIRONMENT)


def fuzz(full: bool) -> Tally:
    results = [fuzzer.explore(target, FULL_FUZZ_SECONDS) if full
               else fuzzer.check(target, QUICK_FUZZ_INPUTS)
               for target in fuzzer.TARGETS]
    return Tally(passed=results.count(True), failed=results.count(False))


def guest(full: bool) -> Tally:
    qemu.build()
    image.prepare()
    return _pytest(TESTS / "guest", full)


def _qtests_on_newest_qemu() -> Tally:
    """It has a build folder of its own, and so a process of its own."""
    step = Step("ports-qtest", "running the qtests on the newest QEMU")
    suite = debian.BACKPORTS
    try:
        step.run([COMMAND, "test", "--only=qtest", f"--qemu-suite={suite}"],
                 env={"MLX5EMU_BUILD": str(paths.build_dir() / suite),
                      "MLX5EMU_QEMU_SRC": ""})
    except Failure as failure:
        print(failure, flush=True)
        return Tally(failed=1)
    return Tally(passed=int(last_lines(step.log, 1)[0].split()[0]))


def ports(full: bool) -> Tally:
    """The qtests on a big-endian machine and on the newest QEMU, and guests."""
    return (_c_program(qemu.QTEST, "ppc64") + _qtests_on_newest_qemu()
            + _pytest(TESTS / "ports", True))


SUITES: dict[str, Callable[[bool], Tally]] = {
    "lint": lint, "unit": unit, "qtest": qtest, "sanitize": sanitize,
    "fuzz": fuzz, "guest": guest, "ports": ports,
}


def usual(full: bool) -> list[str]:
    return [name for name in SUITES if full or name != "ports"]


def run(names: Sequence[str], full: bool) -> int:
    """Run suites. A skipped test has not passed, and fails the run."""
    total = Tally()
    for name in names:
        say(f"running the {name} suite")
        start = time.monotonic()
        tally = SUITES[name](full)
        say(f"{name} took {time.monotonic() - start:.0f} s: {_summary(tally)}")
        total += tally
    print(_summary(total))
    return 0 if set(total) == {"passed"} else 1
