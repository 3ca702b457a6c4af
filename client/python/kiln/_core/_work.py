"""Streams, events, graphs, and the work that is submitted to them."""

import contextlib
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from kiln import _checks, _native
from kiln._core._resource import Resource, object_name
from kiln._core._session_base import SessionBase
from kiln._errors import Error
from kiln._interop import _client_capture
from kiln._typing import override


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


class Graph(Resource[_native.Graph]):
    """Captured commands, which one launch runs. See `Session.capture`."""

    def __init__(self, session: SessionBase, label: str) -> None:
        super().__init__(session, None, object_name("graph", label))
        self._captured = False

    def _finish(self, native: _native.Graph) -> None:
        self._held = native
        self._captured = True

    @override
    def _absence(self) -> Error:
        if self._captured:
            return super()._absence()
        return Error(f"the capture of {self._name} has not ended, or failed", "FAILED_PRECONDITION")

    def launch(
        self,
        *,
        args: Mapping[str, Mapping[str, object]] | None = None,
        threads: Mapping[str, int | Sequence[int]] | None = None,
        stream: Stream | None = None,
        timed: bool = False,
        label: str = "",
    ) -> Ticket:
        """Submits the commands. Frames that were captured then show what this launch draws.

        Args:
            args: for this launch alone, other arguments of dispatches, by their labels. Those that
                are left out stay as they were captured, as must the textures that are written.
            threads: the same for their threads.
            stream: by default the session's own.
            timed: asks for `Completion.device_ns` and `Completion.steps`.
            label: what errors and timings call the launch.
        """
        _client_capture.refuse("a launch")
        changes = () if args is None and threads is None else _changes(args, threads)
        return Ticket(self._session, self._native.launch(changes, submission(stream, timed, label)))


def _changes(
    args: Mapping[str, object] | None, threads: Mapping[str, object] | None
) -> list[tuple[str, object, object]]:
    args, threads = _checks.by_name("args", args), _checks.by_name("threads", threads)
    for step, changed in args.items():
        if not isinstance(changed, Mapping):
            raise _checks.refusal(
                f"args[{step!r}]", "the arguments of the step with that label", changed
            )
    return [(step, args.get(step), threads.get(step)) for step in args | threads]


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


@contextlib.contextmanager
def capture(self: SessionBase, *, label: str = "") -> Iterator[Graph]:
    """Records this thread's commands, renders included, and runs none.

    After the `with` block, its graph can be launched. Arguments are fixed when they are
    captured; buffers' contents are not. Transfers and waits are refused within the block.
    Each stream that the commands name becomes a branch, and events order the branches.
    """
    label = _checks.text("label", label)
    graph = Graph(self, label)
    thread = threading.get_ident()
    capture = self._native.begin_capture()
    try:
        self._capturing_threads.add(thread)
        yield graph
        graph._finish(capture.end(label))
    finally:
        self._capturing_threads.discard(thread)
        capture.discard()
