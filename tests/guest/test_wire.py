# SPDX-License-Identifier: GPL-2.0-or-later
"""Two guests on a cable: two of our adapters, and one against Soft-RoCE."""

import itertools

import pytest

import harness

pytestmark = pytest.mark.usefixtures("intact_frames")

TOOLS = ["send_bw", "write_bw", "read_bw", "atomic_bw",
         "send_lat", "write_lat", "read_lat", "atomic_lat"]


@pytest.fixture(scope="module", params=["mlx5", "soft-roce"])
def booted(request, config):
    label, soft_roce = f"-{request.param}", request.param == "soft-roce"
    with harness.running(config(1, label),
                         config(2, label, soft_roce=soft_roce)) as guests:
        yield guests


@pytest.fixture
def roles(guests):
    """Each order of server and client that makes a difference."""
    return [guests, guests[::-1]] if guests[1].config.soft_roce else [guests]


@pytest.mark.parametrize("ip", [4, 6])
@pytest.mark.parametrize("service", ["rc", "uc", "ud"])
def test_pingpong(roles, service, ip):
    for server, client in roles:
        harness.pingpong(server, client, service, ip, "--events")


@pytest.mark.parametrize("mtu", [256, 512, 1024, 2048, 4096])
def test_path_mtu(guests, mtu):
    harness.pingpong(*guests, "rc", options=f"--events --mtu {mtu} --size 9001")


@pytest.mark.parametrize("ip", [4, 6])
def test_rping(roles, ip):
    for server, client in roles:
        harness.rping(server, client, ip)


def perftest_cases():
    """Each tool, address family and way to connect; --full has every mix."""
    for tool, ip, by_cm in itertools.product(TOOLS, [4, 6], [False, True]):
        index = TOOLS.index(tool)
        quick = (ip, by_cm) == (4 + 2 * (index % 2), index // 2 % 2 == 1)
        yield pytest.param(tool, ip, by_cm,
                           marks=[] if quick else pytest.mark.full)


@pytest.mark.parametrize("tool, ip, by_cm", perftest_cases())
def test_perftest(roles, tool, ip, by_cm):
    # Without rdma_cm, each side asks for the other's read depth. Soft-RoCE's
    # is 128, which mlx5_ib refuses on a ConnectX-5.
    unequal = len(roles) > 1 and not by_cm and tool.startswith(("read", "atom"))
    for server, client in roles:
        harness.perftest(server, client, tool, ip, by_cm,
                         "--outs 16" if unequal else "")


def test_vlan(guests):
    server, client = guests
    for guest in guests:
        guest.check(f"""
            ip link add link eth0 name eth0.7 up type vlan id 7
            ip address add 198.51.100.{guest.config.node}/24 dev eth0.7""")
        guest.check("until grep -qs :c633: /sys/class/infiniband/*/ports/1/"
                    "gids/*; do sleep 0.1; done", 60)
    tool = "rping -V -v -C 5 -a 198.51.100.1"
    output = harness.serve_and_call(server, client, f"{tool} -s", f"{tool} -c",
                                    by_cm=True)
    assert output.count("ping data: rdma-ping-4:") == 2
    for guest in guests:
        guest.check("ip link delete eth0.7")


def test_damaged_frames_are_counted(guests, expected_damage):
    """So the other tests would have noticed any. RC sends them again."""
    harness.pingpong_with_damage(*guests, 3)
    expected_damage["drop-rdma-icrc"] = 3
