# SPDX-License-Identifier: GPL-2.0-or-later
"""Live migration of a guest that talks to another one."""

import pytest

import harness
from harness import until

pytestmark = pytest.mark.one_kernel

MEMORY_MIB = 768


@pytest.fixture(scope="module")
def booted(config, tmp_path_factory):
    """The one that stays listens, and takes each new QEMU of the other."""
    cable = ("stream,addr.type=unix,addr.path="
             f"{tmp_path_factory.mktemp('cable') / 'socket'}")
    with harness.running(
            config(1, netdev=f"{cable},server=on", memory=MEMORY_MIB),
            config(2, netdev=f"{cable},reconnect-ms=50", memory=MEMORY_MIB)
    ) as guests:
        yield guests


def detach(guest, name, command):
    """Run it without /host. Its output and then its status go to /run."""
    guest.check(f"setsid --fork sh -c '{command}; echo $? > /run/{name}.status'"
                f" &> /run/{name}")


@pytest.mark.parametrize("migrations",
                         [2, pytest.param(10, marks=pytest.mark.full)])
def test_traffic_carries_on(guests, migrations):
    fixed, moving = guests
    if not moving.check("ls /dev | grep nvme0n1 || true"):
        harness.connect_nvme(fixed, moving)
    for guest in guests:
        guest.check("rm -f /run/stop /run/*.status; cp /host/*.py /run")

    rping = f"exec rping -V -S 20000 -a {fixed.config.address}"
    detach(fixed, "rping", f"({rping} -s)")
    until(fixed, "rdma resource show cm_id | grep -q 'LISTEN.*rping'")
    detach(moving, "rping", f"({rping} -c)")
    detach(moving, "disk", "python3 /run/disk_load.py /dev/nvme0n1 0 /run/stop")

    def assert_progress():
        """Each of the two has its own QPs, on which requests complete."""
        def sends():
            return {queue["number"]: queue["sends"]
                    for queue in moving.inspect("counters")["queues"]
                    if queue["type"] == "qp"}

        [ping] = map(int, moving.check(
            "rdma resource show qp | awk '/comm rping/ { print $4 }'").split())
        before, progress = sends(), {}
        while progress.pop(ping, 0) < 20 or sum(progress.values()) < 20:
            assert moving.check("cat /run/*.status 2> /dev/null || true") == ""
            progress = {qp: count - before[qp] for qp, count in sends().items()}

    until(moving, "rdma resource show qp | grep -q 'RTS.*rping'")
    for _ in range(migrations):
        assert_progress()
        # Reports stay behind with the QEMU that made them.
        assert harness.take_reports(moving) == []
        moving.migrate()
    assert_progress()

    # rping ends at the first wrong byte, and so does the disk's load.
    assert moving.check("cat /run/rping") == fixed.check("cat /run/rping") == ""
    moving.check("touch /run/stop; pkill rping")
    until(moving, "[ -s /run/disk.status ]")
    until(fixed, "! pkill rping")
    assert moving.check("cat /run/disk.status") == "0\n"
    harness.assert_same_nvme(fixed, moving, 4)
