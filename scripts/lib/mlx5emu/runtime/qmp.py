# SPDX-License-Identifier: GPL-2.0-or-later
"""Blocking calls to qemu.qmp. Import this after pylibs.load(pylibs.QMP).

The library's own wrapper puts no time limit on connecting, and reads events
only during a call. So its event loop gets a thread here.
"""

import asyncio
import socket
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

from qemu.qmp import ExecuteError, QMPClient, QMPError

from ..steps import Failure

# The lists of an adapter's objects can be long.
MAX_REPLY = 1 << 30
# connect() fails an assertion if QEMU ends just after the handshake.
HUNG_UP = (QMPError, EOFError, OSError, AssertionError)

_loop = asyncio.new_event_loop()
threading.Thread(target=_loop.run_forever, daemon=True).start()


def _submit(call: Coroutine[Any, Any, Any]) -> "Future[Any]":
    return asyncio.run_coroutine_threadsafe(call, _loop)


class Monitor:
    """`next_wait` gives the length of each wait, or raises to end a call."""

    def __init__(self, port: socket.socket,
                 next_wait: Callable[[], float]) -> None:
        self._port, self._next_wait = port, next_wait
        self._client = QMPClient(readbuflen=MAX_REPLY)
        self._connected = _submit(self._client.connect(port.dup()))

    def _result(self, future: "Future[Any]") -> Any:
        while not future.done():
            wait([future], self._next_wait())
        return future.result()

    def execute(self, command: str, **arguments: object) -> Any:
        """Raises ConnectionError if QEMU has ended."""
        try:
            self._result(self._connected)
            return self._result(
                _submit(self._client.execute(command, arguments)))
        except ExecuteError as error:
            raise Failure(f"{command}: {error}") from error
        except HUNG_UP as error:
            raise ConnectionError(error) from error

    def take_events(self) -> list[object]:
        """The names of those since the last call."""
        async def take() -> list[object]:
            return [event["event"] for event in self._client.events.clear()]

        return list(_submit(take()).result())

    def close(self) -> None:
        # So that the library does not wait for a QEMU that hangs
        self._port.shutdown(socket.SHUT_RDWR)
        wait([self._connected])
        with suppress(*HUNG_UP):
            _submit(self._client.disconnect()).result()
