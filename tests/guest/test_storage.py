# SPDX-License-Identifier: GPL-2.0-or-later
"""The kernel's storage protocols, from one guest to another."""

import pytest

import harness

RESETS = 20
WORKERS = 2


@pytest.fixture(scope="module")
def booted(config):
    with harness.running(config(), config(2)) as guests:
        yield guests


def test_nvme_survives_resets(guests, expected_noise):
    target, host = guests
    expected_noise += ["nvme0: resetting controller",
                       "nvme0: starting error recovery",
                       "nvme0n1: no usable path - requeuing",
                       "nvme_ns_head_submit_bio: .* suppressed"]
    harness.connect_nvme(target, host)

    def requests():
        return harness.counter(host, "rx_write_requests")

    loads = [host.start(f"python3 /host/disk_load.py /dev/nvme0n1 {8 * worker} "
                        "/run/stop") for worker in range(WORKERS)]
    for round in range(RESETS):
        before = requests()
        while requests() < before + 20:
            assert [host.poll_job(load) for load in loads] == [None] * WORKERS

        # Half are orderly. In the others the target drops the connection.
        if round % 2:
            target.check("""
                cd /sys/kernel/config/nvmet/ports/1/subsystems
                rm disk; ln -s /sys/kernel/config/nvmet/subsystems/disk .""")
        else:
            host.check("nvme reset /dev/nvme0", 120)
        host.check(f"""
            until [ $(dmesg | grep -c 'creating .* queues') = {round + 2} ] \
                && grep -q live /sys/class/nvme/nvme0/state
            do sleep 0.1; done""", 120)

    host.check("touch /run/stop")
    assert all(int(host.finish(load, 120)) > RESETS for load in loads)
    harness.assert_same_nvme(target, host, 8 * WORKERS)
    host.check("nvme disconnect --nqn disk")


def test_nfs_copies_a_file(guests, expected_noise):
    server, client = guests
    expected_noise += ["^NFSD: .* state (recovery )?directory"]
    server.check("""
        modprobe --all nfsd rpcrdma
        mount -t nfsd nfsd /proc/fs/nfsd
        mkdir /run/share
        head -c 20M /dev/urandom > /run/share/original
        exportfs -o rw,fsid=0,insecure,no_root_squash '*:/run/share'
        rpc.mountd --no-nfs-version 3
        mkdir /run/rpc_pipefs
        mount -t rpc_pipefs none /run/rpc_pipefs
        nfsdcld --pipefsdir /run/rpc_pipefs
        rpc.nfsd --rdma=20049 --no-nfs-version 3 --grace-time 10 4""", 120)
    reads = harness.counter(client, "rx_read_requests")
    client.check(f"""
        mount -t nfs -o vers=4.2,proto=rdma,port=20049 \
            {server.config.address}:/ /mnt
        dd if=/mnt/original of=/mnt/copy bs=1M
        umount /mnt""", 300)
    server.check("cmp /run/share/original /run/share/copy")
    assert harness.counter(client, "rx_read_requests") >= reads + 20
