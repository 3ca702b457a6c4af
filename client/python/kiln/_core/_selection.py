"""Work on only some worlds, which are the rows of a buffer."""

from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kiln import _native
from kiln._core._array import Array, ScratchArray
from kiln._core._session_base import SessionBase
from kiln._core._work import Stream, Ticket, native_stream, submission
from kiln._errors import Error, InvalidArgumentError
from kiln._interop import _sources
from kiln._interop._sources import Data, Source
from kiln._layout import Layout

Operand: TypeAlias = Array | Source

_BYTE = np.dtype(np.uint8)


def to_operand(session: SessionBase | None, data: Data, dtype: np.dtype[Any] | None) -> Operand:
    """The session's own arrays stay where they are."""
    if isinstance(data, Array) and data._session is session:
        return data
    return _sources.to_source(data, dtype)


def _in_daemon(session: SessionBase, data: Operand, stream: Stream | None) -> Array:
    return data if isinstance(data, Array) else ScratchArray.holding(session, data, stream)


def _whole_buffer(session: SessionBase, data: Operand, stream: Stream | None) -> _native.Buffer:
    """The daemon takes no part of a buffer as a selection."""
    array = _in_daemon(session, data, stream)
    return array._operand() if array._is_whole else ScratchArray.copy_of(array, stream)._native


def _converted(
    integers: Array, entry: str, dtype: type[np.generic], stream: Stream | None, **args: object
) -> _native.Buffer:
    """What a kernel of _selection.slang makes of them. That is a command, which a graph repeats."""
    session, count = integers._session, integers.shape[0]
    kernels = session._kernels
    if entry not in kernels:
        source = Path(__file__).with_suffix(".slang")
        kernels[entry] = session._native.compile_file(source, {"entry": entry})
    result = ScratchArray(session, Layout((count,), np.dtype(dtype)))
    args |= {
        "count": count,
        "width_bytes": integers.dtype.itemsize,
        "integers": integers.view(np.uint8),
        "result": result,
    }
    session._native.dispatch(kernels[entry], count, args, native_stream(stream), False, "")
    return result._native


def select(
    session: SessionBase | None,
    name: str,
    count: int,
    *,
    mask: Data = None,
    indices: Data = None,
    worlds: Data = None,
) -> "Selection | None":
    """What a call's keywords choose of some worlds, as in `Buffer.write`; None without any.

    Args:
        session: whose arrays may choose. With None, the choice must be on the host.
        name: what errors call the object that has the worlds.
        count: how many it has.
        mask: a bool or an integer for each world.
        indices: the chosen worlds.
        worlds: either of those, where its dtype and size tell which.
    """
    if mask is None and indices is None and worlds is None:
        return None
    every = {"worlds": worlds, "mask": mask, "indices": indices}
    given = [keyword for keyword, value in every.items() if value is not None]
    if len(given) > 1:
        raise InvalidArgumentError(
            f"give one of worlds, mask and indices, not {' and '.join(given)}"
        )
    keyword = "indices" if isinstance(worlds, range) else given[0]
    return Selection(session, name, count, keyword, every[given[0]])


class Selection:
    """Some of an object's worlds. See `select`."""

    listed: NDArray[np.uint32] | None
    """The chosen worlds, in the order given; None if only the device knows them."""

    def __init__(
        self, session: SessionBase | None, name: str, count: int, keyword: str, value: Data
    ) -> None:
        self._owner, self._name, self._count, self._keyword = session, name, count, keyword
        self._given = given = to_operand(session, value, None)
        values = given if isinstance(given, np.ndarray) else None
        self._is_mask = self._reads_as_mask(Layout(given.shape, given.dtype), values)
        if session is None and values is None:
            raise InvalidArgumentError(f"{keyword}= of {name} must be in host memory")
        if session is not None and session._is_capturing and not isinstance(given, Array):
            raise Error(
                f"in a graph, {keyword} takes only a kiln.Buffer, which each launch reads anew",
                "FAILED_PRECONDITION",
            )
        self.listed = None if values is None else self._list(values)

    def _reads_as_mask(self, given: Layout, values: NDArray[Any] | None) -> bool:
        """Refuses what is neither a mask nor indices, or could be both.

        `values` is None if only the device knows them.
        """
        is_bool, is_integer = given.dtype.kind == "b", given.dtype.kind in "iu"
        has_one_for_each = given.shape == (self._count,)
        if self._keyword == "mask" or (
            self._keyword == "worlds" and given.dtype in (bool, np.uint8)
        ):
            if not has_one_for_each or not (is_bool or is_integer):
                raise self._refusal(given)
            if self._keyword == "worlds" and values is not None and (values > 1).any():
                raise self._ambiguity(given)
            return True
        if not given.shape and is_integer and values is not None:
            raise InvalidArgumentError(
                f"{self._keyword}= of {self._name} takes a list, not the number {values}: "
                f"use indices=[{values}]"
            )
        if len(given.shape) != 1 or not (is_integer or given.rows == 0):
            raise self._refusal(given)
        could_be_mask = has_one_for_each and (values is None or np.isin(values, (0, 1)).all())
        if self._keyword == "worlds" and could_be_mask:
            raise self._ambiguity(given)
        return False

    def _list(self, values: NDArray[Any]) -> NDArray[np.uint32]:
        if self._is_mask:
            return np.flatnonzero(values).astype(np.uint32)
        worlds, repeats = np.unique(values, return_counts=True)
        if len(worlds) < len(values):
            raise InvalidArgumentError(
                f"world {worlds[repeats > 1][0]} of {self._name} is listed more than once: if "
                "these worlds are a mask, give them as mask="
            )
        if (outside := (values < 0) | (values >= self._count)).any():
            raise InvalidArgumentError(
                f"{self._name} has {self._count} worlds, and so no world {values[outside][0]}",
                "OUT_OF_RANGE",
            )
        return values.astype(np.uint32)

    def _refusal(self, given: Layout) -> InvalidArgumentError:
        wanted = {
            "worlds": f"a bool or uint8 mask [{self._count}], or a list of indices",
            "mask": f"bools or integers [{self._count}]",
            "indices": "a list of integers",
        }[self._keyword]
        return InvalidArgumentError(f"{self._keyword}= of {self._name} takes {wanted}, not {given}")

    def _ambiguity(self, given: Layout) -> InvalidArgumentError:
        return InvalidArgumentError(
            f"worlds= of {self._name} is {given}, which could be a mask or indices: give it as "
            "mask= or as indices="
        )

    @property
    def _session(self) -> SessionBase:
        if self._owner is None:
            raise Error(
                f"the worlds of {self._name} were chosen with no session", "FAILED_PRECONDITION"
            )
        return self._owner

    def mask(self, stream: Stream | None = None) -> Array:
        """uint8 `[worlds]`, not 0 for those chosen, for the work that follows on `stream`."""
        return ScratchArray(
            self._session, Layout((self._count,), _BYTE), self._mask(stream), "worlds"
        )

    def _mask(self, stream: Stream | None) -> _native.Buffer:
        session, given = self._session, self._given
        if self.listed is not None:
            flags = np.zeros(self._count, np.uint8)
            flags[self.listed] = 1
            return _whole_buffer(session, flags, stream)
        if self._is_mask and given.dtype.itemsize == 1:
            return _whole_buffer(session, given, stream)
        if self._is_mask:
            return _converted(_in_daemon(session, given, stream), "to_mask", np.uint8, stream)
        # All of these are commands, which a graph repeats.
        mask = ScratchArray(session, Layout((self._count,), _BYTE))
        ones = ScratchArray(session, Layout(given.shape, _BYTE))
        for array, pattern in ((mask, 0), (ones, 0x01010101)):
            session._native.fill(array._native, pattern, (0, None), submission(stream))
        self._write(mask, ones, stream)
        return mask._native

    def _indices(self, given: Operand, stream: Stream | None) -> _native.Buffer:
        """A uint32 for each, for the work that follows on `stream`."""
        if given.dtype.itemsize == np.dtype(np.uint32).itemsize:
            return _whole_buffer(self._session, given, stream)
        largest = min(np.iinfo(given.dtype).max, np.iinfo(np.uint32).max)
        integers = _in_daemon(self._session, given, stream)
        return _converted(integers, "to_indices", np.uint32, stream, largest=largest)

    def _write(self, destination: Array, data: Operand, stream: Stream | None) -> Ticket | None:
        """`data` has rows that `destination` takes: one for every world, or each that is chosen."""
        listed, rows = self.listed, data.shape[0]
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
        on_host = listed is not None
        if indices is None:
            return copy_rows(
                destination, data, stream, mask=self._mask(stream), chosen_here=on_host
            )
        if indices.shape[0] == 0:
            return None
        chosen = self._indices(indices, stream)
        return copy_rows(destination, data, stream, indices=chosen, chosen_here=on_host)

    def _worlds_of_rows(self, rows: int) -> NDArray[np.intp] | None:
        """Whose each row of a write's data is. None if the host cannot tell."""
        if self.listed is not None and rows == len(self.listed):
            return self.listed.astype(np.intp)
        has_every_world = rows == self._count and (self._is_mask or self.listed is not None)
        return np.arange(rows) if has_every_world else None

    def _check_rows(self, rows: int, *allowed: int) -> None:
        if rows not in allowed:
            raise InvalidArgumentError(
                f"with these worlds, {self._name} takes {' or '.join(map(str, allowed))} rows of "
                f"data, not {rows}"
            )

    def check_one_order(self) -> None:
        """Refuses a list of all the worlds out of order, for data with a row for each listed."""
        listed = self.listed
        if listed is not None and len(listed) == self._count and (listed[1:] < listed[:-1]).any():
            raise InvalidArgumentError(
                f"all {self._count} worlds of {self._name} are listed out of order, so the data's "
                "rows could follow either order: sort them"
            )


def copy_rows(
    destination: Array,
    data: Operand,
    stream: Stream | None,
    *,
    mask: _native.Buffer | None = None,
    indices: _native.Buffer | None = None,
    chosen_here: bool = True,
) -> Ticket | None:
    """Rows that are shorter than the destination's go to the start of each.

    The client can repeat a lost copy only if it supplied the data and chose the rows. Otherwise the
    caller gets the ticket.
    """
    row_bytes = Layout(data.shape, data.dtype).row_bytes
    if row_bytes == 0 or destination.nbytes == 0:
        return None
    is_repeatable = chosen_here and not isinstance(data, Array)
    source = _in_daemon(destination._session, data, stream)
    layout = destination._layout
    rows = (
        source._offset_bytes,
        row_bytes,
        destination._offset_bytes,
        layout.row_bytes,
        layout.rows,
        mask,
        indices,
    )
    options = submission(stream, completes_write=is_repeatable)
    ticket = destination._session._native.copy_rows(
        source._operand(), destination._memory(), rows, options
    )
    return None if is_repeatable else Ticket(destination._session, ticket)
