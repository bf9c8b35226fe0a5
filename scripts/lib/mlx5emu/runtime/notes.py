# SPDX-License-Identifier: GPL-2.0-or-later
"""Why RDMA work has failed, joined from what each adapter and switch saw."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from ..steps import Failure, say
from . import reports
from .machine import ADAPTER
from .vm import Guest

PSNS = 1 << 24

# A QP that has not moved in this time is taken to hang.
SECOND_LOOK_SECONDS = 0.5

SHOWN_PER_CAUSE = 3
SHOWN_PER_PART = 4

# These say that something went missing, but not why.
VAGUE = {"unknown-mac", "answer-lost", "stray-answer"}
# A responder answers these with an RNR NAK.
NOT_READY = {"no-receive", "receive-unannounced", "page-fault"}


@dataclass(frozen=True)
class Witness:
    """An adapter or a switch"""

    label: str
    path: str
    qmp: Callable[..., Any]

    def look(self, name: str) -> list["Note"]:
        return [Note(self.label, name == "clues", entry) for entry
                in self.qmp("qom-get", path=self.path, property=name)]

    def clear(self, name: str) -> None:
        self.qmp("qom-set", path=self.path, property=name, value=[])

    def take(self, name: str) -> list["Note"]:
        if found := self.look(name):
            self.clear(name)
        return found


@dataclass(frozen=True, eq=False)
class Note:
    label: str
    is_clue: bool
    # As docs/reference/notes.md describes it
    entry: dict[str, Any]

    def __str__(self) -> str:
        count = self.entry["count"]
        return (self.label + str(self.entry["message"]) +
                (f" ({count} times)" if count > 1 else ""))

    @property
    def queue(self) -> tuple[object, ...]:
        return self.label, *map(self.entry.get, ("function", "type", "number"))

    @property
    def progress(self) -> tuple[object, ...]:
        """It differs once the queue has moved on."""
        return (self.queue, self.entry["cause"],
                self.entry.get("packets", {}).get("psn", self.entry["message"]))

    @property
    def route(self) -> tuple[str, str] | None:
        """From the requester to the responder, whichever way its packet went"""
        if not (packets := self.entry.get("packets")):
            return None
        ends = packets["source"], packets["destination"]
        return ends[::-1] if packets["answer"] else ends

    def explains(self, effect: "Note") -> bool:
        """`effect` is a requester's, and has the same route."""
        seen, sent = self.entry["packets"], effect.entry["packets"]
        if not seen["answer"] and seen["qp"] != sent["qp"]:
            return False
        if effect.entry["kind"] == "rejected":
            return bool(self.entry["kind"] == "refusal")
        if effect.entry["cause"].startswith("rnr-"):
            return self.entry["cause"] in NOT_READY
        return bool((seen["psn"] - sent["psn"]) % PSNS < sent["count"])


@dataclass
class Explanation:
    """A failure: where it began, and what became of it"""

    causes: list[Note]
    effects: list[Note] = field(default_factory=list)
    flushes: list[Note] = field(default_factory=list)

    @property
    def cause(self) -> str:
        return str(self.causes[0].entry["cause"])

    def __str__(self) -> str:
        first, *others = self.causes
        lines = [f"{first} [{self.cause}]"]
        for word, part in (("and", others), ("so", self.effects),
                           ("then", self.flushes)):
            lines += [f"{word} {note}" for note in part[:SHOWN_PER_PART]]
            if len(part) > SHOWN_PER_PART:
                lines.append(f"{word} {len(part) - SHOWN_PER_PART} more")
        return "\n  ".join([*lines, f"usual cause: {first.entry['hint']}"])


def _causes_of(effect: Note, on_its_route: Sequence[Note]) -> list[Note]:
    """The most telling one is first."""
    found = sorted((note for note in on_its_route if note.explains(effect)),
                   key=lambda note: (note.is_clue,
                                     note.entry["cause"] in VAGUE))
    return found[:1] + [note for note in found[1:]
                        if note.entry["cause"] != "unknown-mac"]


def join(notes: Sequence[Note]) -> list[Explanation]:
    """One for each failure. A clue counts only if it explains a note."""
    def of_kind(*kinds: str) -> Iterator[Note]:
        return (note for note in notes if note.entry["kind"] in kinds)

    on_route = defaultdict(list)
    for note in of_kind("refusal", "drop"):
        on_route[note.route].append(note)

    joined = {note: Explanation([note])
              for note in of_kind("refusal", "drop", "local")
              if not note.is_clue}
    for effect in of_kind("rejected", "unanswered"):
        if causes := effect.route and _causes_of(effect,
                                                 on_route[effect.route]):
            story = joined.setdefault(causes[0], Explanation(causes[:1]))
            story.effects.append(effect)
            story.causes += [note for note in causes
                             if note not in joined and note not in story.causes]
        else:
            joined[effect] = Explanation([effect])

    # A drop or a race ends no QP, and so any other note is the better match.
    ended = {note.queue: story for harmless in (True, False)
             for story in joined.values()
             for note in story.causes + story.effects
             if harmless == (note.entry["kind"] == "drop")}
    for flush in of_kind("flush"):
        if flush.entry["cause"] == "flushed" and flush.queue in ended:
            ended[flush.queue].flushes.append(flush)
        elif not flush.is_clue:
            joined[flush] = Explanation([flush])
    return list(joined.values())


def _adapters(guest: Guest, guests: Sequence[Guest]) -> list[Witness]:
    present = reports.adapters(guest)
    named = [adapter.name for adapter in present] != [ADAPTER]
    return [Witness(reports.of_node(guest, guests,
                                    f"{adapter.name}: " if named else ""),
                    adapter.path, guest.qmp) for adapter in present]


def _switches(guests: Sequence[Guest]) -> list[Witness]:
    switches = guests[0].switches
    return [Witness(f"{name}: ", path, switches.qmp)
            for path, name in switches.names().items()] if switches else []


def _hangs(adapters: Sequence[Witness]) -> list[Note]:
    def look() -> list[Note]:
        return [note for adapter in adapters
                if adapter.qmp("query-status")["running"]
                for note in adapter.look("waits")]

    if not (before := {note.progress for note in look()}):
        return []
    time.sleep(SECOND_LOOK_SECONDS)
    return [note for note in look() if note.progress in before]


def _answering(ask: Callable[[], list[Any]]) -> list[Any]:
    """The run may have failed because a QEMU has."""
    with suppress(Failure, OSError):
        return ask()
    return []


def take(guests: Sequence[Guest], hangs: bool = True) -> list[Explanation]:
    """All since the last call, and with `hangs`, what is stuck now."""
    adapters = [adapter for guest in guests
                for adapter in _answering(partial(_adapters, guest, guests))]
    # These come first, as a QP that ends meanwhile leaves its note.
    stuck = _answering(partial(_hangs, adapters)) if hangs else []
    return join([*(note for witness in adapters + _switches(guests)
                   for name in ("notes", "clues")
                   for note in _answering(partial(witness.take, name))),
                 *stuck])


def forget(guests: Sequence[Guest]) -> None:
    """A boot may leave some, and a saved machine has none."""
    for witness in [*(adapter for guest in guests
                      for adapter in _adapters(guest, guests)),
                    *_switches(guests)]:
        witness.clear("notes")
        witness.clear("clues")


def condense(explanations: Sequence[Explanation]) -> list[str]:
    """Many QPs tend to make one mistake."""
    seen: Counter[str] = Counter()
    texts = []
    for each in explanations:
        seen[each.cause] += 1
        if seen[each.cause] <= SHOWN_PER_CAUSE:
            texts.append(str(each))
    return texts + [f"{count - SHOWN_PER_CAUSE} more of the same [{cause}]"
                    for cause, count in seen.items() if count > SHOWN_PER_CAUSE]


def show(guests: Sequence[Guest]) -> None:
    """Print those of guests that are done."""
    for guest in guests:
        guest.extend_time(reports.EXTRA_SECONDS)
    for text in condense(take(guests)):
        say(f"note: {text}")
