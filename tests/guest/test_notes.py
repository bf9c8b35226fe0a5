# SPDX-License-Identifier: GPL-2.0-or-later
"""Each mistake of a program gets one explanation, with the right values."""

import re
import subprocess
from xml.etree import ElementTree

import pytest

import harness
from mlx5emu.runtime import notes
from mlx5emu.suites import pairs

pytestmark = pytest.mark.one_kernel

QP = r"qp 0x\w+"
REJECTED = rf"\n  so .*{QP} failed a write to {QP} at .*: remote access error"
GAVE_UP = r"\n  so .* failed a write to .*: transport retry counter exceeded"

# By the names of mistakes.c: the cause, and a pattern for its explanation
MISTAKES = {
    "rkey-swapped": ("key-byte-order", "refused a write .* does not exist, "
                     r"but is 0x\w+ with its bytes swapped.*" + REJECTED),
    "stale-rkey": ("key-unknown", r"refused a write .*: it has key 0x\w+, "
                   "which (does not exist|was deregistered).*" + REJECTED),
    "past-the-region": ("key-range", r"it ends 1 byte past key 0x\w+, which "
                        r"covers 0x\w+000\.\.0x\w+000 .*" + REJECTED),
    "offset-for-address": ("key-offset", "it is at 0x1000, outside key"),
    "region-not-writable": ("key-access", "lacks IBV_ACCESS_REMOTE_WRITE"),
    "read-not-allowed": ("key-access", "lacks IBV_ACCESS_REMOTE_READ(.*\n)+"
                         "  then .* flushed a request, after its first error: "
                         r"remote access error \(15 times\)"),
    "other-pd": ("key-domain", r"is of pd 0x\w+, not of the queue's pd"),
    "qp-not-writable": ("qp-access", "the QP lacks IBV_ACCESS_REMOTE_WRITE"),
    "wrong-lkey": ("key-unknown", "failed a write: its local buffer has key "
                   "0x0, which does not exist"),
    "past-the-local-region": ("key-range", "local buffer ends 1 byte past"),
    "receive-read-only": ("key-access", "refused a send .*: the receive buffer "
                          ".* lacks IBV_ACCESS_LOCAL_WRITE.*\n"
                          "  so .*: remote operation error"),
    "receive-too-small": ("receive-short", "it has at least 5120 bytes, but "
                          "the receive has 4096"),
    "no-receive": ("no-receive", "no receive was posted to the QP.*\n"
                   "  so .* hung on a send .* rnr_retry of 7"),
    "no-receive-no-retry": ("no-receive", "RNR retry counter exceeded, with an "
                            "rnr_retry of 0"),
    "psn-ahead": ("psn-ahead", "it has PSN 1500, but the peer expects 1000.*" +
                  GAVE_UP),
    "psn-behind": ("psn-behind", "it has PSN 500, but the first is to be 1000"),
    "wrong-qp": ("qp-unknown", "no QP has its number.*" + GAVE_UP),
    "peer-gone": ("qp-unknown", GAVE_UP),
    "no-timeout": ("qp-unknown", "hung on a write .* the timeout is 0"),
    "answers-astray": ("qp-unknown", f"dropped an answer .*\n  and .*{QP} got "
                       f"a write again that it had answered, to {QP}"),
    "other-type": ("qp-type", "it is for RC, but the QP is UC.*" + GAVE_UP),
    "peer-not-rtr": ("qp-not-ready", "does not receive in INIT.*" + GAVE_UP),
    "peer-late": ("qp-not-ready", "does not receive in INIT.*\n  usual cause"),
    "mtu-larger": ("path-mtu", "has 2048 bytes, but the QP's path MTU is 1024"),
    "mtu-smaller": ("path-mtu", "has 512 bytes, but the QP's path MTU is 1024"),
    "read-mtu": ("path-mtu", "has 1024 bytes, but at a path MTU of 512"),
    "read-depth": ("read-depth", "the QP's max_dest_rd_atomic is 1"),
    "atomic-unaligned": ("atomic-alignment", r"0x\w+004, is no multiple of 8"),
    "no-fence": ("fence-missing", "started a write of the buffer at .* which a "
                 "read before it was still filling"),
    "never-signalled": ("never-signalled", "none of the last 16 of its 16"),
    "cq-too-small": ("cq-overrun", "4 completions not polled in its 4 entries"),
    "cq-not-armed": ("cq-not-armed", "the last 1 of its 2 completions.* it was "
                     "not armed again"),
    "after-disconnect": ("stopped", "told to enter the error state"),
    "uc-no-receive": ("no-receive", "dropped a send .*\n  usual cause"),
    "ud-no-receive": ("no-receive", f"dropped a send from {QP} at"),
    "ud-wrong-qkey": ("q-key", "it has Q_Key 0x1235, and the QP 0x1234"),
    "ud-wrong-qp": ("qp-unknown", "no QP has its number"),
    "ud-no-room-for-grh": ("receive-grh", r"it needs 40 \+ 256 bytes, but the "
                           "receive has 256"),
    "ud-above-mtu": ("message-length", "it has 4097 bytes, but the QP takes at "
                     "most 4096"),
}
ON_INFINIBAND = ["past-the-region", "wrong-qp", "psn-ahead", "ud-wrong-qkey"]

# The checker and the responder's kernel speak of some of them too.
NOISE = [r"\[(wqe-key|wqe-length|cq-overrun)\]", r"QP \d+ error", "CQ error",
         r"cq_err_event_notifier"]


@pytest.fixture
def expected_noise():
    return NOISE


def with_program(guests):
    for guest in guests:
        harness.compile_for(guest, "mistakes", "-libverbs")
    return guests


@pytest.fixture(scope="module")
def booted(config):
    with harness.running(config(1), config(2)) as guests:
        yield with_program(guests)


@pytest.fixture(params=["loopback", "two-guests"])
def ends(request, guests):
    return guests if request.param == "two-guests" else guests[:1]


def explain(guests, mistake):
    tool = f"/host/mistakes {mistake} $MLX5EMU_GID"
    notes.forget(guests)
    result = pairs.serve_and_call(guests[0], guests[-1], tool,
                                  f"{tool} {guests[0].config.address}")
    assert result.status in (0, 1), result.output
    return notes.take(guests)


def assert_explained(guests, mistake, cause, pattern):
    found = explain(guests, mistake)
    assert [each.cause for each in found] == [cause], notes.condense(found)
    assert re.search(pattern, str(found[0])), str(found[0])
    return str(found[0])


@pytest.mark.parametrize("mistake", MISTAKES)
def test_mistake(ends, mistake):
    assert_explained(ends, mistake, *MISTAKES[mistake])


def test_each_end_is_named(guests):
    text = assert_explained(guests, "past-the-region", "key-range", "")
    assert re.match(rf"node 1: {QP} refused a write from {QP} at 192.0.2.2: .*"
                    rf"\n  so node 2: {QP} failed a write to {QP} at 192.0.2.1",
                    text), text


def test_other_version_of_roce(ends):
    assert_explained(ends, "roce-version", "roce-version", "it is RoCE v1, but "
                     "the QP's GID index 3 is of v2.*" + GAVE_UP)


def test_path_mtu_above_the_port(ends):
    ends[-1].check("ip link set eth0 mtu 1500")
    try:
        assert_explained(ends, "mtu-above-port",
                         "port-mtu" if len(ends) > 1 else "loopback-mtu",
                         r"41\d\d bytes.* the interface's MTU is 1500")
    finally:
        ends[-1].check("ip link set eth0 mtu 4200")


@pytest.mark.parametrize("run", ["correct", "ud-correct"])
def test_correct_run(ends, run):
    assert notes.condense(explain(ends, run)) == []


def test_correct_tools(guests):
    notes.forget(guests)
    harness.rping(*guests)
    harness.pingpong(*guests, "rc", options="--events")
    harness.pingpong(*guests, "ud")
    for name in "send_bw", "write_lat", "read_bw":
        harness.perftest(*guests, name, by_cm=name == "send_bw")
    assert notes.condense(notes.take(guests)) == []


def test_races_in_awkward_mode(config):
    with harness.running(config(label="-races",
                                properties=["awkward=on"])) as guests:
        with_program(guests)
        assert notes.condense(explain(guests, "correct")) == []
        assert_explained(guests, "buffer-changed", "buffer-changed",
                         r"saw the 64 bytes at 0x\w+000 change between the "
                         "post of a write and its completion")
        assert {each.cause for each in explain(guests, "region-freed")} in (
            {"region-freed"}, {"key-unknown"}, {"region-freed", "key-unknown"})


def test_on_infiniband(config):
    with harness.running(*(config(node, "-ib", ["link=ib"])
                           for node in (1, 2))) as guests:
        with_program(guests)
        assert notes.condense(explain(guests, "correct")) == []
        for mistake in ON_INFINIBAND:
            assert_explained(guests, mistake, *MISTAKES[mistake])


@pytest.fixture
def run(tmp_path):
    """The command, with a client on the last node and its server on node 1"""
    subprocess.run(["cc", "-o", tmp_path / "mistakes",
                    harness.PROGRAMS / "mistakes.c", "-libverbs"], check=True)

    def call(mistake, *options, nodes=1, then=""):
        tool = f"./mistakes {mistake} $MLX5EMU_GID"
        return harness.mlx5emu(
            "run", "--accel=tcg", f"--nodes={nodes}", *options, "--", "sh",
            "-c", f"""if [ $MLX5EMU_NODE = 1 ]; then {tool} & fi
                      [ $MLX5EMU_NODE = {nodes} ] || {{ wait; exit 0; }}
                      until {tool} 192.0.2.1 2>/dev/null; status=$?
                            [ $status != 2 ]; do sleep 0.1; done
                      {then}
                      exit $status""", cwd=tmp_path, text=True)
    return call


@pytest.mark.independent
def test_notes_are_printed_when_the_command_fails(run):
    done = run("stale-rkey")
    assert done.returncode == 1
    assert re.search(r"^mlx5emu: note: qp \w+ refused a write .*"
                     r"\[key-unknown\]\n  so qp .*\n(.*\n)*  usual cause: ",
                     done.stderr, re.M), done.stderr


@pytest.mark.independent
def test_a_note_is_no_report(run):
    quiet = run("stale-rkey", "--strict", then="exit 0")
    assert (quiet.returncode, quiet.stderr) == (0, "")
    asked = run("stale-rkey", "--strict", "--notes", then="exit 0")
    assert asked.returncode == 0 and "[key-unknown]" in asked.stderr


@pytest.mark.independent
def test_a_hang_is_explained_at_the_time_limit(run):
    run("correct")
    done = run("no-receive-for-ever", "--timeout=20")
    assert done.returncode == 124
    assert re.search(r"no receive was posted.*\n  so .* hung on a send",
                     done.stderr), done.stderr


@pytest.mark.independent
def test_what_a_switch_saw(run):
    done = run("wrong-lid", "--link=ib", "--switch", nodes=2)
    assert done.returncode == 1
    assert re.search(r"note: .+: port \d dropped a write from LID \d+ for qp "
                     r"\w+ at LID 10\d: its DLID leads nowhere.*"
                     r"\[destination-address\]\n  so node 2: ", done.stderr), \
        done.stderr


@pytest.mark.independent
def test_notes_of_a_suite(tmp_path):
    done = harness.mlx5emu("suite", "rdma-core", "--accel=tcg", "--strict",
                           "--jobs=1", "--only=test_atomic_invalid_rkey",
                           f"--junit={tmp_path}/results.xml", text=True)
    assert done.returncode == 0 and "note:" not in done.stdout + done.stderr
    kept = ElementTree.parse(tmp_path / "results.xml").findtext(".//system-err")
    assert re.search(r"refused an atomic .*\[key-unknown\]", kept)
