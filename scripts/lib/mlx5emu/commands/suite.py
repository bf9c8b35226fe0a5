# SPDX-License-Identifier: GPL-2.0-or-later
"""The subcommand `suite`: other projects' tests, unchanged, on the adapter."""

import argparse
import textwrap
from collections import Counter
from pathlib import Path

from .. import paths
from ..runtime import fabric, machine, reports
from ..steps import Failure, say
from ..suites import junit, kselftests, pairs, rdma_core
from ..suites.case import FAILED, OUTCOMES, PASSED, Case, Suite
from . import launch

SUITES = {"rdma-core": rdma_core.SUITE, "perftest": pairs.PERFTEST,
          "ucx": pairs.UCX, "kselftests": kselftests.SUITE}
SECONDS = 4 * 3600
SHOWN_LINES = 12

# In the results, for what goes wrong outside any case
WHOLE_RUN = "the run as a whole"


def add_options(parser: argparse.ArgumentParser) -> None:
    launch.add_options(parser, str(SECONDS))
    option = parser.add_argument
    option("name", choices=list(SUITES), help="; ".join(
        f"{name}: {suite.summary}" for name, suite in SUITES.items()))
    option("--only", action="append", default=[], metavar="TEXT",
           help="run only the cases (kselftests: programs) that have this in "
           "their name")
    option("--junit", type=launch.path, metavar="FILE",
           help="where the JUnit XML goes (default: NAME.xml, with the logs)")
    parser.set_defaults(usage_error=_usage_error)


def _usage_error(args: argparse.Namespace) -> str | None:
    cabled = SUITES[args.name].nodes > 1 or args.name == "kselftests"
    if cabled and args.netdev != machine.USER_NETWORK:
        return f"{args.name} brings its own cable, and takes no --netdev"
    if args.name == "kselftests" and (
            args.arch != "x86_64" or machine.is_infiniband(
                [f"link={args.link}", f"model={args.model}", *args.property])):
        return "kselftests needs Ethernet, and x86_64"
    return launch.usage_error(args)


def _show(case: Case) -> None:
    excuse = f" ({case.excuse})" if case.excuse else ""
    print(f"{case.outcome:8}{case.name}{excuse}", flush=True)
    if case.outcome == FAILED:
        lines = case.output.strip().splitlines()[-SHOWN_LINES:]
        print(textwrap.indent("\n".join(lines), 8 * " "), flush=True)


def _run(chosen: Suite, args: argparse.Namespace, cases: list[Case]) -> int:
    args.package = [*chosen.packages, *args.package]
    for option in "kernel_suite", "cpus", "memory":
        setattr(args, option, getattr(args, option) or getattr(chosen, option))
    configs = launch.configure(args, args.name, SECONDS, chosen.nodes)
    with fabric.booted(list(map(chosen.adapt, configs))) as guests:
        violations = []
        try:
            fabric.start_adapters(guests)
            # No case is to answer for the driver's start, or to excuse it.
            violations += reports.show(guests)
            for case in chosen.cases(guests, args.only):
                cases.append(case)
                _show(case)
                for report in case.reports:
                    violations.append(f"{case.name}: {report}")
                    say(f"violation: {violations[-1]}")
        finally:
            violations += reports.show(guests)
        status = launch.judge(guests, args.strict, 0, bool(violations))
    if status:
        cases.append(Case(WHOLE_RUN, FAILED, "\n".join(violations) or
                          f"the kernel warned: see {guests[0].console_log}"))
    elif not {PASSED, FAILED} & {case.outcome for case in cases}:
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
