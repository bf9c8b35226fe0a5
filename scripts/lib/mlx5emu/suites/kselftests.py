# SPDX-License-Identifier: GPL-2.0-or-later
"""The newest kernel's network selftests. See docs/reference/suites.md."""

import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from .. import paths
from ..guest import buildroot
from ..host import debian
from ..runtime import fabric
from ..runtime.machine import Config
from ..runtime.vm import Guest, Result
from ..steps import Step, fingerprint, produce
from .case import FAILED, PASSED, SKIPPED, Case, Suite, Units

KERNEL = debian.BACKPORTS
COLLECTIONS = ["drivers/net", "drivers/net/hw"]

TOOLS = ["clang", "gcc", "libc6-dev", "libelf-dev", "liburing-dev", "make",
         "pkgconf", "python3", "python3-jsonschema", "python3-yaml", "rsync",
         "zlib1g-dev"]
GUEST_PACKAGES = ["bc", "bpftool", "jq", "liburing2", "linux-libc-dev",
                  "netsniff-ng", "python3-jsonschema", "python3-yaml",
                  "tcpdump"]
# The netlink code generator looks for MAINTAINERS, and without it never stops.
SOURCES = ["Documentation/netlink", "Kbuild", "MAINTAINERS", "Makefile",
           "arch/x86", "include", "scripts", "tools", "usr"]
BUILD = f"""make -j$(nproc) headers
make -j$(nproc) -C tools/testing/selftests TARGETS="{' '.join(COLLECTIONS)}" \
    FORCE_TARGETS=1 INSTALL_PATH=/mnt/kselftest install"""

PROGRAM_SECONDS = 1800

# The driver makes a channel for each CPU, and the RSS tests want several.
CPUS = 6

# These take both ends of the cable as arguments, in one namespace.
OLDER_STYLE = {"ethtool.sh", "ethtool_extended_state.sh", "ethtool_mm.sh",
               "hw_stats_l3.sh", "hw_stats_l3_gre.sh", "loopback.sh"}
# The tests take the usual subnets for their tunnels.
SUBNET, SUBNET6 = "203.0.113", "2001:db8:1::"
CONTAINERS6 = "2001:db8:2::0/64"
ENVIRONMENT = (f"NETIF=eth0 LOCAL_V4={SUBNET}.1 LOCAL_V6={SUBNET6}1 "
               f"REMOTE_V4={SUBNET}.2 REMOTE_V6={SUBNET6}2 "
               f"LOCAL_PREFIX_V6={CONTAINERS6} "
               "REMOTE_TYPE=netns REMOTE_ARGS=far")

# Why cases fail whatever the device does: which ones, and what they then say
NOT_THE_DEVICE = {
    "Debian 13's ethtool is older than the test": {
        "napi_threaded.py|rss_flow_label.py":
            "ethtool: bad command line argument"},
    "the test means to skip, before it can": {
        "psp.py": "Family 'psp' not supported by the kernel",
        "netpoll_basic.py": "KsftSkipEx"},
    "its clean-up needs a setting that comes only with hardware GRO": {
        "hds.py:hds.set_hds_disable": "KeyError: 'tcp-data-split'"},
    "the test needs hardware GRO, and does not ask": {
        "iou-zcrx.py|nk_qlease.py":
            "TCP-data-split is not supported when GRO HW"},
    "the driver gives XDP no tailroom on a striding queue": {
        "xdp.py:xdp.test_xdp_native_adjst_tail_grow": "Adjustment failed"},
    "the driver's queue statistics leave out what XDP consumes": {
        "xdp.py:xdp.test_xdp_native_qstats.(drop|tx)":
            r"(?s)\A(?!.*stats mismatch).*ksft_ge\(after\['rx-packets'\]"},
    "Linux's own GRO does not merge a frame that was padded": {
        r"gro.py:gro.test.sw_\w+v4_data_lrg_1byte":
            r"Received {100 \[!=101\]1 "},
    "the driver gives up joining at a frame that may be padded": {
        r"gro.py:gro.test.hw_ipv4_data_lrg_1byte":
            r"Received {100 \[!=101\]1 "},
    # It would hand up a joined packet with the lengths of its first segment.
    "the driver mends one plain IP header, and no more may be joined": {
        r"gro.py:gro.test.(hw|lro)_(ipip|ip6ip6|ipv6_ip_v6ext_same)":
            r"(?s)\A(?!.*over-coalesced).*Received {"},
    # All frames must have come, each by itself.
    "the driver joins only frames in a row, and these flows take turns": {
        "gro_hw.py:gro_hw.test_gro_stats_full":
            r"(?s)\A(?!.*!=).*At least some packets should coalesce",
        **{f"gro_hw.py:gro_hw.test_gro_order.{flows}$":
           f"received={2 * flows} wire={2 * flows} coalesced=0"
           for flows in (4, 32, 512)}},
    # The driver suite's ethtool.rss changes keys at a pace that it can keep.
    "an emulated CPU takes over 150 ms, or lets a flooded queue run dry": {
        "rss_ctx.py:rss_ctx.test_hitless_key_update":
            r"(?s)\A(?!.*(carrier|Exception)).*Check failed"},
}

# iperf3 leaves its handler of SIGTERM by longjmp(), even out of malloc(), and
# then waits for a lock that it holds. A case that meets this has no verdict.
IPERF3_TIMEOUT = r"TimeoutExpired: Command .*iperf3"
END_DEADLOCKED_IPERF3 = ("ps -C iperf3 -o nlwp=,wchan= | grep '^ *1 futex' "
                         "&& pkill -KILL --exact iperf3")
MAX_REPEATS = 4

# By programs: each runs whole, so its first case answers for all of them.
PROVOKES = {
    r"ethtool(_extended_state)?\.sh": ["Not supported link mode"],
    r"(queues|xsk_reconfig)\.py": ["Expected slowdown with XSK frame size"],
    # When nobody listens for it
    r"(iou-zcrx|rss_api|rss_ctx|rss_drv)\.py": [
        "Failed to send a RSS delete notification"],
    r"xdp\.py": ["too big for an XDP program not aware of multi buffer"],
}


def _build(folder: Path) -> None:
    step = Step("kselftests", "building the kernel's selftests")
    work = folder / "work"
    work.mkdir()
    buildroot.make(step, work, TOOLS)
    buildroot.untar_linux(debian.Archive(step, KERNEL), work / "downloads",
                          work / "linux", *SOURCES)
    buildroot.run_in(step, work / "root", work / "linux", BUILD)
    step.run(["tar", "--create", "--file", folder / "kselftest.tar",
              "--directory", work / "linux", "kselftest"])
    shutil.rmtree(work)


def _tarball() -> Path:
    recipe = fingerprint(TOOLS, SOURCES, BUILD)
    return produce(paths.cache_dir() / f"kselftests-{KERNEL}-{recipe}",
                   _build) / "kselftest.tar"


def _adapt(config: Config) -> Config:
    """eth0 is cabled to eth1, and can take its link. eth2 has no cable."""
    _tarball()
    pair = fabric.with_second_adapter(config)
    return replace(
        pair, properties=[*pair.properties, "signal-down=on"], qemu_args=[
            *pair.qemu_args, "-device",
            "pcie-root-port,id=third-port,chassis=3",
            "-device", "mlx5emu,id=third,bus=third-port"])


def _install(guest: Guest) -> list[str]:
    """Return the programs, with those of the older style first."""
    shutil.copy(_tarball(), guest.folder)
    guest.qmp("set_link", name="third", up=False)
    listing = guest.check("""
        tar --extract --file /host/kselftest.tar --directory /opt
        mount -t debugfs none /sys/kernel/debug
        mount -t bpf none /sys/fs/bpf
        modprobe pppoe
        sysctl --quiet net.ipv6.conf.eth0.keep_addr_on_down=1
        ip address flush dev eth0
        ip link set eth0 mtu 1500 down
        cat /opt/kselftest/kselftest-list.txt""")
    return sorted((line.replace(":", "/") for line in listing.split()
                   if line.partition(":")[0] in COLLECTIONS),
                  key=lambda path: Path(path).name not in OLDER_STYLE)


def _run_program(guest: Guest, program: str, only: str = "") -> Result:
    path = Path("/opt/kselftest", program)
    if path.name in OLDER_STYLE:
        command = f"env NETIF_NO_CABLE=eth2 ./{path.name} eth1 eth0"
    else:
        command = f"env {ENVIRONMENT} ./{path.name}"
        command += f" -t {shlex.quote(only)}" if only else ""
        if guest.wait(guest.start("[ -e /run/netns/far ]")).status:
            guest.check(f"""ip link set eth0 up
                ip address add {SUBNET}.1/24 dev eth0
                ip address add {SUBNET6}1/64 dev eth0 nodad""")
            fabric.move_far(guest, "eth1", SUBNET, SUBNET6)
        # It goes whenever a test takes the interface down.
        guest.check(f"ip -n far route replace {CONTAINERS6} via {SUBNET6}1")
    # Some lack their x bit. The kernel's own runner starts those too.
    result = guest.wait(guest.start(
        f"cd {path.parent}; chmod +x {path.name}; KSFT_MACHINE_SLOW=yes "
        f"timeout {PROGRAM_SECONDS} {command}"))
    logs = paths.log_dir() / "kselftests"
    logs.mkdir(exist_ok=True)
    with (logs / f"{path.name}.log").open("a" if only else "w") as log:
        log.write(result.output)
    return result


def _cases(program: str, result: Result) -> list[Case]:
    """Each gets what the program printed before its verdict."""
    name, found, start = Path(program).name, [], 0
    for line in re.finditer(r"^(?:(not )?ok \d+ (.*?)( # (?:SKIP|XFAIL).*)?"
                            r"|TEST: (.*?) *\[ *(\w+) *\])$", result.output,
                            re.M):
        failed, case, skipped, older_case, verdict = line.groups()
        outcome = (FAILED if failed or verdict == "FAIL" else
                   SKIPPED if skipped or verdict not in (None, "OK") or
                   "TEST: SKIP" in line[0] else
                   PASSED)
        found.append(Case(f"{name}:{case or older_case}", outcome,
                          result.output[start:line.end()]))
        start = line.end()
    # 4 is the status of a program that has skipped.
    if result.status not in (0, 4) and not any(
            case.outcome == FAILED for case in found):
        found.append(Case(name, FAILED, result.output[start:]))
    return found


def _verdicts(guest: Guest, program: str) -> list[Case]:
    def repeat(case: Case) -> list[Case]:
        # From "program.py:module.function"
        only = case.name.split(".", 2)[-1]
        return _cases(program, _run_program(guest, program, only)) or [case]

    def is_cut_short(case: Case) -> bool:
        return bool(re.search(IPERF3_TIMEOUT, case.output))

    cases = _cases(program, _run_program(guest, program))
    for _ in range(MAX_REPEATS):
        if not any(map(is_cut_short, cases)) or guest.wait(
                guest.start(END_DEADLOCKED_IPERF3)).status:
            break
        cases = [each for case in cases
                 for each in (repeat(case) if is_cut_short(case) else [case])]
    return cases


def _units(guests: Sequence[Guest]) -> Units:
    [guest] = guests
    return {program: partial(_verdicts, guest, program)
            for program in _install(guest)}


SUITE = Suite("the kernel's tests for network drivers", _units, cores=CPUS,
              packages=GUEST_PACKAGES, adapt=_adapt, kernel_suite=KERNEL,
              cpus=CPUS, memory=3072, provokes=PROVOKES, excuses=NOT_THE_DEVICE)
