"""Keeps a `SceneRenderer` drawing through forks, neighbours' faults and the loss of its daemon."""

from __future__ import annotations

import contextlib
import os
import sys
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

import kiln
from kiln.mujoco._standin import _devices

if TYPE_CHECKING:
    import mujoco

    from kiln.mujoco._classic import SceneRenderer

_Result = TypeVar("_Result")

# Before each next try. Together they outlast a daemon's restart.
_PAUSES_SECONDS = (0, 0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.6, 3.2)

lock = threading.RLock()
"""Whoever uses a client holds this. A fault aborts all of a session's work, but whichever thread
resumes first would hide that from the others. A fork waits for it, and so copies nothing half done.
"""


class _Connection:
    """This process's session on one device. It outlasts contexts, so a reset finds its assets."""

    def __init__(self, ordinal: int) -> None:
        self.ordinal = ordinal
        self.session: kiln.Session | None = _devices.connect(ordinal)
        self.is_aborted = False


_connections: dict[int, _Connection] = {}


def _leave_sessions_to_the_parent() -> None:
    for connection in _connections.values():
        connection.session = None
    lock.release()


os.register_at_fork(
    before=lock.acquire, after_in_parent=lock.release, after_in_child=_leave_sessions_to_the_parent
)


class RenderClient:
    """Has what `mjr_makeContext` takes from `model`, on the device of a GL context."""

    renderer: SceneRenderer
    """Only for calls that do not reach the daemon. The others go through `run`."""

    def __init__(self, model: mujoco.MjModel, device_id: int) -> None:
        # Importing it takes time, which a program that only simulates need not spend.
        from kiln.mujoco._classic import SceneRenderer  # noqa: PLC0415

        ordinal = _devices.ordinal_for(device_id)
        if ordinal not in _connections:
            _connections[ordinal] = _Connection(ordinal)
        self._connection = _connections[ordinal]
        self.renderer, self._session = self._persist(
            lambda session: (SceneRenderer(session, model), session)
        )

    def run(self, call: Callable[[SceneRenderer], _Result]) -> _Result:
        """Makes a call that does no harm if it is repeated."""

        def on(session: kiln.Session) -> _Result:
            if session is not self._session:
                self.renderer, self._session = self.renderer.moved_to(session), session
            return call(self.renderer)

        return self._persist(on)

    def release(self, is_finalizing: Callable[[], bool] = sys.is_finalizing) -> None:
        """Takes the lock itself, and neither waits nor fails: what it leaves is collected.

        Destructors call this, on any thread, even one that the lock's holder is waiting for.
        """
        if is_finalizing() or not lock.acquire(blocking=False):
            return
        try:
            with contextlib.suppress(kiln.Error):
                if self._session is self._connection.session:
                    self.renderer.release()
        finally:
            lock.release()

    def _persist(self, call: Callable[[kiln.Session], _Result]) -> _Result:
        connection, failures = self._connection, 0
        while True:
            try:
                if connection.session is None:
                    connection.session = _devices.connect(connection.ordinal)
                elif connection.is_aborted:
                    connection.session.resume()
                connection.is_aborted = False
                return call(connection.session)
            except kiln.Error as error:
                if error.code == "ABORTED":
                    connection.is_aborted = True
                elif error.code != "UNAVAILABLE":
                    raise
                elif connection.session is not None:
                    connection.session.abort()
                    connection.session = None
                if failures == len(_PAUSES_SECONDS):
                    raise
            time.sleep(_PAUSES_SECONDS[failures])
            failures += 1
