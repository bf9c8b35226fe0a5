# SPDX-License-Identifier: GPL-2.0-or-later
"""The subcommand `suite`: other projects' tests, unchanged, and our own."""

import argparse
import re
import textwrap
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from .. import paths, progress
from ..runtime import machine, notes, reports, start
from ..runtime.vm import Guest
from ..steps import Failure, cores, say
from ..suites import crew, driver, junit, kselftests, pairs, rdma_core
from ..suites.case import FAILED, OUTCOMES, PASSED, Case, Suite
from . import launch

SUITES = {"rdma-core": rdma_core.SUITE, "perftest": pairs.PERFTEST,
          "ucx": pairs.UCX, "kselftests": kselftests.SUITE,
          "driver": driver.SUITE}
SECONDS = 4 * 3600
SHOWN_LINES = 12
# Each has guests of its own, and those may use all their memory.
MAX_USUAL_JOBS = 4

# In the results, for what goes wrong outside any case
WHOLE_RUN = "the run as a whole"


def _shard(text: str) -> tuple[int, int]:
    if found := re.fullmatch(r"\s*([0-9]{1,9})\s*/\s*([0-9]{1,9})\s*", text):
        if 1 <= int(found[1]) <= int(found[2]):
            return int(found[1]), int(found[2])
    raise argparse.ArgumentTypeError(
        f"{text!r} is not I/N with I from 1 to N, such as 1/4")


def add_options(parser: argparse.ArgumentParser) -> None:
    launch.add_options(parser, str(SECONDS))
    option = parser.add_argument
    option("name", choices=list(SUITES), help="; ".join(
        f"{name}: {suite.summary}" for name, suite in SUITES.items()))
    option("--only", action="append", default=[], metavar="TEXT",
           help="run only the cases (kselftests: programs) that have this in "
           "their name")
    option("--shard", type=_shard, default=(1, 1), metavar="I/N",
           help="run only part I, from 1, of N")
    option("--jobs", type=launch.positive(int), metavar="N",
           help="run this many cases side by side, each in its own guests "
           f"(default: as the cores allow, at most {MAX_USUAL_JOBS})")
    option("--junit", type=launch.path, metavar="FILE",
           help="where the JUnit XML goes (default: NAME.xml, with the logs)")
    parser.set_defaults(usage_error=_usage_error)


def _has_outside(args: argparse.Namespace) -> bool:
    """Whether several sets of guests would meet in a file or on a wire."""
    return bool(args.pcap or args.netdev != machine.USER_NETWORK
                or any("pcap=" in text for text in args.property))


def _jobs(chosen: Suite, args: argparse.Namespace) -> int:
    # In each further guest a fault would fire again, or a port be taken.
    alone = (_has_outside(args) or args.qemu_arg
             or any("inject=" in text for text in args.property))
    return args.jobs or (1 if alone else max(
        1, min(cores() // chosen.cores, MAX_USUAL_JOBS)))


def _usage_error(args: argparse.Namespace) -> str | None:
    if (args.jobs or 1) > 1 and _has_outside(args):
        return "several --jobs cannot share a capture or a --netdev"
    cabled = SUITES[args.name].nodes > 1 or args.name == "kselftests"
    if cabled and args.netdev != machine.USER_NETWORK:
        return f"{args.name} brings its own cable, and takes no --netdev"
    if args.name == "kselftests" and (
            args.arch != "x86_64" or machine.is_infiniband(
                [f"link={args.link}", f"model={args.model}", *args.property])):
        return "kselftests needs Ethernet, and x86_64"
    return launch.usage_error(args)


def _show(case: Case, all_notes: bool) -> None:
    excuse = f" ({case.excuse})" if case.excuse else ""
    lines = [f"{case.outcome:8}{case.name}{excuse}"]
    if case.outcome == FAILED:
        lines += [textwrap.indent(line, 8 * " ") for line
                  in case.output.strip().splitlines()[-SHOWN_LINES:]]
    if case.outcome == FAILED or all_notes:
        lines += [textwrap.indent(f"note: {note}", 8 * " ")
                  for note in case.notes]
    progress.write("\n".join(lines))


def _run(chosen: Suite, args: argparse.Namespace, cases: list[Case]) -> int:
    args.package = [*chosen.packages, *args.package]
    for option in "kernel_suite", "cpus", "memory":
        setattr(args, option, getattr(args, option) or getattr(chosen, option))
    configs = [chosen.adapt(config) for config
               in launch.configure(args, args.name, SECONDS, chosen.nodes)]
    crews: list[list[Guest]] = []
    violations: list[str] = []

    def hire() -> list[Guest]:
        nodes = running.enter_context(start.nodes(configs))
        crews.append(nodes.guests)
        nodes.start_adapters()
        # No case is to answer for the driver's start, or to excuse it.
        violations.extend(reports.show(nodes.guests))
        notes.forget(nodes.guests)
        return nodes.guests

    def take(case: Case) -> None:
        cases.append(case)
        _show(case, args.notes)
        for report in case.reports:
            violations.append(line := f"{case.name}: {report}")
            say(f"violation: {line}")

    with ExitStack() as running:
        try:
            wanted = crew.run(chosen, hire, _jobs(chosen, args),
                              crew.Selection(args.only, args.shard), take)
        finally:
            for guests in crews:
                violations += reports.show(guests)
        everyone = [guest for guests in crews for guest in guests]
        status = launch.judge(everyone, args.strict, 0, bool(violations))
    if status:
        cases.append(Case(WHOLE_RUN, FAILED, "\n".join(violations) or
                          "the kernel warned: see " + " and ".join(
                              str(guest.console_log) for guest in everyone)))
    # A shard may hold nothing but skips, or nothing at all.
    elif not wanted or args.shard[1] == 1 and not {PASSED, FAILED} & {
            case.outcome for case in cases}:
        raise Failure(f"no case of {args.name} has run")
    return status


def _conclude(name: str, cases: list[Case], report: Path) -> None:
    counts = Counter(case.outcome for case in cases)
    junit.write(report, name, cases)
    print(f"{name}: " + ", ".join(f"{counts[outcome]} {outcome}"
                                  for outcome in OUTCOMES), flush=True)
    say(f"wrote {report}")


def suite(args: argparse.Namespace) -> int:
    report = args.junit or paths.log_dir() / f"{args.name}.xml"
    report.parent.mkdir(parents=True, exist_ok=True)
    # Should we be killed, the verdict is not that of an earlier run.
    junit.write(report, args.name, [Case(WHOLE_RUN, FAILED, "it did not end")])
    cases: list[Case] = []
    try:
        status = _run(SUITES[args.name], args, cases)
    except BaseException as error:
        cases.append(Case(WHOLE_RUN, FAILED, str(error)
                          if isinstance(error, Exception) else "interrupted"))
        raise
    finally:
        _conclude(args.name, cases, report)
    return status or int(any(case.outcome == FAILED for case in cases))
