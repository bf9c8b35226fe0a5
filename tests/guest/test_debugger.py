# SPDX-License-Identifier: GPL-2.0-or-later
"""The access behind a report, check=stop, and gdb."""

import os
import pty
import re
import select
import shutil
import subprocess
import termios
import time
from contextlib import contextmanager

import pytest

import drivers
import harness
import mutants
from mlx5emu.guest import kernel
from mlx5emu.guest.elf import Site
from mlx5emu.host import debian
from mlx5emu.runtime import machine, reports, sites

STOP = ["--property", "check=stop"]
LIBRARIES = ["-libverbs", "-lmlx5"]
# Until its symbols have been made, Debian's libmlx5 has only an offset.
POST_SEND = r"(_mlx5_post_send\+0x\w+ \(libmlx5\)|libmlx5\+0x\w+)"


@pytest.fixture(scope="module")
def guest():
    config = harness.config("debugger", debian.SUITE, properties=["vfs=1"])
    with harness.running(config) as [guest]:
        harness.compile_for(guest, "guilty", *LIBRARIES)
        yield guest


def set_check(guest, mode):
    guest.qmp("qom-set", path=machine.ADAPTER, property="check", value=mode)


def named_reports(guest):
    return [reports.with_access(guest, line) for line in reports.take(guest)]


@pytest.mark.parametrize("how", ["store", "load"])
def test_an_access_is_named_exactly(guest, how):
    address = guest.check(f"/host/guilty {how}").split()[0]
    [report] = named_reports(guest)
    assert report.endswith(f"]\n  at {address} (user space)")


def test_a_late_wqe_names_the_store_that_announced_it(guest):
    """With no copy to come, it runs in a timer, when its wait is over."""
    guest.check("MLX5_SHUT_UP_BF=1 /host/guilty key")
    [report] = named_reports(guest)
    assert re.search(rf"\[wqe-key\]\n  announced at {POST_SEND}$", report)


def test_a_report_without_an_access_names_none(guest):
    """It comes in a command's doorbell, which has done nothing wrong."""
    guest.inject({"type": "doorbell-recovery", "after": "CREATE_CQ"})
    guest.check("/host/guilty load")
    recovery, load = named_reports(guest)
    assert recovery.endswith("[doorbell-record]") and "\n  at " in load


def test_a_late_command_names_its_doorbell(guest):
    guest.inject({"type": "command-delay", "command": "NOP", "ms": 10})
    for word in "announced at", "at":
        guest.check("/host/guilty command")
        [report] = named_reports(guest)
        assert re.search(rf"^NOP: .*\n  {word} iowrite32be\+0x\w+ "
                         r"\(vmlinux\); --gdb finds", report)


def site_in(guest, function):
    """The instruction 16 bytes into a function of the kernel's."""
    line = guest.check(f"LC_ALL=C grep -w {function} /proc/kallsyms")
    pc, file = int(line.split()[0], 16) + 16, guest.folder / "code"
    guest.qmp("memsave", val=pc - pc % 64, size=64, filename=str(file))
    return Site(pc, file.read_bytes())


def test_what_is_named_once_its_module_has_gone(guest):
    """A driver is found in its file. Other code needs kallsyms."""
    guest.check("modprobe brd")
    driver, other = site_in(guest, "mlx5r_ring_db"), site_in(guest, "brd_probe")
    assert sites.Namer().name(other, guest) == "brd_probe+0x10 (brd)"

    guest.check("rmmod brd mlx5_ib; modprobe --all nbd loop mlx5_ib",
                harness.COMMAND_SECONDS)
    assert sites.Namer().name(driver, guest) == "mlx5r_ring_db+0x10 (mlx5_ib)"
    assert sites.Namer().name(other, guest) == f"{other.pc:#x} (kernel)"


@contextmanager
def stopped(guest, command):
    """The report at which it stops. A gdbstub with no gdb makes that exact."""
    guest.qmp("human-monitor-command", **{"command-line": "gdbserver none"})
    set_check(guest, "stop")
    job = guest.start(command)
    while guest.qmp("query-status")["running"]:
        assert guest.poll_job(job, 0.05) is None
    try:
        yield guest.inspect("violations")[0], job
    finally:
        set_check(guest, "warn")
        guest.qmp("cont")
        guest.finish(job)
        reports.take(guest)


def pc_of(guest, cpu):
    registers = guest.qmp("human-monitor-command", **{
        "command-line": "info registers", "cpu-index": cpu})
    return int(re.search(r"RIP=(\w+)", registers)[1], 16)


@pytest.mark.parametrize("cpu", [0, 1])
def test_the_guest_stops_just_after_the_store(guest, cpu):
    with stopped(guest, f"taskset -c {cpu} /host/guilty store") as (report,
                                                                    job):
        store, after = guest.read(f"{job}.out").split()
        assert (report["access"]["pc"], report["access"]["cpu"]) == (store, cpu)
        assert pc_of(guest, cpu) == int(after, 16)


def test_the_guest_stops_at_the_store_that_completes_a_copy(guest):
    with stopped(guest, "/host/guilty key") as (report, _):
        access = report["access"]
        assert 0 < pc_of(guest, access["cpu"]) - int(access["pc"], 16) < 16


def test_a_vf_stops_as_exactly(guest):
    sriov = "/sys/class/net/eth0/device/sriov_numvfs"
    guest.check(f"echo 1 > {sriov}", harness.COMMAND_SECONDS)
    with stopped(guest, "/host/guilty store mlx5_1") as (report, job):
        assert report["function"] == "vf0"
        assert pc_of(guest, report["access"]["cpu"]) == int(
            guest.read(f"{job}.out").split()[1], 16)
    guest.check(f"echo 0 > {sriov}", harness.COMMAND_SECONDS)


def run(folder, *words):
    return harness.mlx5emu("run", "--accel", "tcg", *words, cwd=folder,
                           stdin=subprocess.DEVNULL, text=True)


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("programs")
    for name in "guilty", "reproduce":
        subprocess.run(["cc", "-o", folder / name,
                        harness.PROGRAMS / f"{name}.c", *LIBRARIES], check=True)
    return folder


def test_a_stopped_run_names_the_function(programs):
    done = run(programs, *STOP, "--", "./guilty", "key")
    assert done.returncode == 123, done.stderr
    assert re.search(rf"^mlx5emu: violation: qp .* \[wqe-key\]\n"
                     rf"  at {POST_SEND}$", done.stderr, re.M), done.stderr


@pytest.mark.parametrize("words, status, message", [
    (["--gdb", "--arch", "aarch64"], 2, "only x86_64"),
    (["--gdb", "--sweep-faults"], 2, "takes no --gdb"),
    (["--gdb-script", "absent"], 125, "absent is not a file")])
def test_refusals(tmp_path, words, status, message):
    done = run(tmp_path, *words)
    assert (done.returncode, message in done.stderr) == (status, True)


def test_a_kernel_without_debug_information_is_refused(tmp_path):
    shutil.copy(kernel.stock().image, tmp_path)
    done = run(tmp_path, "--gdb", "--kernel", "vmlinuz", "--", "true")
    assert done.returncode == 125 and "CONFIG_DEBUG_INFO" in done.stderr


def debug(folder, commands, *words):
    script = folder / "my script.gdb"
    script.write_text("\n".join(commands) + "\n")
    done = run(folder, "--gdb-script", script, *words)
    print(done.stdout, done.stderr)
    return done


@pytest.fixture(scope="module")
def mutant(tmp_path_factory):
    """An mlx5_ib with two bugs, beside its sources."""
    tree = tmp_path_factory.mktemp("mutant") / "mlx5_ib"
    shutil.copytree(drivers.source(drivers.MLX5_IB), tree)
    for edit in (*mutants.COUNTER_SHIFT.mutant, *mutants.WHOLE_REGISTER.mutant):
        edit.apply(tree)
    with (tree / "Makefile").open("a") as rules:
        print("ccflags-y += -g", file=rules)
    return drivers.build_module(tree, "mlx5_ib")


def line_of(source, text):
    [number] = [number for number, line
                in enumerate(source.read_text().splitlines(), 1)
                if text in line]
    return number


@pytest.mark.full
def test_from_a_mutants_reports_to_its_lines(programs, mutant):
    done = debug(programs, [
        "continue", "up", "print attr->qp_state",
        'while !$_caller_is("mlx5r_ring_db", 0)', "continue", "end",
        "print qp->bf.buf_size", "list -"],
        *STOP, "--cpus", "1", "--module", mutant, "--", "./reproduce", "writes")
    assert done.returncode == 123
    sends = line_of(mutant.parent / "qp.c",
                    "err = mlx5_core_qp_modify(dev, op, optpar, qpc,")
    rings = line_of(mutant.parent / "wr.c", "mlx5_write64((__be32 *)ctrl")
    assert re.search(
        r"report: RST2INIT_QP: qp 0x100: uar_page .* \[field-ignored\]\n"
        r"(?s:.*)the command is from 'modprobe'"
        rf"(?s:.*) __mlx5_ib_modify_qp .* at \S*qp.c:{sends}\n"
        rf"{sends}\s+err = mlx5_core_qp_modify.*\n\$1 = IB_QPS_INIT\n"
        r"(?s:.*)report: .* \[doorbell-register\]\n.* after this access:\n"
        rf"(?:  .*\n)*  mlx5r_ring_db at \S*wr.c:{rings}\n"
        rf"(?s:.*)\$2 = 512\n(?s:.*)\n{rings}\s+mlx5_write64", done.stdout)
    assert "[field-ignored]\n  at iowrite32be+" in done.stderr
    assert re.search(r"\[doorbell-register\]\n  at mlx5r_ring_db\+0x\w+ "
                     r"\(mlx5_ib\)$", done.stderr, re.M)


@pytest.mark.full
def test_a_breakpoint_follows_its_module(tmp_path):
    """The module's exit function is in a section of its own."""
    done = debug(tmp_path, [
        'dprintf mlx5r_probe,"probe of %s at %p\\n",id->name,$pc',
        "break mlx5_ib_cleanup", "continue", "backtrace 2", "continue"],
        "--", "sh", "-ec", "rmmod mlx5_ib; modprobe --all nvme_rdma mlx5_ib; "
        "echo done; exit 7")
    assert done.returncode == 7 and done.stdout.endswith("done\n")
    assert len(set(re.findall(r"probe of mlx5_core.rdma at (\w+)",
                              done.stdout))) == 2
    assert re.search(r"^#0  mlx5_ib_cleanup \(\) at \S*mlx5/main.c:\d+\n"
                     r"#1 .*sys_delete_module ", done.stdout, re.M)


@pytest.mark.full
@pytest.mark.parametrize("commands, output, message", [
    (["continue", "frame"], "#0  panic ", "gdb has ended before the command"),
    (["nonsense"], "", "gdb has failed")])
def test_a_script_that_ends_ends_the_run(tmp_path, commands, output, message):
    done = debug(tmp_path, commands, "--", "sh", "-c",
                 "echo c > /proc/sysrq-trigger")
    assert done.returncode == 125
    assert output in done.stdout and message in done.stderr


class Terminal:
    """A process with a terminal of its own, at which we type."""

    def __init__(self, folder, *command):
        self.ours, self.its = pty.openpty()
        self.process = subprocess.Popen(
            ["setsid", "--ctty", *command], cwd=folder, stdin=self.its,
            stdout=self.its, stderr=self.its, env=os.environ | {"TERM": "dumb"})
        self._unread = ""

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.terminate()
        self.process.wait()
        os.close(self.ours)
        os.close(self.its)

    def expect(self, pattern, then="", seconds=2 * harness.COMMAND_SECONDS):
        end = time.monotonic() + seconds
        while not (found := re.search(pattern, self._unread)):
            if select.select([self.ours], [], [], 1)[0]:
                self._unread += os.read(self.ours, 4096).decode("latin-1")
            else:
                assert self.process.poll() is None, self._unread
                assert time.monotonic() < end, self._unread
        self._unread = self._unread[found.end():]
        os.write(self.ours, then.encode())
        return found


RUN = [harness.COMMAND, "run", "--accel", "tcg", "--gdb"]
PROMPT = r"\(gdb\) "


@pytest.mark.full
def test_gdb_has_the_terminal(programs):
    command = ("cat; echo waiting; until [ -e go ]; do sleep 0.1; done; "
               "./guilty key")
    with Terminal(programs, *RUN, *STOP, "--", "sh", "-c", command) as terminal:
        before = termios.tcgetattr(terminal.its)
        terminal.expect(PROMPT, "continue\n", harness.GUEST_SECONDS)
        terminal.expect("waiting", "\x03")
        terminal.expect("SIGINT")
        (programs / "go").touch()
        terminal.expect(PROMPT, "continue\n")
        terminal.expect(r"after this access:\s+(?:\w+ at .*\s+)*"
                        r"_mlx5_post_send at \S*providers/mlx5/qp.c:\d+")
        terminal.expect(PROMPT, "up\n")
        terminal.expect(r"\n\d+\s+(mlx5_bf_copy|mmio_memcpy_x64)\(")
        terminal.expect(PROMPT, "continue\n")
        terminal.expect("local protection error")
        terminal.expect(r"at _mlx5_post_send\+0x\w+ \(libmlx5\)")
        assert terminal.process.wait(harness.COMMAND_SECONDS) == 0
        assert termios.tcgetattr(terminal.its) == before


@pytest.mark.full
def test_a_shell_keeps_the_terminal(tmp_path):
    with Terminal(tmp_path, *RUN) as shell:
        command = shell.expect(r"gdb -q -x (\S+)/gdbinit",
                               seconds=harness.GUEST_SECONDS)
        assert os.stat(command[1]).st_mode & 0o77 == 0
        with Terminal(tmp_path, *command[0].split()) as gdb:
            gdb.expect(PROMPT, "break __x64_sys_sync\ncontinue\n")
            shell.expect("# ", "sync; exit 5\n")
            gdb.expect(r"Breakpoint 1, .*sys_sync")
            gdb.expect(PROMPT, "quit\n")
            assert shell.process.wait(harness.COMMAND_SECONDS) == 5
