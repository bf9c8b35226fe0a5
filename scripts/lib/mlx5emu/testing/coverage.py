# SPDX-License-Identifier: GPL-2.0-or-later
"""The device's lines that the qtests and the fuzz corpus run."""

import json
import shutil
from collections.abc import Sequence
from pathlib import Path

from .. import paths
from ..host import instrumented, qemu
from ..host.instrumented import COVERAGE
from ..steps import Failure, Step, output_of, say
from . import fuzzer, runner

GOAL_PERCENT = 90
DEVICE = paths.PROJECT / instrumented.DEVICE


def _collect(binary: Path, targets: Sequence[str]) -> Path:
    """Run everything, and return the merged counters."""
    program = instrumented.build(COVERAGE, instrumented.FUZZER)
    folder = COVERAGE.folder / "profiles"
    shutil.rmtree(folder, ignore_errors=True)
    # With %m, the processes of one program add to one file.
    env = {"LLVM_PROFILE_FILE": str(folder / "%m.profraw")}

    say("running the qtests and the corpus")
    if runner.qtests_on(binary, "coverage-qtest", env).failed or not all(
            fuzzer.run(program, target, fuzzer.corpus(target), ["-runs=0"], env)
            for target in targets):
        raise Failure("a failed run has no coverage to speak of")

    merged = COVERAGE.folder / "merged.profdata"
    Step("coverage-merge", "merging the counters").run(
        ["llvm-profdata", "merge", "-o", merged, *folder.iterdir()])
    return merged


def _print_row(name: str, covered: int, lines: int) -> None:
    print(f"{name:28}{lines:7}{lines - covered:8}{covered / lines:9.1%}")


def measure(targets: Sequence[str]) -> bool:
    """Print a table. True if the total meets the goal."""
    binary = instrumented.build(COVERAGE, qemu.BINARY)
    profile = f"-instr-profile={_collect(binary, targets)}"
    summary = json.loads(
        output_of(["llvm-cov", "export", "-summary-only", profile, binary]))
    files = [file for file in summary["data"][0]["files"]
             if Path(file["filename"]).resolve().is_relative_to(DEVICE)
             and file["summary"]["lines"]["count"]]

    print(f"{'File':28}{'Lines':>7}{'Missed':>8}{'Covered':>9}")
    covered = lines = 0
    for file in files:
        count = file["summary"]["lines"]
        _print_row(str(Path(file["filename"]).resolve().relative_to(DEVICE)),
                   count["covered"], count["count"])
        covered += count["covered"]
        lines += count["count"]
    _print_row("Total", covered, lines)

    listing = paths.log_dir() / "coverage.txt"
    listing.write_text(output_of(["llvm-cov", "show", profile, binary,
                                  *(file["filename"] for file in files)]))
    say(f"each line's count is in {listing}")
    return 100 * covered >= GOAL_PERCENT * lines
