# SPDX-License-Identifier: GPL-2.0-or-later
"""mlx5emu run with several guests, as a user calls it."""

import shlex
import subprocess

import pytest

import harness
from harness import COMMAND, PROGRAMS, mlx5emu
from mlx5emu import paths
from mlx5emu.host import deps

pytestmark = pytest.mark.independent


def run(*options, script):
    done = mlx5emu("run", "--accel", "tcg", "--strict", "--timeout", "900",
                   *options, "--", "bash", "-ec", script, text=True,
                   cwd=PROGRAMS)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def test_names_and_labels():
    done = run("--nodes", "3", script="""
        echo $MLX5EMU_NODE of $MLX5EMU_NODES: $(cat $MLX5EMU_HOSTFILE)
        printf 'half a '; sleep 0.2; on-peer hostname
        ssh node1 'echo -n $MLX5EMU_GID; exit 3' >&2 || echo status $?""")
    assert sorted(done.stdout.splitlines()) == sorted(
        f"node{node}: {line}" for node in (1, 2, 3) for line in (
            f"{node} of 3: node1 node2 node3", f"half a node{node % 3 + 1}",
            "status 3"))
    assert {f"node{node}: 3" for node in (1, 2, 3)} <= set(
        done.stderr.splitlines())


def test_a_script_pulls_cables_and_injects_faults():
    done = run("--topology", paths.PROJECT / "examples/fat-tree.txt",
               "--guest", "host1", "--guest", "host6", "--on", "2", script="""
        reach() { until ping -c 1 -W 1 host1 > /dev/null; do :; done; }
        miss() { ping -c 1 -W 1 host1 > /dev/null || echo missed; }
        reach
        fabric list | grep -E 'host[126]|^spine2:2'
        fabric pull leaf1:7; fabric pull spine2:1; miss
        fabric plug spine1:1; reach
        fabric set 1 loss=100 buffer=64K; miss
        fabric counters host1 | grep -c 'drop-injected [1-9]'
        fabric set all loss=0; reach
        fabric inject host1 packet-loss:times=1000; miss
        fabric inject host1 '[]'; reach
        fabric pause 1; miss; fabric resume 1; reach
        for words in 'pull 3' 'pull leaf1:4' 'set 1 rate=fast' \\
                'set 1 pfc=256' 'set 1 realized=off' 'inject 1 fire' \\
                'pause 2' 'pull $(id)'; do
            fabric $words 2>&1 && exit 1
        done; hostname""")
    lines = done.stdout.splitlines()
    assert lines[:9] == [
        "leaf1:1\thost1:1", "leaf1:2\thost2 mlx5_0:1", "leaf2:3\thost6:1",
        "spine2:2\tleaf2:8", "missed", "missed", "1", "missed", "missed"]
    for line, words in zip(lines[9:], [
            "no node '3'", "leaf1:4 has no cable", "'fast' is no value",
            "from 0 to 255", "'realized' is none of", "fire", "pause itself",
            "no node '$(id)'", "host6"], strict=True):
        assert words in line


def test_a_script_pulls_a_plain_cable():
    assert run("--nodes", "2", "--on", "1", script="""
        fabric pull node2
        until grep 0 /sys/class/net/eth0/carrier; do :; done
        fabric plug 1
        until ping -c 1 -W 1 node2 > /dev/null; do :; done
        on-peer hostname""").stdout == "0\nnode2\n"


def test_what_a_script_cannot_disturb(tmp_path):
    """Its own helpers, the home that may be the host's, or the host's files"""
    (victim := tmp_path / "victim").write_text("intact")
    assert run("--nodes", "2", "--on", "1", script=f"""
        for n in {{1..60}}; do ln -s {victim} /host/job$n || :; done
        pkill --exact 'cat|socat' || :
        fabric plug 1
        find ~ -mmin -5 -type f
        scp all_reduce.py node2:/run/copy
        on-peer cmp /run/copy all_reduce.py
        on-peer printenv MLX5EMU_PEER""").stdout == "192.0.2.1\n"
    assert victim.read_text() == "intact"


def test_a_switch_in_the_guests_own_qemu():
    words = """-netdev hubport,id=other,hubid=1
        -device mlx5emu-switch,id=inside,link=ib,guid=7
        -device mlx5emu-cable,switch=inside,port=3,netdev=other
        -device mlx5emu-cable,switch=inside,port=9,node-guid=8""".split()
    output = run("--link", "ib", "--netdev", "hubport,hubid=1",
                 *(f"--qemu-arg={word}" for word in words),
                 script="ibswitches; ibhosts").stdout
    assert 'ports 36 "inside"' in output and "mlx5emu end node" in output


@pytest.mark.full
@pytest.mark.parametrize("link", ["eth", "ib"])
def test_all_reduce_on_eight(link):
    """Debian's Open MPI leaves UCX out unless it is asked for."""
    done = run("--nodes", "8", "--on", "1", "--link", link, "--memory", "1024",
               *(f"--package={name}" for name in harness.DIRECT_PACKAGES),
               script="""
        mpirun --allow-run-as-root --hostfile $MLX5EMU_HOSTFILE -N 1 \\
            --mca pml ucx -x UCX_TLS=rc_mlx5,ud_mlx5:aux,self \\
            python3 all_reduce.py""")
    assert sorted(done.stdout.splitlines()) == [
        f"node{node}: right sums of 8 ranks" for node in range(1, 9)]


@pytest.mark.parametrize("uplink, words", [
    ("stream,server=on,addr.type=unix,addr.path=no/such", "Failed to bind"),
    ("stream,addr.type=unix,addr.path=nobody", "Failed to connect"),
    ("pigeon", "does not accept value 'pigeon'")])
def test_an_uplink_that_fails(uplink, words, tmp_path):
    done = mlx5emu("run", "--accel", "tcg", "--uplink", uplink, "--", "true",
                   text=True, cwd=tmp_path)
    assert done.returncode == 125 and words in done.stderr, done.stderr


TAP = "tap,ifname=tap0,script=no,downscript=no"
STREAM = "stream,addr.type=inet,addr.host=198.51.100.1,addr.port=7000"


@pytest.mark.parametrize("link, near, far", [
    ("eth", TAP, TAP),
    ("ib", f"{STREAM},server=on", f"{STREAM},reconnect-ms=200")],
    ids=["vxlan", "tcp"])
def test_two_hosts(link, near, far):
    def host(node, uplink, script):
        return shlex.join([
            str(COMMAND), "run", "--accel", "tcg", "--strict", "--timeout",
            "600", "--link", link, "--first-node", str(node), "--uplink",
            uplink, "--", "bash", "-ec", script])

    if lack := deps.lacking_for_taps():
        pytest.fail(f"this test needs {lack}", pytrace=False)
    tool = "rping -V -v -C 20 -S 20000 -a 192.0.2.1"
    done = subprocess.run(
        [*deps.in_own_network(), "bash", PROGRAMS / "two-hosts.sh",
         host(1, near, f"{tool} -s | cut -c -40"),
         host(2, far, f"until {tool} -c | cut -c -40 | grep ping-19; do "
              "sleep 1; done")],
        capture_output=True, text=True, timeout=harness.GUEST_SECONDS)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("ping data: rdma-ping-19:") == 2
