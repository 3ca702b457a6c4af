"""Work on only some worlds, which are the rows of a buffer."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from kiln import _native, _sources
from kiln._array import Array
from kiln._errors import Error, InvalidArgumentError
from kiln._layout import Layout
from kiln._sources import Data, Source
from kiln._work import Stream, native_stream

if TYPE_CHECKING:
    from kiln._buffer import Buffer
    from kiln._session import Session

type Operand = Array | Source

_MASK_DTYPES = (np.dtype(np.bool_), np.dtype(np.uint8))
_DEVICE_INDEX_DTYPES = (np.dtype(np.int32), np.dtype(np.uint32))


def to_operand(session: "Session", data: Data, dtype: np.dtype[Any] | None) -> Operand:
    """The session's own arrays stay where they are."""
    if isinstance(data, Array) and data._session is session:
        return data
    return _sources.to_source(data, dtype)


def _in_daemon(session: "Session", data: Operand, stream: Stream | None) -> Array:
    if isinstance(data, Array):
        return data
    buffer = session.buffer(shape=data.shape, dtype=data.dtype)
    buffer._write(data, 0, native_stream(stream))
    return buffer


def _whole_buffer(session: "Session", data: Operand, stream: Stream | None) -> _native.Buffer:
    """The daemon takes no part of a buffer as a selection."""
    array = _in_daemon(session, data, stream)
    if array._is_whole:
        return array._operand()
    copy = session.buffer(shape=array.shape, dtype=array.dtype)
    session.copy(array, copy, stream=stream)
    return copy._native


class Selection:
    """A `worlds=` argument for object `name`, which has `count` of them."""

    listed: NDArray[np.uint32] | None
    """The chosen worlds, in the order given; None if only the device knows them."""

    def __init__(self, session: "Session", worlds: Data, name: str, count: int) -> None:
        self._session, self._name, self._count = session, name, count
        self._given = given = to_operand(session, worlds, None)
        layout = Layout(given.shape, given.dtype)
        on_host = isinstance(given, np.ndarray)
        self._is_mask = given.dtype in _MASK_DTYPES
        if self._is_mask:
            valid = given.shape == (count,)
        elif on_host:
            valid = len(given.shape) == 1 and (given.dtype.kind in "iu" or layout.rows == 0)
        else:
            valid = len(given.shape) == 1 and given.dtype in _DEVICE_INDEX_DTYPES
        if isinstance(given, np.ndarray) and not given.shape and given.dtype.kind in "iu":
            raise InvalidArgumentError(
                f"the worlds of {name} are a list or a mask, not the number {given}: use [{given}]"
            )
        if not valid:
            raise InvalidArgumentError(
                f"the worlds of {name} are a bool or uint8 mask [{count}], or a list of "
                f"{'indices' if on_host else 'int32 or uint32 indices'}, not {layout}"
            )
        if session._is_capturing and not isinstance(given, Array):
            raise Error(
                "in a graph, worlds takes only a kiln.Buffer, which each launch reads anew",
                "FAILED_PRECONDITION",
            )
        self.listed = self._checked_list(given) if isinstance(given, np.ndarray) else None

    def _checked_list(self, given: NDArray[Any]) -> NDArray[np.uint32]:
        # Indices in a uint8 array would pass for a mask, and a mask of integers for indices.
        if self._is_mask and (given > 1).any():
            raise InvalidArgumentError(
                f"the uint8 worlds of {self._name} are a mask of 0 and 1, but hold {given.max()}: "
                "use .astype(int) for indices, or .astype(bool) for a mask"
            )
        listed = np.flatnonzero(given) if self._is_mask else given
        worlds, repeats = np.unique(listed, return_counts=True)
        if len(worlds) < len(listed):
            raise InvalidArgumentError(
                f"world {worlds[repeats > 1][0]} of {self._name} is listed more than once: if "
                "these worlds are a mask, use .astype(bool)"
            )
        if (outside := (listed < 0) | (listed >= self._count)).any():
            raise InvalidArgumentError(
                f"{self._name} has {self._count} worlds, and so no world {listed[outside][0]}",
                "OUT_OF_RANGE",
            )
        return listed.astype(np.uint32)

    def mask(self, stream: Stream | None) -> _native.Buffer:
        """A byte for each world, for the work that follows on `stream`."""
        session = self._session
        if self._is_mask:
            return _whole_buffer(session, self._given, stream)
        if self.listed is not None:
            flags = np.zeros(self._count, np.uint8)
            flags[self.listed] = 1
            return _whole_buffer(session, flags, stream)
        # All of these are commands, which a graph repeats.
        mask = session.buffer(shape=self._count, dtype=np.uint8)
        ones = session.buffer(shape=self._given.shape, dtype=np.uint8)
        session.fill(mask, 0, stream=stream)
        session.fill(ones, 1, stream=stream)
        self.write(mask, ones, stream)
        return mask._native

    def write(self, destination: "Buffer", data: Operand, stream: Stream | None) -> None:
        """`data` has rows that `destination` takes: one for every world, or each that is chosen."""
        session, listed, rows = self._session, self.listed, data.shape[0]
        indices: Operand | None = None
        if listed is None and not self._is_mask:
            self._check_rows(rows, self._given.shape[0])
            indices = self._given
        elif listed is None:
            self._check_rows(rows, self._count)
        elif rows == len(listed):
            self.check_one_order()
            indices = listed
        else:
            self._check_rows(rows, self._count, len(listed))
            if isinstance(data, np.ndarray):
                data, indices = data[listed], listed
        if indices is None:
            copy_rows(destination, data, stream, mask=self.mask(stream))
        elif indices.shape[0]:
            copy_rows(destination, data, stream, indices=_whole_buffer(session, indices, stream))

    def _check_rows(self, rows: int, *allowed: int) -> None:
        if rows not in allowed:
            raise InvalidArgumentError(
                f"with these worlds, {self._name} takes {' or '.join(map(str, allowed))} rows of "
                f"data, not {rows}"
            )

    def check_one_order(self) -> None:
        """For data with a row for each that is listed."""
        listed = self.listed
        if listed is not None and len(listed) == self._count and (listed[1:] < listed[:-1]).any():
            raise InvalidArgumentError(
                f"all {self._count} worlds of {self._name} are listed out of order, so the data's "
                "rows could follow either order: sort them"
            )


def copy_rows(
    destination: "Buffer",
    data: Operand,
    stream: Stream | None,
    *,
    mask: _native.Buffer | None = None,
    indices: _native.Buffer | None = None,
) -> None:
    """Rows that are shorter than the destination's go to the start of each."""
    row_bytes = Layout(data.shape, data.dtype).row_bytes
    if row_bytes == 0 or destination.nbytes == 0:
        return
    source = _in_daemon(destination._session, data, stream)
    _native.copy_rows(
        destination._session._native,
        source._operand(),
        source._offset_bytes,
        row_bytes,
        destination._native,
        destination._offset_bytes,
        destination._layout.row_bytes,
        destination._layout.rows,
        mask,
        indices,
        native_stream(stream),
    )
