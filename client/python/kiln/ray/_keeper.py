"""The actor that keeps a node's daemon, for the fleets of all drivers."""

import threading
import time

import ray

import kiln

_CLAIM_SECONDS = 120
_SWEEP_SECONDS = 5


class Keeper:
    """Runs a daemon while that has a session or a claim, and then ends both it and itself.

    No driver owns this actor, so that one's exit cannot take the daemon from another. Sessions end
    with their processes and claims expire, so a driver that dies leaves nothing behind.
    """

    def __init__(self) -> None:
        self._daemon: kiln.LocalDaemon | None = None
        self._claim_deadlines: dict[str, float] = {}
        self._closed_fleets: set[str] = set()
        self._lock = threading.Lock()
        self._actor = ray.get_runtime_context().current_actor
        threading.Thread(target=self._sweep, daemon=True).start()

    def claim(self, fleet: str) -> tuple[str, list[kiln.Adapter]]:
        """Has a daemon run until `fleet` can connect. Returns its address and its adapters."""
        with self._lock:
            if self._daemon is None or self._sessions() is None:
                self._daemon = kiln.LocalDaemon()
            self._claim_deadlines[fleet] = time.monotonic() + _CLAIM_SECONDS
            return self._daemon.address, kiln.list_adapters(self._daemon.address)

    def release(self, fleet: str, closing: bool) -> None:
        """Drops the claim of `fleet`. If the daemon then stops, this actor dies within the call.

        Args:
            fleet: also the name of its sessions.
            closing: its sessions no longer count, although their processes may not have died yet.
        """
        with self._lock:
            self._claim_deadlines.pop(fleet, None)
            if closing:
                self._closed_fleets.add(fleet)
            self._stop_if_unused()

    def _sweep(self) -> None:
        while True:
            time.sleep(_SWEEP_SECONDS)
            with self._lock:
                self._stop_if_unused()

    def _stop_if_unused(self) -> None:
        if any(time.monotonic() < deadline for deadline in self._claim_deadlines.values()):
            return
        if any(session.name not in self._closed_fleets for session in self._sessions() or ()):
            return
        self._daemon = None
        # Unlike `exit_actor`, this works on any thread.
        ray.kill(self._actor)
        threading.Event().wait()  # With the lock held, so that no claim comes before the end.

    def _sessions(self) -> list[kiln.SessionSummary] | None:
        """None if no daemon runs."""
        try:
            return kiln.list_sessions(self._daemon.address) if self._daemon else None
        except kiln.Error as error:
            if error.code != "UNAVAILABLE":
                raise
            return None
