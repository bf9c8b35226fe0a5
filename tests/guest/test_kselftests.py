# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's selftests for network drivers. See docs/ethernet.md."""

import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

import harness
import kselftests
from mlx5emu import fabric, paths

pytestmark = pytest.mark.full

MUST_PASS = Path(__file__).with_name("must-pass") / "kselftests.txt"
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

# Cases that fail whatever the device does, with what their output says
NOT_THE_DEVICE = {
    # Debian 13's ethtool is older than these tests.
    "napi_threaded.py": "ethtool: bad command line argument",
    "rss_flow_label.py": "ethtool: bad command line argument",
    # They mean to skip, before they can.
    "psp.py": "Family 'psp' not supported by the kernel",
    "netpoll_basic.py": "KsftSkipEx",
    # Its clean-up needs a setting that the driver shows only with hardware GRO.
    "hds.py:hds.set_hds_disable": "KeyError: 'tcp-data-split'",
    # These need hardware GRO, which a ConnectX-5 lacks, and do not ask.
    "iou-zcrx.py|nk_qlease.py": "TCP-data-split is not supported when GRO HW",
    # The driver gives XDP no tailroom on a striding queue.
    "xdp.py:xdp.test_xdp_native_adjst_tail_grow": "Adjustment failed",
    # The driver's queue statistics leave out the frames that XDP consumes.
    "xdp.py:xdp.test_xdp_native_qstats.(drop|tx)":
        r"(?s)\A(?!.*stats mismatch).*ksft_ge\(after\['rx-packets'\]",
    # Linux's own GRO does not merge a frame that was padded to 60 bytes.
    r"gro.py:gro.test.sw_\w+v4_data_lrg_1byte": r"Received {100 \[!=101\]1 ",
    # It gives an emulated CPU 150 ms. It must lose no frame all the same.
    "rss_ctx.py:rss_ctx.test_hitless_key_update":
        r"(?s)\A(?!.*!= 0).*Check failed \S+ >= 0.15",
}

ON_PURPOSE = [
    "Not supported link mode", "Expected slowdown with XSK frame size",
    "Failed to send a RSS delete notification",
    "too big for an XDP program not aware of multi buffer",
]


def config(name="kselftests"):
    """eth0 is cabled to eth1, and can take its link. eth2 has no cable."""
    pair = fabric.with_second_adapter(harness.config(
        name, kselftests.KERNEL, cpus=CPUS, memory=3072,
        packages=kselftests.GUEST_PACKAGES))
    return replace(pair, properties=["signal-down=on"], qemu_args=[
        *pair.qemu_args, "-device", "pcie-root-port,id=third-port,chassis=3",
        "-device", "mlx5emu,id=third,bus=third-port"])


def install(guest):
    """Return the programs, with those of the older style first."""
    shutil.copy(kselftests.tarball(), guest.folder)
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
                   if line.partition(":")[0] in kselftests.COLLECTIONS),
                  key=lambda path: Path(path).name not in OLDER_STYLE)


def run(guest, program):
    path = Path("/opt/kselftest", program)
    if path.name in OLDER_STYLE:
        command = f"env NETIF_NO_CABLE=eth2 ./{path.name} eth1 eth0"
    else:
        command = f"env {ENVIRONMENT} ./{path.name}"
        if guest.wait(guest.start("[ -e /run/netns/far ]")).status:
            guest.check(f"""ip link set eth0 up
                ip address add {SUBNET}.1/24 dev eth0
                ip address add {SUBNET6}1/64 dev eth0 nodad""")
            fabric.move_far(guest, "eth1", SUBNET, SUBNET6)
        # It goes whenever a test takes the interface down.
        guest.check(f"ip -n far route replace {CONTAINERS6} via {SUBNET6}1")
    guest.extend_time(2 * PROGRAM_SECONDS)
    # Some lack their x bit. The kernel's own runner starts those too.
    result = guest.wait(guest.start(
        f"cd {path.parent}; chmod +x {path.name}; KSFT_MACHINE_SLOW=yes "
        f"timeout {PROGRAM_SECONDS} {command}"))
    logs = paths.log_dir() / "kselftests"
    logs.mkdir(exist_ok=True)
    (logs / f"{path.name}.log").write_text(result.output)
    return result


def outcomes(program, result):
    """Map each case to its outcome, and to what it printed before that."""
    name, found, start = Path(program).name, {}, 0
    for line in re.finditer(r"^(?:(not )?ok \d+ (.*?)( # (?:SKIP|XFAIL).*)?"
                            r"|TEST: (.*?) *\[ *(\w+) *\])$", result.output,
                            re.M):
        failed, case, skipped, older_case, verdict = line.groups()
        outcome = ("failed" if failed or verdict == "FAIL" else
                   "skipped" if skipped or verdict not in (None, "OK") or
                   "TEST: SKIP" in line[0] else
                   "passed")
        found[f"{name}:{case or older_case}"] = (
            outcome, result.output[start:line.end()])
        start = line.end()
    # 4 is the status of a program that has skipped.
    if result.status not in (0, 4) and not any(
            outcome == "failed" for outcome, _ in found.values()):
        found[name] = "failed", result.output[start:]
    return found


def is_excused(case, output):
    return any(re.match(name, case) and re.search(pattern, output)
               for name, pattern in NOT_THE_DEVICE.items())


def test_suite():
    results = {}
    with harness.running(config()) as [guest]:
        for program in install(guest):
            results |= outcomes(program, run(guest, program))
        harness.assert_quiet(guest, ON_PURPOSE)

    assert {case: output for case, (outcome, output) in results.items()
            if outcome == "failed" and not is_excused(case, output)} == {}
    passed = {case for case, (outcome, _) in results.items()
              if outcome == "passed"}
    assert set(MUST_PASS.read_text().splitlines()) - passed == set()
