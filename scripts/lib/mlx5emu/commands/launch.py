# SPDX-License-Identifier: GPL-2.0-or-later
"""The options that describe a guest, for the subcommands that boot one."""

import argparse
import math
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from .. import status
from ..guest import arch, custom_kernel, kconfig, kernel, own_config, rootfs
from ..guest.image import Image
from ..host import debian, deps, qemu
from ..runtime import accel, console, machine, shares
from ..runtime.machine import Config
from ..runtime.vm import Guest
from ..steps import say
from . import covered

MODELS = ["connectx5", "connectx7", "connectx4", "connectib",
          machine.INFINIHOST]

# "quiet" keeps the boot quick, but the log is to have all that drivers say.
VERBOSE_CONSOLE = "dmesg --console-level info"


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    def parse(text: str) -> float:
        try:
            if 0 < (value := kind(text)) < math.inf:
                return value
        except ValueError:
            pass
        raise argparse.ArgumentTypeError(f"{text!r} is not a positive number")
    return parse


def path(text: str) -> Path:
    return Path(text).resolve()


def _add_code_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("your code")
    option = group.add_mutually_exclusive_group().add_argument
    option("--kernel", type=path, action="append", metavar="PATH",
           help="boot this kernel: a build folder, an image, or a .deb (repeat "
           "it for a kernel in several packages)")
    option("--kernel-suite", choices=kernel.SUITES,
           help="boot the kernel of this Debian suite "
           f"(default: {debian.SUITE})")
    option = group.add_argument
    option("--kernel-config", type=path, metavar="FILE", help="build that "
           "suite's kernel source with the options in this fragment")
    option("--kernel-modules", type=path, metavar="DIR",
           help="the image's lib/modules/RELEASE, if it is not found beside it")
    option("--module", type=path, action="append", default=[], metavar="FILE",
           help="load this .ko instead of the kernel's own")
    option("--rdma-core", type=path, metavar="DIR",
           help="use the libraries and tools of this build of rdma-core")
    option("--append", action="append", default=[], metavar="TEXT",
           help="add to the kernel's command line")
    option("--package", action="append", default=[], metavar="NAME",
           help="add a Debian package to the guest")
    option("--share", type=path, action="append", default=[], metavar="DIR",
           help="let the guest read and write this folder, at the same path")
    option("--no-workdir", action="store_true",
           help="do not share the working folder")
    option("--coverage", type=path, metavar="DIR", help="add the lines of the "
           "drivers that run to the report in this folder")
    option("--diff", type=path, metavar="PATCH",
           help="with --coverage, list the lines of this patch that never ran")


def _add_adapter_options(parser: argparse.ArgumentParser) -> None:
    option = parser.add_argument_group("the adapter").add_argument
    option("--link", choices=["eth", "ib"], help="ib starts OpenSM in the "
           "first guest, and waits for the port (default: eth)")
    option("--model", choices=MODELS, help="default: connectx5")
    option("--peer-model", choices=MODELS,
           help="that of all guests but the first (default: the same)")
    option("--vfs", type=int, metavar="N", help="let the guest make up to this "
           f"many VFs of each port, at most {machine.MAX_VFS}")
    option("--sfs", type=int, metavar="N", help="and this many sub-functions, "
           f"at most {machine.MAX_SFS}, on a kernel that has them")
    option("--ports", type=int, choices=[1, 2], default=1,
           help="each is a PF of its own (default: %(default)s)")
    option("--property", action="append", default=[], metavar="NAME=VALUE",
           help="set a property of the device")
    option("--strict", action="store_true",
           help="fail if the driver breaks a rule, or the kernel warns")
    option("--notes", action="store_true",
           help="explain failed RDMA work even if the command succeeds")
    option("--iommu", action="store_true",
           help="put the adapter behind an IOMMU in strict mode")
    option("--netdev", default=machine.USER_NETWORK, metavar="BACKEND",
           help="what the port is plugged into, as for QEMU's -netdev but "
           "without an id (default: an isolated user network)")
    option("--pcap", type=path, metavar="FILE",
           help="capture what the (first) adapter sends and receives")
    option("--trace", action="append", default=[], metavar="PATTERN",
           help="log these trace events, such as 'mlx5emu_command*'")


def add_options(parser: argparse.ArgumentParser, time_limit: str) -> None:
    _add_code_options(parser)
    _add_adapter_options(parser)
    option = parser.add_argument_group("the machine").add_argument
    option("--timeout", type=positive(float), metavar="SECONDS",
           help=f"end the guest after this long (default: {time_limit})")
    option("--cold", action="store_true",
           help="boot, instead of starting from a saved machine")
    option("--arch", choices=list(arch.ALL), default=arch.X86_64.name,
           help="default: %(default)s")
    option("--accel", choices=accel.ALL,
           help=f"default: ${accel.VARIABLE}, or KVM if a trial boot works")
    option("--cpus", type=positive(int), metavar="N",
           help=f"default: {Config.cpus}")
    option("--memory", type=positive(int), metavar="MIB",
           help=f"default: {Config.memory}")
    option("--qemu", type=path, metavar="FILE",
           help="use this QEMU, which has the device, and build none")
    option("--qemu-arg", action="append", default=[], metavar="WORD",
           help="add a word to QEMU's command line, as in --qemu-arg=-s")


def usage_error(args: argparse.Namespace) -> str | None:
    """What is wrong with these options together."""
    if args.kernel_modules and not args.kernel:
        return "--kernel-modules goes with --kernel"
    if args.kernel_config and args.kernel:
        return "--kernel-config builds Debian's source, and takes no --kernel"
    if not 0 <= (args.vfs or 0) <= machine.MAX_VFS:
        return f"--vfs takes a number from 0 to {machine.MAX_VFS}"
    if not 0 <= (args.sfs or 0) <= machine.MAX_SFS:
        return f"--sfs takes a number from 0 to {machine.MAX_SFS}"
    if args.model == "connectib" and (args.vfs or args.ports > 1):
        return "a connectib has no VFs, and both its ports in one function"
    if machine.INFINIHOST in (args.model, args.peer_model) and (
            args.vfs or args.sfs or args.ports > 1 or args.link == "eth"):
        return "an infinihost has one InfiniBand port, and no VFs"
    if "check=off" in args.property and args.strict:
        return "with check=off there are no reports to judge by"
    if bad := [name for name in args.package
               if not re.fullmatch(r"[a-z0-9][a-z0-9+.-]+", name)]:
        return f"{bad[0]!r} is not the name of a package"
    return covered.usage_error(args)


def _image(args: argparse.Namespace, infiniband: bool) -> Image:
    chosen = arch.ALL[args.arch]
    needs = kconfig.needs(chosen, infiniband, args.iommu,
                          args.model == machine.INFINIHOST)
    suite = args.kernel_suite or debian.SUITE
    own = ([own_config.build(args.kernel_config, suite, chosen)]
           if args.kernel_config else args.kernel)
    booted = (custom_kernel.prepare(own, args.kernel_modules, chosen, needs)
              if own else kernel.stock(suite, chosen))
    return Image(chosen, booted, rootfs.prepare(chosen, args.package))


def _with_shares(config: Config, args: argparse.Namespace) -> Config:
    if not args.no_workdir:
        config = shares.with_working_folder(config, Path.cwd())
    for folder in args.share:
        config = shares.with_folder(config, folder)
    for module in args.module:
        config = shares.with_module(config, module)
    if args.rdma_core:
        config = shares.with_rdma_core(config, args.rdma_core)
    return config


def properties_of(args: argparse.Namespace, of_peer: bool = False) -> list[str]:
    settings = {key: getattr(args, key)
                for key in ("link", "model", "vfs", "sfs")}
    if args.peer_model and any(machine.is_infiniband([f"model={model}"])
                               for model in (args.model, args.peer_model)):
        settings["link"] = args.link or "ib"
    if of_peer:
        settings["model"] = args.peer_model or args.model
    return [*(f"{key}={value}" for key, value in settings.items() if value),
            *args.property]


def configure(args: argparse.Namespace, name: str, time_limit: float,
              nodes: int, first_node: int = 1) -> list[Config]:
    deps.require(deps.GUEST + ([] if args.qemu else deps.for_qemu()))
    properties = properties_of(args)
    files = _image(args, machine.is_infiniband(properties))
    binary = args.qemu or qemu.provide(args.arch)
    first = _with_shares(Config(
        binary, files, name, args.timeout or time_limit,
        accel=args.accel or ("tcg" if args.coverage
                             else accel.detect(binary, files)),
        recorder=covered.recorder(args, binary, files),
        cpus=args.cpus or Config.cpus, memory=args.memory or Config.memory,
        netdev=args.netdev,
        second_netdev=machine.USER_NETWORK if args.ports > 1 else None,
        properties=properties, iommu=args.iommu,
        traces=args.trace, qemu_args=args.qemu_arg, set_up=[VERBOSE_CONSOLE],
        # We cannot tell what such words depend on.
        cold=args.cold or bool(args.qemu_arg),
        kernel_options=args.append, node=first_node), args)
    configs = [first, *(replace(first, name=f"{name}-{node}", node=node,
                                properties=properties_of(args, of_peer=True))
                        for node in range(first_node + 1, first_node + nodes))]
    if args.pcap:
        configs[0] = replace(first, properties=[
            *properties, f"pcap={machine.option_text(args.pcap)}"])
    return configs


def judge(guests: Sequence[Guest], strict: bool, own_status: int,
          violated: bool) -> int:
    """The exit status, once the work in the guests has come to its end."""
    warned = False
    for guest in guests:
        guest.check_console()
        for place in console.warnings(
                guest.console_log.read_text(errors="replace")):
            say(f"kernel warning: {place}")
            warned = True
    result = own_status or strict and (
        status.VIOLATION if violated else status.CRASH if warned else 0)
    if warned or violated or guests[0].config.traces:
        for guest in guests:
            say(f"the logs are {guest.console_log} and {guest.qemu_log}")
    return int(result)
