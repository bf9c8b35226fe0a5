# SPDX-License-Identifier: GPL-2.0-or-later
"""The last line of a terminal: how far the work is, and how much is left."""

import shutil
import sys
import threading
import time
from typing import TextIO

ERASE = "\r\033[K"
# An estimate from less than this is a guess.
SETTLE_SECONDS = 3

_lock = threading.RLock()
# The innermost is on show.
_open: list["Progress"] = []


def _draw(text: str = "") -> None:
    if _open and sys.stderr.isatty():
        width = shutil.get_terminal_size().columns - 1
        plain = "".join(filter(str.isprintable, text))
        print(ERASE + plain[:width], end="", file=sys.stderr, flush=True)


def write(text: str, file: TextIO | None = None) -> None:
    """Print lines above the progress, from any thread."""
    with _lock:
        _draw()
        print(text, file=file, flush=True)


def _clock(seconds: float) -> str:
    return f"{seconds // 60:.0f}:{int(seconds % 60):02}"


class Progress:
    """A context manager. Without a terminal it shows nothing."""

    def __init__(self, total: int = 0, unit: str = "") -> None:
        self.done, self.total, self.detail = 0, total, ""
        self._unit = unit
        self._started = self._advanced = time.monotonic()
        self._ended = threading.Event()

    def __enter__(self) -> "Progress":
        with _lock:
            _open.append(self)
        if sys.stderr.isatty():
            threading.Thread(target=self._tick, daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        with _lock:
            _draw()
            _open.remove(self)
            self._ended.set()

    def _tick(self) -> None:
        while not self._ended.wait(1):
            with _lock:
                if _open[-1:] == [self]:
                    _draw(str(self))

    def reach(self, done: int, total: int) -> None:
        if done != self.done:
            self._advanced = time.monotonic()
        self.done, self.total = done, total

    def advance(self, detail: str = "") -> None:
        with _lock:
            self.reach(self.done + 1, self.total)
            self.detail = detail

    def __str__(self) -> str:
        elapsed = time.monotonic() - self._started
        words = [f"  {_clock(elapsed)}"]
        if self.total:
            words.append(f"{self.done}{self._unit or f'/{self.total}'}")
        if 0 < self.done < self.total and elapsed >= SETTLE_SECONDS:
            pace = (self._advanced - self._started) / self.done
            if (left := pace * self.total - elapsed) > 0:
                words.append(f"about {_clock(left)} left")
        return "  ".join([*words, self.detail])
