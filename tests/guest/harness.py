# SPDX-License-Identifier: GPL-2.0-or-later
"""What the guest tests share: booting, client and server, and hygiene."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

from mlx5emu import fabric, image, machine, paths, qemu, reports
from mlx5emu.outside import case, pairs
from mlx5emu.steps import Failure

COMMAND = paths.PROJECT / "scripts/mlx5emu"
PROGRAMS = Path(__file__).parent / "programs"
MUST_PASS = Path(__file__).parent / "must-pass"
GUEST_SECONDS = 1800
COMMAND_SECONDS = 180

# The RoCE v2 GIDs of the guest's addresses, on mlx5 and on Soft-RoCE
GID_INDEX = {4: "$MLX5EMU_GID", 6: "$((MLX5EMU_GID + (MLX5EMU_GID + 1) / 2))"}

# A starved guest says this by itself, with or without an adapter.
STARVED = [r"^hrtimer: interrupt took", r"^clocksource: ",
           r"^TSC found unstable",
           r"^sched: .* throttling activated", r"^sched: DL replenish lagged"]


def mlx5emu(*words, command=COMMAND, **options):
    return subprocess.run([command, *words], capture_output=True,
                          timeout=GUEST_SECONDS, **options)


def config(name, kernel, node=1, binary=None, packages=(), **options):
    """Tests always use TCG, which every machine has."""
    return machine.Config(binary or paths.build_dir() / qemu.BINARY,
                          image.prepare(kernel, packages),
                          f"{name}-{kernel}-{node}", GUEST_SECONDS, node=node,
                          **options)


@contextmanager
def running(*configs):
    with fabric.booted(configs) as guests:
        for guest in guests:
            shutil.copytree(PROGRAMS, guest.folder, dirs_exist_ok=True)
            # What the kernel says before our driver loads is not our affair.
            guest.check("dmesg --clear")
        fabric.start_adapters(guests)
        yield guests


def compile_for(guest, name, *libraries):
    subprocess.run(["cc", "-Wall", "-Werror", "-o", guest.folder / name,
                    PROGRAMS / f"{name}.c", *libraries], check=True)


def take_warnings(guest):
    """The kernel's warnings and errors since the last call."""
    return guest.check("dmesg --read-clear --notime "
                       "--level=emerg,alert,crit,err,warn").splitlines()


def take_reports(guest):
    """The device's reports since the last call."""
    adapters = [] if guest.config.soft_roce else [machine.ADAPTER]
    if any(f"id={fabric.SECOND_ADAPTER}," in argument
           for argument in guest.config.qemu_args):
        adapters.append(fabric.SECOND_ADAPTER)
    return [line for adapter in adapters
            for line in reports.take(guest, adapter)]


def messages(lines):
    """The lines of a kernel WARNING are one message, with its call trace."""
    return re.findall(r"-+\[ cut here [\s\S]*?\[ end trace .*|.+",
                      "\n".join(lines))


def assert_quiet(guest, expected=()):
    """No warning and no report, but for those that match a pattern."""
    patterns = [*expected, *STARVED]
    noise = [text for text
             in messages(take_warnings(guest)) + take_reports(guest)
             if not any(re.search(pattern, text) for pattern in patterns)]
    assert not noise, "\n".join(noise)


def assert_passed(cases, pinned):
    """No case has failed, and those in a list of must-pass/ have passed."""
    assert {each.name: each.output for each in cases
            if each.outcome == case.FAILED} == {}
    passed = {each.name for each in cases if each.outcome == case.PASSED}
    names = (MUST_PASS / f"{pinned}.txt").read_text().splitlines()
    assert set(names) - passed == set()


def address(guest, ip):
    return guest.config.address if ip == 4 else guest.config.address6


def serve_and_call(server, client, serve, call, by_cm=False):
    """Run `call` once `serve` listens. Both must succeed; return all output."""
    result = pairs.serve_and_call(server, client, serve, call, by_cm)
    if result.status:
        raise Failure(f"`{call}` or its server ended with status "
                      f"{result.status}\n{result.output}")
    return result.output


def by_gid(guest, option, ip):
    """InfiniBand needs no GID."""
    return "" if guest.config.infiniband else f"{option} {GID_INDEX[ip]}"


def pingpong(server, client, service, ip=4, options=""):
    tool = (f"ibv_{service}_pingpong {by_gid(server, '--gid-idx', ip)} --chk "
            f"--iters 100 {options}")
    # The address only carries the set-up, and the servers listen on IPv4.
    output = serve_and_call(server, client, tool,
                            f"{tool} {address(server, 4)}")
    assert output.count("100 iters in") == 2
    assert "invalid data" not in output
    if not server.config.infiniband:
        assert output.count("::ffff:" if ip == 4 else machine.SUBNET6) >= 4


def rping(server, client, ip=4):
    tool = f"rping -V -v -C 20 -S 3000 -a {address(server, ip)}"
    output = serve_and_call(server, client, f"{tool} -s", f"{tool} -c",
                            by_cm=True)
    assert output.count("ping data: rdma-ping-19:") == 2
    assert "mismatch" not in output


def perftest(server, client, name, ip=4, by_cm=False, options=""):
    tool = f"ib_{name} --CPU-freq --iters 50 {options}"
    tool += " --rdma_cm" if by_cm else by_gid(server, " --gid-index", ip)
    if ip == 6:
        tool += " --ipv6 --ipv6-addr"
    output = serve_and_call(server, client, tool,
                            f"{tool} {address(server, ip)}", by_cm)
    assert re.search(r"^ \d+ +50 +\d", output, re.M), output


def connect_nvme(target, host):
    """The target's /dev/ram0 becomes the host's /dev/nvme0n1."""
    target.check(f"""
        modprobe --all nvmet_rdma configfs
        modprobe brd rd_nr=1 rd_size=65536
        mount -t configfs none /sys/kernel/config
        cd /sys/kernel/config/nvmet
        mkdir -p subsystems/disk/namespaces/1 ports/1
        echo 1 > subsystems/disk/attr_allow_any_host
        echo -n /dev/ram0 > subsystems/disk/namespaces/1/device_path
        echo 1 > subsystems/disk/namespaces/1/enable
        cd ports/1
        echo rdma > addr_trtype
        echo ipv4 > addr_adrfam
        echo 4420 > addr_trsvcid
        echo {target.config.address} > addr_traddr
        ln -s /sys/kernel/config/nvmet/subsystems/disk subsystems/""")
    host.check(f"""
        modprobe nvme_rdma
        nvme connect --transport rdma --traddr {target.config.address} \
            --trsvcid 4420 --nqn disk --reconnect-delay 1 --keep-alive-tmo 60
        until [ -e /dev/nvme0n1 ]; do sleep 0.1; done""", 120)


def until(guest, condition):
    guest.check(f"until {condition}; do sleep 0.1; done", COMMAND_SECONDS)


def counter(guest, name):
    """One of the RDMA port's counters in sysfs."""
    return int(guest.check(
        f"cat /sys/class/infiniband/*/ports/1/*counters/{name}"))
