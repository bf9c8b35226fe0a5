# SPDX-License-Identifier: GPL-2.0-or-later
"""Suites of tools that run as a server in one guest and a client in another."""

import re
import time
from collections.abc import Mapping, Sequence
from functools import partial

from ..runtime.vm import Guest, Result
from .case import FAILED, PASSED, SKIPPED, Case, Suite, Units

SECONDS = 180
PORT = 18515
ITERATIONS = 200

UCX_TRANSPORTS = ["rc_mlx5", "dc_mlx5", "ud_mlx5"]
UCX_MESSAGES = ["am_bw -D short", "am_bw -D bcopy -s 2000"]
UCX_MEMORY = ["put_bw -D zcopy -s 65536", "get -D zcopy -s 65536"]
UCX_ATOMICS = ["fadd -s 8", "cswap -s 4", "swap -s 8"]


def serve_and_call(server: Guest, client: Guest, serve: str, call: str,
                   by_cm: bool = False) -> Result:
    """Run `call` once `serve` listens. The result is that of both."""
    listening = ("rdma resource show cm_id | grep -q LISTEN" if by_cm else
                 f"ss -Htln 'sport = {PORT}' | grep -q .")
    job = server.start(f"timeout {SECONDS} {serve}; status=$?; "
                       "touch $0.ended; exit $status")
    server.check(f"until {listening} || [ -e /host/{job}.ended ]; "
                 "do sleep 0.05; done")
    called = client.wait(client.start(f"timeout {SECONDS} {call}"))
    if called.status:
        # A server that is left over would fail the next case too.
        server.check("pkill --exact timeout || true")
    served = server.wait(job)
    return Result(called.status or served.status, called.output + served.output)


def _units(guests: Sequence[Guest], tools: Mapping[str, str], success: str,
           lacking: Mapping[str, str]) -> Units:
    """`lacking` has what the adapter lacks, by a pattern for who needs it."""
    def run(name: str) -> list[Case]:
        if needs := [feature for pattern, feature in lacking.items()
                     if re.search(pattern, name)]:
            return [Case(name, SKIPPED, f"the adapter has no {needs[0]}")]
        started, tool = time.monotonic(), tools[name]
        result = serve_and_call(guests[0], guests[-1], tool,
                                f"{tool} {guests[0].config.address}",
                                by_cm="--rdma_cm" in tool)
        good = (not result.status and re.search(success, result.output, re.M)
                and not re.search("UCX +(WARN|ERROR)", result.output))
        return [Case(name, PASSED if good else FAILED, result.output,
                     time.monotonic() - started)]

    return {name: partial(run, name) for name in tools}


def _lacking(guest: Guest, atomics: str, dc: str) -> dict[str, str]:
    features = guest.check("ibv_devinfo --verbose")
    return ({atomics: "atomics", dc: "DC"} if "ATOMIC_NONE" in features else {})


def _perftest(guests: Sequence[Guest]) -> Units:
    by_gid = "" if guests[0].config.infiniband else "--gid-index $MLX5EMU_GID"
    ways = {"RC": by_gid, "UC": f"--connection UC {by_gid}",
            "UD": f"--connection UD --size 1024 {by_gid}",
            "rdma_cm": "--rdma_cm"}
    services = {"send": ways, "write": ["RC", "UC", "rdma_cm"],
                "read": ["RC", "rdma_cm"], "atomic": ["RC", "rdma_cm"]}
    tools = {f"ib_{verb}_{kind} {way}":
             f"ib_{verb}_{kind} --CPU-freq --iters {ITERATIONS} {ways[way]}"
             for verb in services for kind in ("bw", "lat")
             for way in services[verb]}
    return _units(guests, tools, rf"^ \d+ +{ITERATIONS} +\d",
                  _lacking(guests[0], "atomic", " DC"))


def ucx_perftest(options: str) -> str:
    # Without a terminal, it takes itself for a rank of an MPI job.
    return (f"ucx_perftest -p {PORT} -n {ITERATIONS} -w 10 {options} "
            "< /dev/console")


def _ucx(guests: Sequence[Guest]) -> Units:
    tools = {f"{transport} {test}":
             ucx_perftest(f"-d mlx5_0:1 -x {transport} -t {test}")
             for transport in UCX_TRANSPORTS for test in UCX_MESSAGES +
             ([] if transport == "ud_mlx5" else UCX_MEMORY + UCX_ATOMICS)}
    return _units(guests, tools, rf"^Final: +{ITERATIONS} ",
                  _lacking(guests[0], "fadd|swap", "dc_"))


PERFTEST = Suite("each tool on each transport", _perftest, nodes=2, cores=2)
UCX = Suite("ucx_perftest on its mlx5 transports", _ucx, nodes=2, cores=2,
            packages=["ucx-utils"])
