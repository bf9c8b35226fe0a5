# SPDX-License-Identifier: GPL-2.0-or-later
"""What cards are seen to do: `mlx5emu conform`, and what needs more set-up."""

import re

import pytest

import harness
from mlx5emu.conform import facts

ONE_CASE = "write_past_region"


def conform(tmp_path, *words):
    return harness.mlx5emu("conform", "--accel", "tcg", "--logs", tmp_path,
                           *words, text=True)


@pytest.mark.parametrize("model, link, count", [
    ("connectx5", "eth", 156),
    pytest.param("connectx5", "ib", 142, marks=pytest.mark.full),
    pytest.param("connectx4", "eth", 144, marks=pytest.mark.full),
    pytest.param("connectib", "ib", 117, marks=pytest.mark.full)])
def test_agrees_with_the_record(tmp_path, model, link, count):
    done = conform(tmp_path, "--model", model, "--link", link)
    # A busy host can only make a timeout late. The qtests have the exact times.
    late = re.findall(r"^\+\w+\.time: late", done.stderr, re.M)
    agreed, differed = map(int, re.search(
        r"(\d+) facts agree, (\d+) differ", done.stderr).groups())
    assert (differed, done.returncode) == (len(late), bool(late)), done.stderr
    assert agreed + differed == count
    assert "kernel warning" not in done.stderr


def test_shows_where_a_card_differs(tmp_path):
    card = tmp_path / "card.txt"
    card.write_text(f"{ONE_CASE}.send: REM_ACCESS_ERR\n"
                    f"{ONE_CASE}.landed: 0 bytes\nlimits.max_sge: 1\n")
    done = conform(tmp_path, "--against", card, ONE_CASE)
    assert done.returncode == 1
    assert f"{ONE_CASE}.send_vendor: 0x88\n" in done.stdout
    assert (f"--- {card}\n+++ mlx5emu\n-{ONE_CASE}.landed: 0 bytes\n"
            f"+{ONE_CASE}.landed: 2048 bytes\nmlx5emu: 1 facts agree, 1 differ"
            ) in done.stderr


class TestCable:
    @pytest.fixture(scope="class")
    def booted(self, config):
        with harness.running(config(1), config(2)) as guests:
            yield guests

    @pytest.mark.parametrize("index", range(6))
    def test_each_gid_moves_data(self, guests, index):
        server, _ = guests
        kind = server.check("cat /sys/class/infiniband/*/ports/1/gid_attrs/"
                            f"types/{index}")
        assert kind == ["IB/RoCE v1\n", "RoCE v2\n"][index % 2]
        tool = f"ibv_rc_pingpong --gid-idx {index} --chk --events --iters 20"
        output = harness.serve_and_call(*guests, tool,
                                        f"{tool} {server.config.address}")
        assert output.count("20 iters in") == 2
        assert "invalid data" not in output

    def test_one_lost_packet_makes_one_nak(self, guests):
        server, client = guests

        def counters():
            return [harness.counter(server, "out_of_sequence"),
                    harness.counter(client, "packet_seq_err"),
                    harness.counter(client, "local_ack_timeout_err")]

        before = counters()
        # Far from a message's end, so that more packets follow
        client.inject({"type": "packet-loss", "direction": "send",
                       "skip": 1000})
        harness.perftest(server, client, "write_bw",
                         options="--size 65536 --mtu 1024")
        assert [new - old for new, old in zip(counters(), before)] == [1, 1, 0]

    def test_path_mtu_above_the_link_times_out(self, guests):
        server, client = guests
        for guest in guests:
            guest.check("ip link set eth0 mtu 1500")
        tool = "ibv_rc_pingpong --gid-idx $MLX5EMU_GID --mtu 4096 --iters 1"
        job = server.start(f"exec {tool}")
        harness.until(server, "ss -Htln | grep -q 18515")
        result = client.wait(client.start(f"{tool} {server.config.address}"),
                             harness.COMMAND_SECONDS)
        server.check("pkill ibv_rc_pingpong")
        server.wait(job)
        assert "transport retry counter exceeded (12)" in result.output

    @pytest.mark.one_kernel
    @pytest.mark.parametrize("kind, bits", [("implicit", 53), ("explicit", 47)])
    def test_huge_region_pages_on_demand(self, guests, kind, bits):
        harness.compile_for(guests[0], "odp", facts.HERE / "rig.c",
                            f"-I{facts.HERE}", "-libverbs")
        assert guests[0].check(f"/host/odp {kind}") == (
            f"arrived at an address of {bits} bits\n")
