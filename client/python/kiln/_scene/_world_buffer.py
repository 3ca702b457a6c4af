"""The buffers through which a scene's worlds differ."""

from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln import _native
from kiln._core._buffer import Buffer
from kiln._core._selection import Selection, to_operand
from kiln._core._session_base import SessionBase
from kiln._core._work import Stream, Ticket
from kiln._interop._sources import Data
from kiln._layout import Layout
from kiln._scene._read_log import ReadLog, is_as_added
from kiln._typing import override


class WorldBuffer(Buffer):
    """A value for each instance, material or light of each world. See `Scene`.

    Its second axis is the scene's capacity for them, which is usually more than are in use. So
    `write` also takes data with a shorter second axis, and leaves the rest as it is. When the scene
    has outgrown it and is asked for it again, it widens and keeps its values. Its slices, and
    graphs that use it, then raise; and it cannot widen while a view of it lives.

    A free place holds a value that means "as added", which as a float is NaN. So writing back an
    older copy leaves alone what has been added there since. So does writing back a copy from
    `numpy` whose column has gone to a new thing, if that column is exactly as it was read.
    """

    fields: Mapping[str, slice]
    """Where each parameter lies along the last axis, if it holds several."""

    def __init__(
        self,
        session: SessionBase,
        array: _native.Array,
        fields: Mapping[str, slice],
        reads: ReadLog,
    ) -> None:
        layout = Layout.checked(array.shape, array.dtype)
        super().__init__(session, array.buffer(), layout, array.name)
        self.fields = MappingProxyType(fields)
        self._reads = reads
        self._scene_dtype = layout.dtype
        self._may_be_outgrown = False
        # The columns that an older copy may show as free although they are not; None if unknown.
        self._taken: NDArray[np.bool_] | None = np.zeros(0, np.bool_)

    def _note_addition(self) -> None:
        self._may_be_outgrown = True
        self._taken = None

    def _follow(self, ask_scene: Callable[[], _native.Array]) -> None:
        """Takes on the scene's present buffer, so that this object's holders go on with that."""
        # First, since another thread may add meanwhile.
        self._may_be_outgrown = False
        try:
            array = ask_scene()
            if tuple(array.shape) != self.shape:
                layout = Layout.checked(array.shape, array.dtype)
                super().__init__(self._session, array.buffer(), layout, array.name)
        except BaseException:
            self._may_be_outgrown = True
            raise

    @override
    def numpy(
        self, *, out: NDArray[Any] | None = None, stream: Stream | None = None
    ) -> NDArray[Any]:
        values = super().numpy(out=out, stream=stream)
        if self.dtype == self._scene_dtype and values.size:
            self._reads.note_read(values, self._first_world)
        return values

    @property
    def _first_world(self) -> int:
        return self._offset_bytes // self._layout.row_bytes

    def _peek(self, stream: Stream | None = None) -> NDArray[Any]:
        """A read that the program never sees, and so cannot write back."""
        return super().numpy(stream=stream)

    @override
    def _write_rows(
        self, data: Data, offset: int | None, selection: Selection | None, stream: Stream | None
    ) -> Ticket | None:
        if isinstance(data, np.ndarray):
            data = self._narrowed(data)
        if self._reads.has_stale_reads and self.dtype == self._scene_dtype:
            # Converting may copy an array, which would hide the read that it came from.
            if not isinstance(data, np.ndarray) or data.dtype != self.dtype:
                data = to_operand(self._session, data, self.dtype)
            if isinstance(data, np.ndarray):
                data = self._without_stale_columns(data, offset, selection, stream)
        if isinstance(data, np.ndarray) and offset is None and selection is None:
            data = self._with_present_values(data, stream)
        return super()._write_rows(data, offset, selection, stream)

    def _narrowed(self, data: NDArray[Any]) -> NDArray[Any]:
        """NumPy makes int64 of whatever it combines with a number from `index_of`."""
        if self.dtype != np.int32 or data.dtype != np.int64:
            return data
        narrow = data.astype(np.int32)
        return narrow if np.array_equal(narrow, data) else data

    def _without_stale_columns(
        self,
        data: NDArray[Any],
        offset: int | None,
        selection: Selection | None,
        stream: Stream | None,
    ) -> NDArray[Any]:
        """Puts the new things' values where `data` still has those of the things before them."""
        self._check_takes(
            Layout(data.shape, data.dtype), whole=offset is None and selection is None
        )
        if data.ndim != len(self.shape):
            return data
        worlds: NDArray[np.intp] | None
        if selection is None:
            self._layout.check_rows(self._name, offset or 0, len(data))
            worlds = np.arange(len(data)) + (offset or 0)
        elif (worlds := selection._worlds_of_rows(len(data))) is None:
            return data
        if stale := self._reads.stale_columns(data, worlds + self._first_world):
            data = data.copy()
            data[:, stale] = self._peek(stream)[np.ix_(worlds, stale)]
        return data

    def _with_present_values(self, data: NDArray[Any], stream: Stream | None) -> NDArray[Any]:
        """Frames know what "as added" means, but a later read should give the values themselves."""
        taken = self._taken
        if data.dtype != self.dtype or self.dtype == np.uint8:
            return data
        if (taken is not None and not taken.any()) or not (as_added := is_as_added(data)).any():
            return data
        self._check_takes(Layout(data.shape, data.dtype), whole=True)
        if taken is not None and not as_added[:, np.flatnonzero(taken[: data.shape[1]])].any():
            return data
        present = self._peek(stream)
        self._taken = ~is_as_added(present).swapaxes(0, 1).reshape(self.shape[1], -1).all(axis=1)
        return np.where(as_added, present[:, : data.shape[1]], data)

    @override
    def _check_takes(self, data: Layout, *, whole: bool) -> None:
        dtype = self.dtype if data.dtype == np.bool_ and self.dtype == np.uint8 else data.dtype
        shape = data.shape
        # Data that is refused for its rows keeps its shape, for the message.
        has_rows = len(shape) > 1 and (data.rows == self._layout.rows or not whole)
        if has_rows and shape[1] < self.shape[1] and shape[2:] == self.shape[2:]:
            shape = (data.rows, *self.shape[1:])
        super()._check_takes(Layout(shape, dtype), whole=whole)
