# SPDX-License-Identifier: GPL-2.0-or-later
"""Four guests on one switch: congestion, and neighbours in trouble."""

import signal
import time
from collections import Counter
from contextlib import contextmanager

import pytest

import harness
import sriov
from mlx5emu.host import debian

MESSAGES = 60
SIZE = 1 << 16


@contextmanager
def running(link="eth"):
    with harness.running(*(
            harness.config(f"switch-{link}", debian.SUITE, node,
                           properties=[f"link={link}"])
            for node in range(1, 5))) as guests:
        yield guests


def switch_port(guest):
    return guest.switches.port_of(guest.config.node)


def configure(guest, **settings):
    for name, value in settings.items():
        guest.switches.set(switch_port(guest), name, value)


def at_switch(guest):
    return guest.switches.counters(switch_port(guest))


def await_at_switch(guest, name, condition):
    deadline = time.monotonic() + harness.COMMAND_SECONDS
    while not condition(at_switch(guest)[name]):
        assert time.monotonic() < deadline, at_switch(guest)
        time.sleep(0.05)


def await_growth(guest, name, by=1):
    goal = at_switch(guest)[name] + by
    await_at_switch(guest, name, lambda count: count >= goal)


def counters(guest):
    """Those of its port of the switch, and those that operators watch"""
    lines = guest.check("""
        cd /sys/class/infiniband/mlx5_0/ports/1/hw_counters
        echo 0 > lifespan
        grep . * | tr : ' '
        ethtool -S eth0 | grep _pause | tr -d :""").splitlines()
    return Counter(at_switch(guest) | {
        name: int(value) for name, value in map(str.split, lines)})


def incast(guests):
    """Three write to the first. Returns how each one's counters have grown."""
    receiver, *senders = guests
    before = list(map(counters, guests))
    tools = {sender: f"ib_write_bw --CPU-freq --gid-index $MLX5EMU_GID --port "
             f"{18515 + sender.config.node} --size {SIZE} --iters {MESSAGES}"
             for sender in senders}
    jobs = [(receiver, receiver.start(tool)) for tool in tools.values()]
    harness.until(receiver, "[ $(ss -Htln | grep -c :1851) = 3 ]")
    jobs += [(sender, sender.start(f"{tool} {receiver.config.address}"))
             for sender, tool in tools.items()]
    for guest, job in jobs:
        guest.finish(job, harness.COMMAND_SECONDS)
    return [counters(guest) - old for guest, old in zip(guests, before)]


def repeats(grown):
    return sum(grown[name] for name in ("packet_seq_err", "roce_adp_retrans",
                                        "local_ack_timeout_err"))


def drops(grown):
    return {name for each in grown for name in each if name.startswith("drop")}


class TestEthernet:
    @pytest.fixture(scope="class")
    def booted(self):
        with running() as guests:
            yield guests

    @pytest.fixture
    def slow_receiver(self, guests):
        configure(guests[0], rate=100, buffer=128 << 10, ecn=16 << 10)
        yield
        configure(guests[0], rate=0, buffer=2 << 20, ecn=0)

    def test_incast_with_pfc(self, guests, slow_receiver):
        for guest in guests:
            configure(guest, pfc=1)
            guest.check("dcb pfc set dev eth0 prio-pfc 0:on")
            harness.until(guest, "grep -q 1 /sys/class/net/eth0/carrier")
        try:
            receiver, *senders = grown = incast(guests)
        finally:
            for guest in guests:
                configure(guest, pfc=0)
                guest.check("dcb pfc set dev eth0 prio-pfc 0:off")

        assert not drops(grown) and not receiver["out_of_sequence"]
        assert receiver["rx_write_requests"] == 3 * MESSAGES
        assert 0 < receiver["np_cnp_sent"] <= receiver[
            "np_ecn_marked_roce_packets"] <= receiver["tx-ecn-marked"]
        for sender in senders:
            assert sender["rp_cnp_handled"] > sender["roce_slow_restart_cnps"]
            assert sender["tx-pauses"] and sender["rx_prio0_pause"]

    def test_incast_without(self, guests, slow_receiver):
        receiver, *senders = grown = incast(guests)
        assert drops(grown) == {"drop-tx-no-buffer"}
        assert receiver["rx_write_requests"] == 3 * MESSAGES
        assert all(repeats(sender) and not sender["tx-pauses"]
                   for sender in senders)

    def test_a_links_state_reaches_the_other_end(self, guests):
        guest = guests[1]
        for plugged in False, True:
            configure(guest, plugged=plugged)
            harness.until(guest, f"grep -q {plugged:d} /sys/class/net/eth0/"
                          "carrier")
        for state in "down", "up":
            guest.check(f"ip link set eth0 {state}")
            await_at_switch(guest, "up", lambda up: up == (state == "up"))
        harness.until(guest, f"ping -c 1 -W 1 {guests[0].config.address}")

    def test_vlans(self, guests):
        """The first tags its frames, and the switch does so for the second."""
        tagging, untagged, *_ = guests
        configure(untagged, vlan=7)
        tagging.check("""ip link add link eth0 name seven up type vlan id 7
                         ip address add 203.0.113.1/24 dev seven""")
        untagged.check("ip address add 203.0.113.2/24 dev eth0")
        try:
            harness.serve_and_call(
                tagging, untagged, *(f"rping -V -C 5 -a 203.0.113.1 {role}"
                                     for role in ("-s", "-c")), by_cm=True)
            untagged.check(f"! ping -c 1 -W 1 {tagging.config.address}")
        finally:
            configure(untagged, vlan=1)
            tagging.check("ip link delete seven")


@pytest.mark.parametrize("link", ["eth", "ib"])
def test_a_guest_in_trouble_stalls_no_other(link):
    """The first floods the last, while it talks to the second."""
    with running(link) as (first, second, third, victim):
        tool = (f"ib_write_bw --CPU-freq --connection UC --run_infinitely "
                f"--size 1024 {harness.by_gid(first, '--gid-index', 4)}")
        victim.start(tool)
        harness.until(victim, "ss -Htln | grep -q :18515")
        first.start(f"{tool} {victim.config.address}")

        with sriov.Rping(second, first) as traffic:
            await_growth(victim, "tx-frames", 1000)
            for stop, go_on in (
                    (victim.pause, lambda: victim.qmp("cont")),
                    (lambda: victim.process.send_signal(signal.SIGSTOP),
                     lambda: victim.process.send_signal(signal.SIGCONT))):
                stop()
                await_growth(victim, "drop-tx-stalled")
                traffic.assert_progress()
                go_on()
                await_growth(victim, "tx-frames", 1000)
            victim.process.kill()
            traffic.assert_progress()
            assert not at_switch(victim)["up"]
        first.check("pkill ib_write_bw")
        harness.rping(third, second)
        for guest in first, second, third:
            harness.assert_quiet(guest)
