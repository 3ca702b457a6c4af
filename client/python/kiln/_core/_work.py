"""Streams, events, and the work that is submitted to them."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from kiln import _checks, _native
from kiln._core._resource import Resource, object_name
from kiln._core._session_base import SessionBase
from kiln._interop import _client_capture


class Stream(Resource[_native.Stream]):
    """Runs its work in order, and waits for other streams only where an `Event` says so."""


def native_stream(stream: Stream | None) -> _native.Stream | None:
    return None if stream is None else _checks.instance("stream", stream, Stream)._native


@contextlib.contextmanager
def setup_stream(session: SessionBase) -> Iterator[Stream]:
    """A stream for a new object's data. It waits for no other work, and is waited for."""
    yield Stream(session, _native.setup_stream(), "the setup stream")
    session._native.finish_setup()


# The last argument of each native command: the C++ client's `SubmitOptions`.
Submission: TypeAlias = tuple[_native.Stream | None, bool, str, bool]


def submission(
    stream: Stream | None, timed: bool = False, label: str = "", completes_write: bool = False
) -> Submission:
    text = _checks.text("label", label) if label else ""
    return native_stream(stream), bool(timed), text, completes_write


class StepTime(NamedTuple):
    """The device's time for a command that has a label."""

    label: str
    device_ns: int


@dataclass(frozen=True)
class Completion:
    """What is known of work that has finished."""

    device_ns: int | None
    """The device's time for it, if it was submitted with `timed=True`."""
    steps: tuple[StepTime, ...] = ()
    """With it, those of its labelled commands, in the order in which they were made."""


_UNTIMED = Completion(None)


def completion_from(times: tuple[int, list[tuple[str, int]]] | None) -> Completion:
    if times is None:
        return _UNTIMED
    device_ns, steps = times
    return Completion(device_ns, tuple(map(StepTime._make, steps)))


class Ticket:
    """Submitted work. It may be dropped: the session's next wait or read then raises a failure."""

    __slots__ = ("_native", "_session")

    def __init__(self, session: SessionBase, native: _native.Ticket) -> None:
        self._session = session
        self._native = native

    @property
    def number(self) -> int:
        """Grows with each submission of the session. It is 0 for work that was captured."""
        return self._native.number

    def wait(self) -> Completion:
        """Waits for the work, and raises its failure."""
        _client_capture.refuse("a wait")
        times = self._native.wait()
        return _UNTIMED if times is None else completion_from(times)  # The hot path saves a call.

    def done(self) -> bool:
        """Whether `wait` would return at once."""
        return self._native.done()


class Event(Resource[_native.Event]):
    """The place in a stream where it was last recorded. See `Session.event`.

    Until then it counts as reached. If a fault loses that record, waiting for it raises ABORTED.
    """

    def record(self, *, stream: Stream | None = None) -> Ticket:
        """Makes it stand for the end of what the stream already holds. Does not wait."""
        _client_capture.refuse("an event's record")
        ticket = self._session._native.record_event(self._native, submission(stream))
        return Ticket(self._session, ticket)

    def wait(self) -> None:
        """Waits until it is reached, and raises the failures of finished work, as a read does."""
        _client_capture.refuse("a wait")
        self._native.wait()

    def done(self) -> bool:
        """Whether `wait` would return at once."""
        return self._native.done()

    def elapsed_ns_since(self, start: "Event") -> int:
        """Waits for both events, which are timed and recorded. 0 if this one came first."""
        _client_capture.refuse("a wait")
        return self._native.elapsed_ns_since(_checks.instance("start", start, Event)._native)


def stream(self: SessionBase, *, label: str = "") -> Stream:
    """Makes a stream. Events order it with others."""
    label = _checks.text("label", label)
    return Stream(self, self._native.create_stream(label), object_name("stream", label))


def event(self: SessionBase, *, timed: bool = False, label: str = "") -> Event:
    """Makes an event. If it is `timed`, each record notes the device's time."""
    return Event(self, self._native.create_event(locals()), object_name("event", label))


def wait_event(self: SessionBase, event: Event, *, stream: Stream | None = None) -> Ticket:
    """Holds back the stream's later work, but not the caller, until the event's last record."""
    _client_capture.refuse("a wait")
    native = _checks.instance("event", event, Event)._native
    return Ticket(self, self._native.wait_event(native, submission(stream)))
