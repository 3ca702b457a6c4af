"""Memory that kernels address."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kiln import _checks, _native
from kiln._core import _selection
from kiln._core._array import Array, upload
from kiln._core._resource import Bindable, object_name
from kiln._core._selection import Selection
from kiln._core._session_base import SessionBase
from kiln._core._work import Stream, Ticket, native_stream, setup_stream
from kiln._errors import InvalidArgumentError
from kiln._interop import _client_capture, _sources
from kiln._interop._sources import Data, GpuTensor, Source
from kiln._layout import Layout, ShapeLike, to_dtype
from kiln._typing import Self, override


class ReadOnlyBuffer(Bindable[_native.Buffer]):
    """An argument: a buffer, which it keeps alive, that no kernel may write through it."""


class Buffer(Array, Bindable[_native.Buffer]):
    """An array in the device's memory. See `Session.buffer`."""

    label: str

    def __init__(
        self, session: SessionBase, native: _native.Buffer, layout: Layout, label: str
    ) -> None:
        self.label = label
        self._layout = layout
        argument = self._typed(native.argument())
        super().__init__(session, native, object_name("buffer", label), argument)

    @override
    def _memory(self) -> _native.Buffer:
        return self._native

    def __getitem__(self, rows: slice) -> Self:
        """Some rows as a buffer of their own, which shares the memory and keeps it alive.

        A kernel sees the slice as the whole, and its bounds checks end where the slice does.
        """
        start, count = self._layout.rows_of(self._name, rows)
        part = copy.copy(self)
        part._name = f"{self._name}[{start}:{start + count}]"
        part._layout = Layout((count, *self.shape[1:]), self.dtype)
        part._offset_bytes += start * self._layout.row_bytes
        part._is_whole = self._is_whole and count == self._layout.rows
        part._argument = part._range_argument(read_only=False)
        return part

    @override
    def view(self, dtype: DTypeLike) -> Self:
        view = super().view(dtype)
        view._argument = view._range_argument(read_only=False)
        return view

    def read_only(self) -> ReadOnlyBuffer:
        """An argument that fails the work if its parameter is a `RW` buffer or a pointer."""
        argument = self._range_argument(read_only=True)
        return ReadOnlyBuffer(self._session, self._native, f"a view of {self._name}", argument)

    def _range_argument(self, *, read_only: bool) -> _native.Argument:
        return self._typed(self._native.range_argument(self._offset_bytes, self.nbytes, read_only))

    def write(
        self,
        data: Data,
        offset: int | None = None,
        *,
        mask: Data = None,
        indices: Data = None,
        worlds: Data = None,
        stream: Stream | None = None,
    ) -> Ticket | None:
        """Writes after what the stream already holds. It has taken the data when it returns.

        If a fault loses the write, `Session.resume` sends it again.

        Args:
            data: an array or tensor of this buffer's dtype, or Python numbers and lists, which are
                converted. A tensor on this process's GPU is copied there, after the work that
                made it. One of this session's own arrays makes the write a command, as
                `Session.copy` is, which a graph can hold.
            offset: writes `buffer[offset : offset + len(data)]`. Without it, the data must have
                the whole buffer's shape.
            mask: writes only the rows for which it is not 0. It has a bool or an integer for each.
            indices: writes only these rows. If they, or the mask, are on the host, no index may
                repeat, the data has a row for every world or for each that is chosen, and only the
                chosen rows travel. So indices on the host that list every world out of order are
                refused: the data's rows could be in the worlds' order or in theirs. If they are a
                buffer or a GPU tensor, the data has a row for each of its elements. Of equal
                indices the last counts, and one that is out of range fails the ticket and writes
                nothing.
            worlds: a mask if it is bool or uint8, and else indices. Refused if it could be either.
            stream: by default the session's own.

        Returns:
            A ticket, if the data is the session's own array or the device chooses the rows. Such a
            write is a command, which is for the caller to repeat.
        """
        _client_capture.refuse("a write")
        selection = _selection.select(
            self._session, self._name, self._layout.rows, worlds=worlds, mask=mask, indices=indices
        )
        ticket = self._write_rows(data, offset, selection, stream)
        self._wait_if_on_host(stream)
        return ticket

    def write_parts(
        self, parts: Iterable[tuple[int, Source]], *, stream: Stream | None = None
    ) -> None:
        """Writes the bytes of several arrays, whatever their dtypes. They must not overlap.

        Args:
            parts: each is an offset in bytes, and what `kiln.extend.to_source` gives. Those on a
                GPU together cost the waits of one `write`.
            stream: by default the session's own.
        """
        _client_capture.refuse("a write")
        placed, size_bytes = [], self.nbytes
        for offset, part in parts:
            if not isinstance(part, GpuTensor) and not _sources.is_plain_array(part):
                raise _checks.refusal(
                    "a part", "a contiguous array of numbers or a GpuTensor", part
                )
            if not 0 <= offset <= size_bytes - part.nbytes:
                raise InvalidArgumentError(
                    f"a part of {part.nbytes} bytes at offset {offset} exceeds {self._name}, which "
                    f"has {size_bytes}",
                    "OUT_OF_RANGE",
                )
            placed.append((self._offset_bytes + offset, part))
        upload(self._native, placed, native_stream(stream))
        self._wait_if_on_host(stream)

    def _write_rows(
        self, data: Data, offset: int | None, selection: Selection | None, stream: Stream | None
    ) -> Ticket | None:
        source = _selection.to_operand(self._session, data, self.dtype)
        given = Layout(source.shape, source.dtype)
        self._check_takes(given, whole=offset is None and selection is None)
        if selection is not None:
            if offset is not None or not self.shape:
                raise InvalidArgumentError(
                    f"a write to some worlds needs rows, and takes no offset: {self._name} is "
                    f"{self._layout}"
                )
            return selection._write(self, source, stream)
        start = offset or 0
        offset_bytes, _ = self._layout.check_rows(self._name, start, given.rows)
        if given.row_bytes != self._layout.row_bytes:
            return _selection.copy_rows(self[start : start + given.rows], source, stream)
        offset_bytes += self._offset_bytes
        if isinstance(source, Array):
            return source._copy_to(self._native, offset_bytes, stream)
        if isinstance(source, np.ndarray):  # The hot path saves a call.
            self._native.write(source, (offset_bytes, native_stream(stream)))
        else:
            upload(self._native, [(offset_bytes, source)], native_stream(stream))
        return None

    def _check_takes(self, data: Layout, *, whole: bool) -> None:
        self._layout.check_takes(self._name, data, whole=whole)

    def _wait_if_on_host(self, stream: Stream | None) -> None:
        """So that host memory shows what was written."""
        if self._on_host and not self._session._is_capturing:
            self._native.read(bytearray(), (0, native_stream(stream)))


class HostBuffer(Buffer):
    """Pinned host memory, which kernels and copies address directly. See `Session.host_buffer`."""

    _on_host = True

    def __init__(
        self, session: SessionBase, native: _native.Buffer, address: int, layout: Layout, label: str
    ) -> None:
        super().__init__(session, native, layout, label)
        self._address = address

    @property
    def array(self) -> NDArray[Any]:
        """Its memory, to fill and read in place. The array keeps that alive.

        Leave it alone from when work that uses the buffer is submitted until that is done.
        """
        return self._layout.array_at(self._address + self._offset_bytes, self._native)


def buffer(
    self: SessionBase,
    data: Data = None,
    *,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    label: str = "",
) -> Buffer:
    """Makes a buffer in the device's memory.

    Args:
        data: an array, list or tensor, which every stream then finds there.
        shape: of a buffer without data, which is zeroed.
        dtype: by default the data's, which for Python's numbers is int32 or float32; without
            data, float32. Data on the host is converted to it.
        label: what errors call the buffer.
    """
    layout, source = _layout_and_contents(data, shape, dtype)
    label = _checks.text("label", label)
    native = self._native.create_buffer(layout.nbytes, label)
    made = Buffer(self, native, layout, label)
    if source is not None:
        with setup_stream(self) as stream:
            upload(native, [(0, source)], stream._native)
    return made


def host_buffer(
    self: SessionBase,
    data: Data = None,
    *,
    shape: ShapeLike | None = None,
    dtype: DTypeLike | None = None,
    label: str = "",
) -> HostBuffer:
    """As `buffer`, in pinned host memory that `HostBuffer.array` shows in place."""
    layout, source = _layout_and_contents(data, shape, dtype)
    label = _checks.text("label", label)
    native, address = self._native.create_host_buffer(layout.nbytes, label)
    made = HostBuffer(self, native, address, layout, label)
    if isinstance(source, np.ndarray):
        made.array[...] = source
    elif source is not None:
        with setup_stream(self) as stream:
            upload(native, [(0, source)], stream._native)
            made._wait_if_on_host(stream)
    return made


def _layout_and_contents(
    data: Data, shape: ShapeLike | None, dtype: DTypeLike | None
) -> tuple[Layout, Source | None]:
    """Of a new buffer."""
    if data is None:
        if shape is None:
            raise InvalidArgumentError("a buffer needs data or a shape")
        return Layout.checked(shape, np.float32 if dtype is None else dtype), None

    if type(data) is int and shape is None:
        raise InvalidArgumentError(f"a buffer's first argument is its data: give shape={data}")
    _client_capture.refuse("a write")
    element = None if dtype is None else to_dtype(dtype).base
    source = (
        _sources.to_kernel_source(data) if element is None else _sources.to_source(data, element)
    )
    if element is not None and isinstance(source, np.ndarray):
        source = _sources.convert(source, element)
    given = Layout.checked(source.shape, source.dtype)
    wanted = Layout.checked(
        given.shape if shape is None else shape, given.dtype if element is None else element
    )
    wanted.check_takes("the new buffer", given, whole=True)
    return wanted, source
