"""Copies and fills, within a session and from one to another."""

from typing import Literal, TypeAlias, cast

from kiln import _checks, _native
from kiln._core._array import Array, checked_source
from kiln._core._buffer import Buffer
from kiln._core._session_base import SessionBase
from kiln._core._work import Stream, Ticket, native_stream, submission
from kiln._errors import InvalidArgumentError
from kiln._interop import _client_capture, _sources
from kiln._interop._sources import Data, GpuTensor

Route: TypeAlias = Literal["device_to_device", "through_host"]

_PATTERN_BYTES = 4


def copy(
    self: SessionBase,
    source: Array,
    destination: Buffer,
    *,
    source_offset: int | None = None,
    destination_offset: int | None = None,
    count: int | None = None,
    stream: Stream | None = None,
    timed: bool = False,
    label: str = "",
) -> Ticket:
    """Copies between arrays of one dtype and shape, or between rows that do not overlap.

    The offsets and `count` are along the first axis, where the shapes may then differ. `count`
    is by default all the rest of the source.
    """
    _client_capture.refuse("a copy")
    give = checked_source(source)._layout
    take = _checks.instance("destination", destination, Buffer)._layout
    whole = source_offset is None and destination_offset is None and count is None
    take.check_takes(destination._name, give, whole=whole)
    source_bytes, size_bytes = give.check_rows(source._name, source_offset or 0, count)
    rows = give.rows - (source_offset or 0) if count is None else count
    destination_bytes, _ = take.check_rows(destination._name, destination_offset or 0, rows)
    span = (
        source._offset_bytes + source_bytes,
        destination._offset_bytes + destination_bytes,
        size_bytes,
    )
    options = submission(stream, timed, label)
    ticket = self._native.copy(source._operand(), destination._native, span, options)
    return Ticket(self, ticket)


def fill(
    self: SessionBase,
    buffer: Buffer,
    value: Data = 0,
    *,
    offset: int = 0,
    count: int | None = None,
    stream: Stream | None = None,
    timed: bool = False,
    label: str = "",
) -> Ticket:
    """Sets each element to `value`: in `count` rows from `offset` on, or in all the rest.

    The device repeats four bytes, so a wider element can only be such as 0 or -1.
    """
    _client_capture.refuse("a fill")
    pattern = _pattern_of(_checks.instance("buffer", buffer, Buffer), value)
    start, size_bytes = buffer._layout.check_rows(buffer._name, offset, count)
    options = submission(stream, timed, label)
    start += buffer._offset_bytes
    return Ticket(self, self._native.fill(buffer._native, pattern, (start, size_bytes), options))


def _pattern_of(buffer: Buffer, value: Data) -> int:
    """The four bytes that a fill repeats to make each element `value`."""
    if buffer.dtype.names and isinstance(value, int) and value == 0:
        return 0
    source = _sources.to_source(value, buffer.dtype)
    if isinstance(source, GpuTensor) or source.shape:
        raise _checks.refusal("a fill", f"one {buffer.dtype}", value)
    repeated = _sources.convert(source, buffer.dtype).tobytes() * _PATTERN_BYTES
    pattern = repeated[:_PATTERN_BYTES]
    if repeated != pattern * buffer.dtype.itemsize:
        raise InvalidArgumentError(
            f"a fill repeats {_PATTERN_BYTES} bytes, which cannot make the {buffer.dtype} "
            f"{value!r}: write {buffer._name} instead"
        )
    return int.from_bytes(pattern, "little")


def copy_across(
    source: Array,
    destination: Buffer,
    *,
    source_stream: Stream | None = None,
    destination_stream: Stream | None = None,
    through_host: bool = False,
) -> Route:
    """Copies between any two sessions, and returns when the data has arrived.

    Args:
        source: a buffer, a slice or a frame's output.
        destination: a buffer or a slice of the same dtype and shape, in another session.
        source_stream: the copy follows what this already holds; by default the session's own.
        destination_stream: the same, in the destination's session.
        through_host: does not try the direct route.

    Returns:
        The route. The data passes through this process unless the sessions are of one daemon and
        the destination's adapter can address the source's memory.
    """
    _client_capture.refuse("a copy")
    checked_source(source)
    _checks.instance("destination", destination, Buffer)
    if source._session is destination._session:
        raise InvalidArgumentError(
            f"{source._name} and {destination._name} are of one session: use Session.copy"
        )
    destination._layout.check_same(destination._name, source._layout)
    route = _native.copy_across(
        source._memory(),
        destination._native,
        (source._offset_bytes, destination._offset_bytes, source.nbytes),
        (source._stream(source_stream), native_stream(destination_stream), bool(through_host)),
    )
    source._memory()  # Another thread may have rendered over it meanwhile.
    return cast("Route", route.name)
