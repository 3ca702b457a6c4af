"""Streams, graphs, and the work that is submitted to them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from kiln import _checks, _client_capture, _native
from kiln._errors import Error
from kiln._resource import Resource

if TYPE_CHECKING:
    from kiln._session import Session


class Stream(Resource[_native.Stream]):
    """Runs its work in order, and does not wait for other streams. See `Session.stream`."""


def native_stream(stream: Stream | None) -> _native.Stream | None:
    return None if stream is None else _checks.instance("stream", stream, Stream)._native


@dataclass(frozen=True)
class Completion:
    """What is known of work that has finished."""

    device_ns: int | None
    """The device's time for it, if it was submitted with `timed=True`."""


_UNTIMED = Completion(None)


class Ticket:
    """Submitted work. It may be dropped: the session's next wait or read then raises a failure."""

    __slots__ = ("_native", "_session")

    def __init__(self, session: "Session", native: _native.Ticket) -> None:
        self._session = session
        self._native = native

    @property
    def number(self) -> int:
        """Grows with each submission of the session. It is 0 for work that was captured."""
        return self._native.number

    def wait(self) -> Completion:
        """Waits for the work, and raises its failure."""
        _client_capture.refuse("a wait")
        device_ns = self._native.wait()
        return _UNTIMED if device_ns is None else Completion(device_ns)

    def done(self) -> bool:
        """Whether `wait` would return at once."""
        return self._native.done()


class Graph(Resource[_native.Graph]):
    """Captured commands, which one launch runs in order. See `Session.capture`."""

    def __init__(self, session: "Session") -> None:
        super().__init__(session, None, "the graph")
        self._captured = False

    def _finish(self, native: _native.Graph) -> None:
        self._held = native
        self._captured = True

    def _absence(self) -> Error:
        if self._captured:
            return super()._absence()
        return Error("the graph's capture has not ended, or failed", "FAILED_PRECONDITION")

    def launch(self, *, stream: Stream | None = None, timed: bool = False) -> Ticket:
        """Submits the commands. Frames that were captured then show what this launch draws."""
        _client_capture.refuse("a launch")
        return Ticket(self._session, self._native.launch(native_stream(stream), bool(timed)))
