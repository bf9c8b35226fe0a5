# SPDX-License-Identifier: GPL-2.0-or-later
"""mlx5emu run and demo, as a user calls them."""

import json
import os
import pty
import re
import select
import signal
import subprocess
import time
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import COMMAND, mlx5emu

pytestmark = pytest.mark.independent


def qemus(marker):
    """The QEMUs whose command line has `marker`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            words = (process / "cmdline").read_text().split("\0")
        except OSError:
            continue
        if "qemu-system" in words[0] and marker in words:
            found.append(process.name)
    return found


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_demo():
    done = mlx5emu("demo", "--strict", text=True)
    assert done.returncode == 0, done.stderr
    for text in "ConnectX-5", "PORT_ACTIVE", "1000 iters", "RDMA_Write BW":
        assert text in done.stdout


def test_a_miscalibrated_clock_is_replaced():
    """As on a busy host, the kernel takes the TSC for far slower than it is."""
    rtc = "/sys/class/rtc/rtc0/since_epoch"
    done = mlx5emu("run", "--strict", "--append", "tsc_early_khz=200000", "--",
                   "sh", "-c", f"cat {rtc}; date +%s; sleep 5; date +%s; "
                   f"cat {rtc}", text=True)
    assert done.returncode == 0, done.stderr
    true_start, start, end, true_end = map(int, done.stdout.split())
    assert end - start <= true_end - true_start + 2


def test_everything_passes_through(tmp_path):
    folder = tmp_path / "a, b's $folder"
    folder.mkdir()
    (folder / "in").write_text("a file")
    data = bytes(range(256)) * 4096
    words = ["two words", "$HOME; `id`", "--", "", "'\"\n"]
    done = mlx5emu("run", "--strict", "--", "sh", "-c",
                   'cat; printf "<%s>" "$@" > /dev/stderr; cp in out; '
                   'pwd > place; sleep 999 & exit 42',
                   "sh", *words, input=data, cwd=folder)
    assert done.returncode == 42
    assert done.stdout == data
    assert done.stderr.decode().endswith("".join(f"<{w}>" for w in words))
    assert (folder / "out").read_text() == "a file"
    assert (folder / "place").read_text() == f"{folder}\n"


def test_a_crash_keeps_its_log(tmp_path):
    done = mlx5emu("run", "--logs", tmp_path, "--", "sh", "-c",
                   "echo c > /proc/sysrq-trigger", text=True, cwd="/")
    log = tmp_path / "run-console.log"
    assert done.returncode == 122
    assert "crashed: Kernel panic - not syncing: sysrq" in done.stderr
    assert str(log) in done.stderr
    assert "sysrq_handle_crash" in log.read_text()


def test_shell_on_a_terminal():
    master, terminal = pty.openpty()
    with subprocess.Popen([COMMAND, "run", "--nodes", "2", "--timeout", "300"],
                          stdin=terminal, stdout=terminal,
                          stderr=terminal) as process:
        screen = b""

        def shows(text):
            nonlocal screen
            if select.select([master], [], [], 0)[0]:
                screen += os.read(master, 1 << 16)
            return text in screen

        wait_until(lambda: shows(b"# "))
        os.write(master, b"tty; on-peer ip -brief address; exit 7\n")
        wait_until(lambda: shows(b"192.0.2.2/24"))
        assert process.wait(60) == 7
    assert b"/dev/pts/" in screen


def test_time_limit():
    marker = f"limit-{os.getpid()}"
    done = mlx5emu("run", "--timeout", "3", "--qemu-arg=-name",
                   f"--qemu-arg={marker}", "--", "sleep", "999", text=True)
    assert done.returncode == 124
    assert "ran out of time" in done.stderr
    assert qemus(marker) == []


def test_no_qemu_outlives_us():
    marker = f"killed-{os.getpid()}"
    with subprocess.Popen([COMMAND, "run", "--qemu-arg=-name",
                           f"--qemu-arg={marker}", "--", "sleep", "999"],
                          stdin=subprocess.DEVNULL) as process:
        wait_until(lambda: qemus(marker))
        process.send_signal(signal.SIGKILL)
    wait_until(lambda: not qemus(marker))


def test_bad_property():
    done = mlx5emu("run", "--property", "pcap=/no/such/folder", "--", "true",
                   text=True)
    assert done.returncode == 125
    assert "/no/such/folder" in done.stderr


TRAFFIC = """
set -e
both() {
    if [ "$MLX5EMU_NODE" = 1 ]; then
        "$@"
    else
        until "$@" "$MLX5EMU_PEER"; do sleep 0.5; done
    fi
}
both ibv_rc_pingpong --gid-idx 3 --iters 3 --size 5001
both ibv_uc_pingpong --gid-idx 5 --iters 3 --size 5001
both ibv_ud_pingpong --gid-idx 3 --iters 3
for tool in write read atomic; do
    both ib_${tool}_bw --CPU-freq --iters 5 --rdma_cm
done
"""


def test_capture_of_two_nodes(tmp_path):
    capture = tmp_path / "a, b.pcap"
    done = mlx5emu("run", "--strict", "--nodes", "2", "--timeout", "400",
                   "--pcap", capture, "--", "bash", "-c", TRAFFIC, text=True)
    assert done.returncode == 0, done.stdout + done.stderr

    def tshark(*words):
        # Its guess that a send carries RPC fails on any of under 16 bytes.
        return subprocess.check_output(
            ["tshark", "-r", capture, "--disable-protocol", "rpcordma", *words],
            text=True, stderr=subprocess.DEVNULL)

    assert tshark("-Y", "_ws.malformed") == ""
    assert tshark("-Y", "udp.dstport == 4791 && !infiniband") == ""
    opcodes = set(map(int, tshark("-T", "fields", "-e",
                                  "infiniband.bth.opcode").split()))
    assert opcodes >= {0x00, 0x01, 0x02, 0x06, 0x07, 0x08, 0x0c, 0x0d, 0x0e,
                       0x0f, 0x11, 0x12, 0x14, 0x20, 0x21, 0x22, 0x64}
    assert tshark("-Y", "infiniband.cm.req") != ""


def test_a_fault_that_stops_the_set_up_does_not_stop_the_command():
    """The manual's example. The third CQ is that of eth0's first channel."""
    done = mlx5emu("run", "--property",
                   "inject=command-error:command=CREATE_CQ:skip=2", "--",
                   "dmesg", text=True)
    assert done.returncode == 0, done.stderr
    assert "going on after the injected fault" in done.stderr
    assert re.search(r"CREATE_CQ\(0x400\) .* failed", done.stdout)


def test_a_fault_that_has_not_fired_excuses_no_set_up():
    done = mlx5emu("run", "--append", "module_blacklist=mlx5_ib", "--property",
                   "inject=command-error:command=ALLOC_MEMIC", "--",
                   "echo", "ran", text=True)
    assert (done.returncode, done.stdout) == (125, ""), done.stderr
    assert "adapter-up" in done.stderr


# With its doorbells recovered, a CQ of rdma-core's reads as armed.
RECOVERING = "inject=doorbell-recovery:after=CREATE_CQ:times=1000"
NEW_CQ = """
from pyverbs.device import Context, get_device_list
from pyverbs.cq import CQ
for device in get_device_list():
    CQ(Context(name=device.name.decode()), 10).close()
"""


@pytest.mark.parametrize("options, status", [
    ([], 0), (["--strict"], 123), (["--property", "check=stop"], 123)])
def test_violations_are_shown(options, status):
    done = mlx5emu("run", *options, "--property", RECOVERING, "--",
                   "python3", "-c", NEW_CQ, text=True)
    assert done.returncode == status, done.stderr
    assert re.search(r"^mlx5emu: violation: cq 0x\w+: .* \[doorbell-record\]",
                     done.stderr, re.M)


def more_devices(*devices):
    return [f"--qemu-arg={word}" for device in devices
            for word in ("-device", device)]


def reporters(done):
    return set(re.findall(r"^mlx5emu: violation: (.*?)cq 0x\w+: ", done.stderr,
                          re.M))


UNPLUG_LAST = """
cd "$(dirname "$(grep -l ^0000:04: /sys/bus/pci/slots/*/address)")"
echo 0 > power
echo 1 > /sys/bus/pci/rescan
"""


def test_strict_hears_every_adapter():
    """The launcher's own has nothing to report. The last takes its leave."""
    ports = [f"pcie-root-port,id=port{n},chassis={n}" for n in (2, 3, 4)]
    done = mlx5emu("run", "--strict", "--accel", "tcg", *more_devices(
        *ports, f"mlx5emu,bus=port2,id=named,{RECOVERING}",
        f"mlx5emu,bus=port3,{RECOVERING}",
        f"mlx5emu,bus=port4,id=gone,{RECOVERING}"),
        "--", "sh", "-ec", f"python3 -c '{NEW_CQ}'; {UNPLUG_LAST}"
        "lspci -d 15b3: | wc -l", text=True)
    assert (done.returncode, done.stdout) == (123, "3\n"), done.stderr
    assert reporters(done) == {"named: ", "mlx5emu at port3/00.0: ", "gone: "}


def test_sweep_owns_up_to_a_fault_that_never_fired():
    """Only the load that the sweep learns from allocates device memory."""
    allocate = ("from pyverbs.device import *; "
                "DM(Context(name='mlx5_0'), AllocDmAttr(64)).close()")
    done = mlx5emu("run", "--strict", "--accel", "tcg", "--sweep-faults",
                   "ALLOC_MEMIC", "--", "sh", "-c",
                   f'mkdir /run/once && python3 -c "{allocate}"', text=True)
    assert done.returncode == 123, done.stderr
    assert "| load | ALLOC_MEMIC | missed |" in done.stdout
    assert done.stdout.endswith(" 0 violation, 1 missed, 0 clean\n")


def test_sweep():
    done = mlx5emu("run", "--strict", "--sweep-faults", "INIT_HCA",
                   "DESTROY_TIS", text=True)
    assert done.returncode == 123, done.stderr
    assert "| load | INIT_HCA | clean | the probe failed |" in done.stdout
    assert re.search(r"^\| unload \| DESTROY_TIS \| leak \| .*\btis\b",
                     done.stdout, re.M)


def verdicts(report):
    return {case.get("name"): [child.tag for child in case]
            for case in ElementTree.parse(report).iter("testcase")}


def test_suite(tmp_path):
    """The injected fault fails one case."""
    expected = {"test_pd.PDTest.test_alloc_pd": [],
                "test_device.DMTest.test_dm_read": ["failure"],
                "test_efadv.EfaQueryDeviceTest.test_efadv_query": ["skipped"]}
    done = mlx5emu("suite", "rdma-core", "--junit", tmp_path / "report.xml",
                   *(f"--only={name}" for name in expected), "--property",
                   "inject=command-error:command=ALLOC_MEMIC",
                   text=True)
    assert done.returncode == 1, done.stderr
    assert done.stdout.endswith("1 passed, 1 failed, 0 excused, 1 skipped\n")
    assert verdicts(tmp_path / "report.xml") == expected


def test_a_report_names_its_case(tmp_path):
    """Of the two cases, only one makes a CQ. The driver's start does too."""
    case = "test_cq.CQAPITest.test_create_cq_with_comp_channel"
    done = mlx5emu("suite", "rdma-core", "--strict", "--accel", "tcg", "--logs",
                   tmp_path, f"--only={case}", "--only=test_alloc_pd",
                   "--property", RECOVERING, text=True)
    assert done.returncode == 123, done.stderr
    assert reporters(done) == {"", f"{case}: "}


@pytest.mark.full
def test_shards_make_up_the_suite(tmp_path):
    def run(*options):
        done = mlx5emu("suite", "rdma-core", "--strict", "--only=test_pd.",
                       "--logs", tmp_path, *options, text=True)
        assert done.returncode == 0, done.stderr
        return verdicts(tmp_path / "rdma-core.xml")

    first, second = (run("--shard", f"{n}/2", "--jobs=1") for n in (1, 2))
    assert first and second and not first.keys() & second.keys()
    assert first | second == run("--jobs=2")
    assert (tmp_path / "rdma-core.1-console.log").exists()


def test_a_suite_that_breaks_off(tmp_path):
    done = mlx5emu("suite", "rdma-core", "--timeout", "1", "--logs", tmp_path)
    assert done.returncode == 124
    # A saved machine can get through some cases in that time.
    *before, last = verdicts(tmp_path / "rdma-core.xml").values()
    assert last == ["failure"] and last not in before


@pytest.mark.full
@pytest.mark.parametrize("name, link, count", [
    ("perftest", "eth", 22), ("perftest", "ib", 22), ("ucx", "eth", 16)])
def test_suites_of_two_guests(tmp_path, name, link, count):
    done = mlx5emu("suite", name, "--strict", "--link", link, "--logs",
                   tmp_path, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert list(verdicts(tmp_path / f"{name}.xml").values()) == count * [[]]


@pytest.mark.full
def test_bench_counts_only_the_losses_of_its_runs(tmp_path):
    done = mlx5emu("bench", "--only", "ethernet", "--repeats", "1", "--output",
                   tmp_path, text=True)
    assert done.returncode == 0, done.stderr
    tcp, lost = json.loads((tmp_path / "bench.json").read_text())["rows"]
    assert tcp["ours"][0] > 0
    assert lost["ours"] == [0]
