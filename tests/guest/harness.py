# SPDX-License-Identifier: GPL-2.0-or-later
"""What the guest tests share: booting, client and server, and hygiene."""

import re
import shutil
import subprocess
from collections import Counter
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from mlx5emu import paths
from mlx5emu.guest import custom_kernel, image, kconfig, own_config
from mlx5emu.host import qemu
from mlx5emu.runtime import machine, reports, start
from mlx5emu.steps import Failure
from mlx5emu.suites import case, crew, pairs

COMMAND = paths.PROJECT / "scripts/mlx5emu"
PROGRAMS = Path(__file__).parent / "programs"
MUST_PASS = Path(__file__).parent / "must-pass"
GUEST_SECONDS = 1800
COMMAND_SECONDS = 180
OLDEST = "bookworm"  # Linux 6.1

# One list for all, as each makes a disk of its own
DIRECT_PACKAGES = ["dpdk-dev", "libfabric-bin", "openmpi-bin", "python3-mpi4py",
                   "ucx-utils"]

# What the kernel says before our driver loads is not our affair.
FORGET_BOOT = "dmesg --clear"

# The RoCE v2 GIDs of the guest's addresses, on mlx5 and on Soft-RoCE
GID_INDEX = {4: "$MLX5EMU_GID", 6: "$((MLX5EMU_GID + (MLX5EMU_GID + 1) / 2))"}

# A starved guest says this by itself, with or without an adapter.
STARVED = [r"^hrtimer: interrupt took", r"^clocksource: ",
           r"^TSC found unstable",
           r"^sched: .* throttling activated", r"^sched: DL replenish lagged"]

# Linux's own race, on any adapter: IPoIB sends the packets that have waited
# for a multicast join even if the interface or its link has gone down since.
# The noop qdisc then drops them with NET_XMIT_CN.
LATE_JOIN = (r"^ib[\d.]+: ipoib_mcast_join_finish:dev_queue_xmit failed to "
             r"re-queue packet, ret:2$")


def driver_says(function, text):
    """The pattern for a whole line that a function of mlx5_core logs."""
    return rf"^mlx5_core \S+: {function}:\d+:\(pid \d+\): (?:{text})$"


# What mlx5_core says on its way back from any fatal error
RECOVERY = [
    driver_says("mlx5_health_try_recover", "handling bad device here|"
                "starting health recovery flow"),
    driver_says("mlx5_error_sw_reset", "start|end"),
    driver_says("mlx5_wait_for_pages", "Skipping wait for vf pages stage"),
    # Only if a command was under way
    driver_says("mlx5_cmd_trigger_completions", r"vector 0x\w+"),
]

# The counters of frames that came damaged, or made no sense
DAMAGE = ["drop-rdma-icrc", "drop-rdma-malformed", "drop-ib-vcrc",
          "drop-ib-management"]


def mlx5emu(*words, command=COMMAND, **options):
    return subprocess.run([command, *words], capture_output=True,
                          timeout=GUEST_SECONDS, **options)


def config(name, kernel, node=1, binary=None, packages=(),
           time_limit=GUEST_SECONDS, **options):
    """Tests always use TCG, which every machine has."""
    return machine.Config(binary or paths.build_dir() / qemu.BINARY,
                          image.prepare(kernel, packages),
                          f"{name}-{kernel}-{node}", time_limit, node=node,
                          set_up=[FORGET_BOOT], **options)


@contextmanager
def running(*configs):
    with start.running(configs) as guests:
        for guest in guests:
            shutil.copytree(PROGRAMS, guest.folder, dirs_exist_ok=True)
        yield guests


def compile_for(guest, name, *libraries):
    subprocess.run(["cc", "-Wall", "-Werror", "-o", guest.folder / name,
                    PROGRAMS / f"{name}.c", *libraries], check=True)


def insert_module(guest, binary):
    shutil.copy(binary, guest.folder)
    guest.check(f"""needs=$(modinfo --field depends /host/{binary.name})
                    modprobe --all ${{needs//,/ }}
                    insmod /host/{binary.name}""")


def take_warnings(guest):
    """The lines of the kernel's warnings and errors since the last call."""
    return "\n".join(guest.take_kernel_messages()).splitlines()


def take_reports(guest):
    """The reports of all its adapters since the last call."""
    return reports.take(guest)


def unexpected(texts, expected=()):
    """A suite of several guests puts the node before each text."""
    patterns = [*expected, *STARVED, LATE_JOIN]
    return [text for text in texts if not any(
        re.search(pattern, re.sub(r"^node \d+: ", "", text))
        for pattern in patterns)]


def assert_quiet(guest, expected=()):
    """No warning and no report, but for those that match a pattern."""
    noise = unexpected(guest.take_kernel_messages() + take_reports(guest),
                       expected)
    assert not noise, "\n".join(noise)


def run_suite(suite, guests, only=()):
    cases = []
    crew.run(suite, lambda: guests, 1, crew.Selection(only), cases.append)
    return cases


def assert_passed(cases, pinned, but_for=None):
    """None has failed or made noise, and those in must-pass/ have passed."""
    passed = {each.name for each in cases if each.outcome == case.PASSED}
    names = (MUST_PASS / f"{pinned}.txt").read_text().splitlines()
    faults = [
        *(f"{each.name} failed:\n{each.output}" for each in cases
          if each.outcome == case.FAILED),
        *(f"{each.name}: {text}" for each in cases
          for text in unexpected([*each.reports, *each.kernel_messages])),
        *(f"{name} must pass" for name in names if name not in passed
          and not (but_for and re.search(but_for, name)))]
    assert not faults, "\n".join(faults)


def damage(guest):
    """Those of the counters of damaged frames that are not zero."""
    counters = guest.inspect("counters")["port"]
    return Counter({name: counters[name] for name in DAMAGE if counters[name]})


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


def pingpong_with_damage(server, client, frames):
    """Flip a bit in the payload of so many frames that the server receives.

    The set-up is over by then, and the long messages leave hardly a frame that
    is not theirs.
    """
    server.inject({"type": "packet-corrupt", "direction": "receive",
                   "skip": 1000, "times": frames, "offset": -8})
    pingpong(server, client, "rc", options="--events --size 20000")
    assert server.inspect("inject") == []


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


def assert_same_nvme(target, host, mib):
    """nvmet writes past the page cache, where an earlier read would linger."""
    digest = f"dd if=%s iflag=direct bs=1M count={mib} status=none | sha256sum"
    assert (host.check(digest % "/dev/nvme0n1") ==
            target.check(digest % "/dev/ram0"))


def until(guest, condition):
    guest.check(f"until {condition}; do sleep 0.1; done", COMMAND_SECONDS)


def counter(guest, name):
    """One of the RDMA port's counters in sysfs."""
    return int(guest.check(
        f"cat /sys/class/infiniband/*/ports/1/*counters/{name}"))


def statistics(guest, where=""):
    """Those of eth0, or of eth1 in the namespace that `where` enters"""
    netdev = "eth1" if where else "eth0"
    return {name: int(value) for name, value in re.findall(
        r"(\w+): (\d+)", guest.check(f"{where} ethtool -S {netdev}"))}


@contextmanager
def counted(guest, where=""):
    """Fill a dictionary with how the statistics grow in a `with` block."""
    before, growth = statistics(guest, where), {}
    yield growth
    growth |= {name: value - before.get(name, 0)
               for name, value in statistics(guest, where).items()}


def with_offloads_kernel(chosen, suite):
    """The configuration, with the kernel of examples/offloads.config"""
    arch = chosen.image.arch
    fragment = paths.PROJECT / "examples/offloads.config"
    built = custom_kernel.prepare([own_config.build(fragment, suite, arch)],
                                  None, arch, kconfig.needs(arch))
    return replace(chosen, image=replace(chosen.image, kernel=built))
