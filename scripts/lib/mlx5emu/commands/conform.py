# SPDX-License-Identifier: GPL-2.0-or-later
"""The subcommand `conform`: the adapter's answers beside a real card's."""

import argparse
import shutil
import sys
from pathlib import Path

from ..conform import facts
from ..guest import arch
from ..host import deps
from ..runtime import notes, session, start
from ..runtime.vm import Guest
from ..steps import Failure, Step, say
from . import launch

SECONDS = 1800
OUTPUT = "conform.txt"


def add_options(parser: argparse.ArgumentParser) -> None:
    launch.add_options(parser, str(SECONDS))
    option = parser.add_mutually_exclusive_group().add_argument
    option("--against", type=launch.path, metavar="FILE",
           help="compare with what the program printed for a card (default: "
           "with public records of cards)")
    option("--source", type=launch.path, metavar="DIR",
           help="only copy the program's source here, to build it on a machine "
           "with a card")
    parser.add_argument("cases", nargs="*", metavar="CASE",
                        help="run only these")
    parser.set_defaults(usage_error=_usage_error)


def _usage_error(args: argparse.Namespace) -> str | None:
    if args.strict:
        return "the cases break rules on purpose, so --strict cannot pass"
    if not arch.ALL[args.arch].native:
        return "the program is built here, so --arch must be this host's"
    return launch.usage_error(args)


def _copy_source(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    sources = sorted(facts.HERE.glob("*.[ch]"))
    for source in sources:
        if (folder / source.name).exists():
            raise Failure(f"{folder / source.name} is in the way")
    for source in sources:
        shutil.copy(source, folder)
    say(f"{folder / 'main.c'} says how to build and run it")


def _observe(guest: Guest, cases: list[str]) -> int:
    Step("conform-build", "building the program").run(
        ["cc", "-O2", "-Wall", "-Werror", "-o", guest.folder / "conform",
         *facts.HERE.glob("*.c"), "-libverbs", "-pthread"])
    return session.run_command([guest], [
        "bash", "-o", "pipefail", "-c",
        f'/host/conform -- "$@" | tee /host/{OUTPUT}', "-", *cases])


def conform(args: argparse.Namespace) -> int:
    if args.source:
        _copy_source(args.source)
        return 0
    card = args.against and facts.read(args.against)
    deps.require(deps.VERBS)
    with start.running(launch.configure(args, "conform", SECONDS, 1)) as guests:
        [guest] = guests
        notes.forget(guests)
        status = _observe(guest, args.cases)
        if args.notes:
            notes.show(guests)
        if failed := launch.judge(guests, False, status, False):
            return failed
        card = card or facts.record(guest.inspect("model"),
                                    "ib" if guest.config.infiniband else "eth")
        result = facts.compare(card, facts.read(guest.folder / OUTPUT),
                               args.cases)
    if result.diff:
        print(f"--- {args.against or 'the record'}", "+++ mlx5emu",
              *result.diff, sep="\n", file=sys.stderr)
    say(str(result))
    if not result.agreed + result.differed:
        raise Failure("nothing could be compared")
    return int(bool(result.differed))
