"""Memory that kernels address."""

import copy
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kiln import _checks, _client_capture, _native, _sources
from kiln._array import Array
from kiln._errors import InvalidArgumentError
from kiln._layout import Layout, ShapeLike, to_dtype
from kiln._resource import Bindable, object_name
from kiln._sources import Data, GpuTensor, Source
from kiln._work import Stream, native_stream

if TYPE_CHECKING:
    from kiln._session import Session

_PATTERN_BYTES = 4


class ReadOnlyBuffer(Bindable[_native.Buffer]):
    """An argument: a buffer, which it keeps alive, that no kernel may write through it."""


class Buffer(Array, Bindable[_native.Buffer]):
    """An array in the device's memory. See `Session.buffer`."""

    label: str

    def __init__(
        self, session: "Session", native: _native.Buffer, layout: Layout, label: str
    ) -> None:
        super().__init__(session, native, object_name("buffer", label), native.argument())
        self.label = label
        self._layout = layout

    def _memory(self) -> _native.Buffer:
        return self._native

    def __getitem__(self, rows: slice) -> Self:
        """Some rows as a buffer of their own, which shares the memory and keeps it alive.

        A kernel sees the slice as the whole, and its bounds checks end where the slice does.
        """
        start, count = self._layout.rows_of(self._name, rows)
        native = self._native
        part = copy.copy(self)
        part._name = f"{self._name}[{start}:{start + count}]"
        part._layout = Layout((count, *self.shape[1:]), self.dtype)
        part._offset_bytes += start * self._layout.row_bytes
        part._argument = native.range_argument(part._offset_bytes, part.nbytes, read_only=False)
        return part

    def read_only(self) -> ReadOnlyBuffer:
        """An argument that fails the work if its parameter is a `RW` buffer or a pointer."""
        native = self._native
        argument = native.range_argument(self._offset_bytes, self.nbytes, read_only=True)
        return ReadOnlyBuffer(self._session, native, f"a view of {self._name}", argument)

    def write(self, data: Data, offset: int | None = None, *, stream: Stream | None = None) -> None:
        """Writes after what the stream already holds. It has taken the data when it returns.

        Args:
            data: an array or tensor of this buffer's dtype, or Python numbers and lists, which are
                converted. A tensor on this process's GPU is copied there, after the work that
                made it.
            offset: writes `buffer[offset : offset + len(data)]`. Without it, the data must have
                the whole buffer's shape.
            stream: by default the session's own.
        """
        _client_capture.refuse("a write")
        source = _sources.to_source(data, self.dtype)
        given = _sources.layout_of(source)
        self._layout.check_takes(self._name, given, whole=offset is None)
        offset_bytes, _ = self._layout.check_rows(self._name, offset or 0, given.rows)
        self._write(source, offset_bytes, native_stream(stream))

    def _write(self, source: Source, offset_bytes: int, stream: _native.Stream | None) -> None:
        offset_bytes += self._offset_bytes
        if isinstance(source, GpuTensor):
            size_bytes = _sources.layout_of(source).nbytes
            self._native.write_from_gpu(
                source.backend, source.ordinal, source.address, size_bytes, offset_bytes, stream
            )
        else:
            self._native.write(source, offset_bytes, stream)

    def _pattern_of(self, value: Data) -> int:
        """The four bytes that a fill repeats to make each element `value`."""
        if self.dtype.names and isinstance(value, int) and value == 0:
            return 0
        source = _sources.to_source(value, self.dtype)
        if isinstance(source, GpuTensor) or source.shape:
            raise _checks.refusal("a fill", f"one {self.dtype}", value)
        repeated = _sources.convert(source, self.dtype).tobytes() * _PATTERN_BYTES
        pattern = repeated[:_PATTERN_BYTES]
        if repeated != pattern * self.dtype.itemsize:
            raise InvalidArgumentError(
                f"a fill repeats {_PATTERN_BYTES} bytes, which cannot make the {self.dtype} "
                f"{value!r}: write {self._name} instead"
            )
        return int.from_bytes(pattern, "little")


class HostBuffer(Buffer):
    """Pinned host memory, which kernels and copies address directly. See `Session.host_buffer`."""

    _on_host = True

    def __init__(
        self, session: "Session", native: _native.Buffer, address: int, layout: Layout, label: str
    ) -> None:
        super().__init__(session, native, layout, label)
        self._address = address

    @property
    def array(self) -> NDArray[Any]:
        """Its memory, to fill and read in place. The array keeps that alive.

        Leave it alone from when work that uses the buffer is submitted until that is done.
        """
        return self._layout.array_at(self._address + self._offset_bytes, self._native)

    def _write(self, source: Source, offset_bytes: int, stream: _native.Stream | None) -> None:
        super()._write(source, offset_bytes, stream)
        self._native.read(bytearray(), 0, stream)  # Waits, so that `array` shows it.


def plan(
    data: Data, shape: ShapeLike | None, dtype: DTypeLike | None
) -> tuple[Layout, Source | None]:
    """The layout and first contents of a new buffer."""
    if data is None:
        if shape is None:
            raise InvalidArgumentError("a buffer needs data or a shape")
        return Layout.checked(shape, np.float32 if dtype is None else dtype), None

    if type(data) is int and shape is None:
        raise InvalidArgumentError(f"a buffer's first argument is its data: give shape={data}")
    _client_capture.refuse("a write")
    element = None if dtype is None else to_dtype(dtype).base
    source = _sources.to_source(data, element)
    if element is not None and isinstance(source, np.ndarray):
        source = _sources.convert(source, element)
    given = Layout.checked(source.shape, source.dtype)
    wanted = Layout.checked(
        given.shape if shape is None else shape, given.dtype if element is None else element
    )
    wanted.check_takes("the new buffer", given, whole=True)
    return wanted, source
