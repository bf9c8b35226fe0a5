# SPDX-License-Identifier: GPL-2.0-or-later
"""The options --coverage and --diff."""

import argparse
from pathlib import Path

from ..coverage import patch, targets
from ..coverage.session import Session
from ..guest import arch
from ..guest.image import Image
from ..host import qemu
from ..runtime import shares
from ..runtime.recorder import Recorder


def usage_error(args: argparse.Namespace) -> str | None:
    if not args.coverage:
        return "--diff goes with --coverage" if args.diff else None
    if args.accel == "kvm":
        return "--coverage watches TCG translate, and so takes no --accel kvm"
    if args.arch != arch.X86_64.name:
        return f"--coverage knows the modules of {arch.X86_64.name} only"
    if args.coverage.exists() and not args.coverage.is_dir():
        return f"--coverage takes a folder, which {args.coverage} is not"
    return None


def recorder(args: argparse.Namespace, binary: Path,
             image: Image) -> Recorder | None:
    """The report comes when the subcommand ends, also if that fails."""
    if not args.coverage:
        return None
    hunks = patch.read(args.diff) if args.diff else []
    plugin = qemu.coverage_plugin(binary)
    found = targets.find(image, args.module, args.rdma_core
                         and shares.library_folder(args.rdma_core))
    session = Session(args.coverage, found, hunks)
    args.at_end.callback(session.report)
    return Recorder(plugin, [target.code for target in found], session.take)
