# SPDX-License-Identifier: GPL-2.0-or-later
"""Notes from several places become one explanation for each failure."""

import re

import pytest

from mlx5emu import paths
from mlx5emu.runtime import notes


def note(kind, cause, clue=False, label="", number=1, **packets):
    entry = {"kind": kind, "cause": cause, "message": cause, "count": 1,
             "hint": f"hint of {cause}", "type": "qp", "number": number}
    if kind not in ("local", "flush"):
        entry["packets"] = {"source": "a", "destination": "b", "qp": 2,
                            "psn": 10, "count": 1, "answer": False, **packets}
    return notes.Note(label, clue, entry)


def causes(*given):
    return [[each.entry["cause"] for each in
             story.causes + story.effects + story.flushes]
            for story in notes.join(given)]


def timeout(**packets):
    return note("unanswered", "retry-exceeded", count=4, **packets)


def test_a_clue_alone_says_nothing():
    assert causes(note("drop", "link-down", True),
                  note("flush", "stopped", True)) == []


@pytest.mark.parametrize("packets, joined", [
    ({}, True), ({"psn": 13}, True), ({"psn": 14}, False), ({"psn": 9}, False),
    ({"qp": 3}, False), ({"source": "c"}, False), ({"destination": "c"}, False),
    ({"answer": True}, False),
    ({"answer": True, "source": "b", "destination": "a", "qp": 9}, True),
])
def test_a_clue_must_be_about_the_packets_that_wait(packets, joined):
    assert causes(note("drop", "link-down", True, **packets), timeout()) == [
        ["link-down"] * joined + ["retry-exceeded"]]


def test_psns_wrap():
    assert causes(note("drop", "link-down", True, psn=1),
                  timeout(psn=0xffffff)) == [["link-down", "retry-exceeded"]]


def test_only_a_refusal_explains_a_nak():
    assert causes(note("drop", "qp-stopped", True),
                  note("refusal", "key-range"), note("rejected", "rejected")
                  ) == [["key-range", "rejected"]]


def test_flooding_is_the_last_resort():
    flood = note("drop", "unknown-mac", True)
    assert causes(flood, timeout()) == [["unknown-mac", "retry-exceeded"]]
    assert causes(flood, note("drop", "port-mtu", True), timeout()) == [
        ["port-mtu", "retry-exceeded"]]


def test_a_flush_follows_the_error_of_its_own_qp():
    assert causes(note("local", "key-range", label="node 1: "),
                  note("local", "cq-overrun", label="node 2: "),
                  note("flush", "flushed", label="node 1: "),
                  note("flush", "flushed", label="node 3: ")) == [
        ["key-range", "flushed"], ["cq-overrun"], ["flushed"]]


def test_many_of_one_cause_are_counted():
    texts = notes.condense(notes.join(
        [note("local", "key-range", number=qp) for qp in range(10)]))
    assert texts == [
        *["key-range [key-range]\n  usual cause: hint of key-range"] * 3,
        "7 more of the same [key-range]"]


def test_the_manual_has_each_cause():
    table = (paths.PROJECT / "hw/rdma/mlx5emu/ibta/causes.h.inc").read_text()
    known = re.findall(r'^CAUSE\(\w+, "([\w-]+)"', table, re.M)
    page = (paths.PROJECT / "docs/reference/notes.md").read_text()
    section = page.partition("## Causes")[2].partition("\n## ")[0]
    assert re.findall(r"^\| `([\w-]+)`", section, re.M) == known
    assert notes.VAGUE | notes.NOT_READY <= set(known)
