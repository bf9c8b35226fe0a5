# SPDX-License-Identifier: GPL-2.0-or-later
"""Usage: tracepoints.py COMMAND...

Prints, as JSON, how often each tracepoint of mlx5_core has fired during the
command, according to ftrace, perf and BPF. Each of them begins later than the
next, and ends earlier.
"""

import json
import os
import re
import struct
import subprocess
import sys
from pathlib import Path

import bpf  # type: ignore

TRACING = Path("/sys/kernel/debug/tracing")
EVENTS = TRACING / "events/mlx5"
PERF_TRACEPOINT, PERF_ATTRIBUTE_BYTES = 2, 64


def attach_program(name: str) -> int:
    """It returns 0, and Linux counts its runs."""
    program: int = bpf.load(bpf.RAW_TRACEPOINT, [bpf.op(bpf.SET)])
    bpf.bpf(bpf.RAW_TRACEPOINT_OPEN, "QI", name.encode(), program)
    return program


def open_counters(name: str) -> list[int]:
    attributes = struct.pack("IIQ48x", PERF_TRACEPOINT, PERF_ATTRIBUTE_BYTES,
                             int((EVENTS / name / "id").read_text()))
    return [bpf.call("perf_event_open", attributes, -1, cpu, -1, 0)
            for cpu in os.sched_getaffinity(0)]


def main() -> None:
    names = [path.name for path in EVENTS.iterdir() if path.is_dir()]
    Path("/proc/sys/kernel/bpf_stats_enabled").write_text("1")
    programs = {name: attach_program(name) for name in names}
    counters = {name: open_counters(name) for name in names}
    (TRACING / "trace").write_text("")
    (EVENTS / "enable").write_text("1")
    try:
        subprocess.run(sys.argv[1:], stdout=sys.stderr, check=True)
    finally:
        (EVENTS / "enable").write_text("0")
    trace = (TRACING / "trace").read_text()
    print(json.dumps({name: [
        trace.count(f": {name}: "),
        sum(struct.unpack("Q", os.read(counter, 8))[0]
            for counter in counters[name]),
        int(re.findall(r"run_cnt:\s+(\d+)", Path(
            f"/proc/self/fdinfo/{programs[name]}").read_text())[0])
    ] for name in names}))


if __name__ == "__main__":
    main()
