"""Typed memory in the daemon: reading it, and sharing it with other libraries."""

import abc
import functools
from collections.abc import Iterable
from copy import copy as shallow_copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kiln import _checks, _native
from kiln._core._array_type import array_type
from kiln._core._resource import object_name
from kiln._core._session_base import SessionBase
from kiln._core._work import Stream, Ticket, native_stream, submission
from kiln._errors import ExportError, InvalidArgumentError
from kiln._interop import _client_capture, _dlpack, _gpu_streams
from kiln._interop._gpu_streams import Consumer
from kiln._interop._sources import GpuTensor, Source
from kiln._layout import Layout
from kiln._typing import Self, override


class Download:
    """An array on its way to the client. See `Array.numpy_async`."""

    def __init__(
        self,
        session: SessionBase,
        native: _native.Download,
        layout: Layout,
        producer: _native.Ticket | None,
    ) -> None:
        self._native = native
        self._producer = producer
        self._session = session
        self._layout = layout
        self._result: NDArray[Any] | None = None

    def done(self) -> bool:
        """Whether `wait` would return at once."""
        return self._result is not None or self._native.done()

    def wait(self) -> NDArray[Any]:
        """Waits, and gives the array. It lies in pinned memory: copy what you keep for long."""
        if self._result is None:
            _client_capture.refuse("a wait")
            memory, address = self._native.wait()
            if self._producer is not None:
                self._producer.wait()
            self._result = self._layout.array_at(address, memory)
        return self._result


class Array(abc.ABC):
    """What a `Buffer` and a `FrameOutput` have in common.

    `torch.from_dlpack`, `jax.numpy.from_dlpack`, `cupy.asarray` and the like share memory on the
    device, which they keep alive. For a frame's output, it holds that frame for good. For a buffer
    it is the buffer's own, once the session's work has finished, and the session's later work waits
    for what this process has queued on its GPU. A render comes before what then reads a view of
    `sensor.outputs`; for other work, wait for its ticket or call `Session.hold_gpu_stream`.

    Prefer DLPack. `__cuda_array_interface__` names no owner, so once it has been read, this object
    holds a view until it is collected, even if it is released.
    """

    _session: SessionBase
    _name: str
    _layout: Layout
    _offset_bytes = 0  # In the native buffer.
    _is_whole = True  # Whether it is all of that buffer.
    _on_host = False
    _is_bytes = False  # Whether it fits any parameter, whatever its axes.
    _exported: tuple[object, int] | None = None

    @abc.abstractmethod
    def _memory(self) -> _native.Buffer:
        """Raises if it cannot be read now."""

    def _operand(self) -> _native.Buffer:
        """The same for a command, which may run later."""
        return self._memory()

    def _stream(self, stream: Stream | None) -> _native.Stream | None:
        """The stream that reads it."""
        return native_stream(stream)

    def _check_read(self) -> None:
        """Raises if what has just been read is not what this stands for."""
        self._memory()

    def _producer(self) -> _native.Ticket | None:
        """The work whose failure spoils it."""
        return None

    @property
    def shape(self) -> tuple[int, ...]:
        return self._layout.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self._layout.dtype

    @property
    def nbytes(self) -> int:
        return self._layout.nbytes

    def view(self, dtype: DTypeLike) -> Self:
        """The same memory, taken for another dtype. As in NumPy, only the last axis changes.

        A view as uint8 is bytes, which fit any parameter of a kernel.
        """
        view = shallow_copy(self)
        view._layout = self._layout.viewed_as(self._name, dtype)
        view._is_bytes = view.dtype == np.uint8
        return view

    def _typed(self, argument: _native.Argument) -> _native.Argument:
        """Has a dispatch refuse `argument` for elements that this array does not hold."""
        return _native.with_type(argument, None if self._is_bytes else array_type(self._layout))

    def numpy(
        self, *, out: NDArray[Any] | None = None, stream: Stream | None = None
    ) -> NDArray[Any]:
        """Waits for what the stream already holds, and gives a copy.

        Args:
            out: an array of the same shape and dtype to fill and return, in place of a new one.
            stream: by default the session's own, or for a frame the one that draws it.
        """
        _client_capture.refuse("a read")
        memory, ordered_on = self._memory(), self._stream(stream)
        if out is None:
            out = np.empty(self.shape, self.dtype)
        elif not isinstance(out, np.ndarray) or not out.flags.writeable:
            raise _checks.refusal("out", "a writable NumPy array", out)
        elif (given := Layout(out.shape, out.dtype)) != self._layout:
            raise InvalidArgumentError(f"{self._name} is {self._layout}, but out is {given}")
        if out.flags.c_contiguous:
            memory.read(out, (self._offset_bytes, ordered_on))
        else:
            out[...] = self.numpy(stream=stream)
        self._check_read()
        return out

    def numpy_async(self, *, stream: Stream | None = None) -> Download:
        """Starts to copy what it will hold after the stream's work so far, and does not wait."""
        _client_capture.refuse("a read")
        memory, ordered_on = self._memory(), self._stream(stream)
        download = memory.start_download((self._offset_bytes, ordered_on), self.nbytes)
        self._memory()  # Another thread may have rendered over it meanwhile.
        return Download(self._session, download, self._layout, self._producer())

    @property
    def _is_shareable(self) -> bool:
        return self._on_host or self._session.uses_shared_memory

    @property
    def _is_on_gpu(self) -> bool:
        """Whether a view of it would be."""
        on_device = self._is_shareable and not self._on_host
        return on_device and not self._session.adapter.buffers_on_host

    def _export(self, consumer: Consumer) -> tuple[object, int]:
        """What keeps the shared memory alive, and this array's address in it."""
        _client_capture.refuse("an export")
        view = self._memory().export((consumer.ordering, consumer.handle))
        return (consumer, view), view.address + self._offset_bytes

    def _why_not_shared(self) -> str:
        if self._is_shareable:
            return f"{self._name} is on a GPU, so the host can only have a copy"
        return (
            f"{self._name} cannot be shared with a session that uses gRPC: call numpy(), pass "
            "copy=True, or connect on the daemon's Unix socket with shared memory"
        )

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        """A copy, the same on every adapter; but a view of a host buffer, or for `copy=False`."""
        addressable = self._is_shareable and not self._is_on_gpu
        if addressable and (copy is False or (self._on_host and not copy)):
            owner, address = self._export(Consumer())
            array = self._layout.array_at(address, owner)
        elif copy is False:
            raise InvalidArgumentError(self._why_not_shared(), "FAILED_PRECONDITION")
        else:
            array = self._copy_to_host()
        return array if dtype is None else array.astype(dtype, copy=False)

    def _copy_to_host(self) -> NDArray[Any]:
        """Waits for every stream, as an export does."""
        self._session.wait()
        return self.numpy()

    def __dlpack_device__(self) -> tuple[int, int]:
        if not self._is_on_gpu:
            return _dlpack.HOST
        session = self._session
        if session._gpu_ordinal is None:  # Only the driver knows this process's numbering.
            _client_capture.refuse("an export")
            view = self._memory().export((_native.Ordering.by_caller, 0))
            session._gpu_ordinal = view.gpu_ordinal or 0
        return session.adapter.dlpack_device_type, session._gpu_ordinal

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:  # noqa: ANN401 (Python 3.12 has no name for a capsule's type)
        """A DLPack capsule, whose memory is ready. Renders into it are ordered on `stream`."""
        _client_capture.refuse("an export")
        _dlpack.check_exportable(self._name, self._layout)
        device = self.__dlpack_device__() if dl_device is None else (dl_device[0], dl_device[1])
        if device != _dlpack.HOST and device != (own := self.__dlpack_device__()):
            raise ExportError(f"{self._name} is on DLPack device {own}, not {device}")

        leaves_gpu = device == _dlpack.HOST and self._is_on_gpu
        copied = leaves_gpu if copy is None else bool(copy)
        if not copied and (leaves_gpu or not self._is_shareable):
            raise ExportError(self._why_not_shared())
        owner: object
        if copied and device == _dlpack.HOST:
            owner = array = self._copy_to_host()
            address = array.ctypes.data
        else:
            on_gpu = device != _dlpack.HOST
            consumer = _gpu_streams.consumer_on(stream, device[1]) if on_gpu else Consumer()
            owner, address = (self._copy_on_device() if copied else self)._export(consumer)
        versioned = max_version is not None and max_version[0] >= 1
        tensor = _dlpack.describe(address, device, self._layout)
        return _native.make_capsule(tensor, owner, versioned, copied)

    def _copy_to(self, buffer: _native.Buffer, offset_bytes: int, stream: Stream | None) -> Ticket:
        span = (self._offset_bytes, offset_bytes, self.nbytes)
        ticket = self._session._native.copy(self._operand(), buffer, span, submission(stream))
        return Ticket(self._session, ticket)

    def _copy_on_device(self) -> "Array":
        self._session.wait()
        copy = ScratchArray.copy_of(self, None)
        self._check_read()
        return copy

    def _lasting_export(self) -> int:
        """The address of an export that lives as long as this object."""
        # Nothing says which stream will read it.
        self._exported = self._export(Consumer(_native.Ordering.wait))
        return self._exported[1]

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if not self._is_on_gpu:
            raise AttributeError(f"{self._name} is not on a GPU that this process can share")
        # The protocol has no owner: a consumer holds this object, which so must hold the view.
        address = self._lasting_export()
        return {
            "version": 3,
            "shape": self.shape,
            "typestr": self.dtype.str,
            "descr": self.dtype.descr,
            "data": (address if self.nbytes else 0, False),
            "strides": None,
            "stream": None,
        }

    def __repr__(self) -> str:
        return f"<kiln.{type(self).__name__}: {self._name}, {self._layout}>"


class ScratchArray(Array):
    """Device memory that the package makes for its own work. It lasts until it is collected."""

    def __init__(
        self,
        session: SessionBase,
        layout: Layout,
        native: _native.Buffer | None = None,
        label: str = "",
    ) -> None:
        """Without `native`, it is new and zeroed."""
        self._session = session
        self._layout = layout
        self._name = object_name("buffer", label)
        self._native = native or session._native.create_buffer(layout.nbytes, label)

    @classmethod
    def holding(
        cls, session: SessionBase, data: Source, stream: Stream | None, label: str = ""
    ) -> Self:
        """It has the data for the work that follows on `stream`."""
        made = cls(session, Layout(data.shape, data.dtype), label=label)
        upload(made._native, [(0, data)], native_stream(stream))
        return made

    @classmethod
    def copy_of(cls, source: Array, stream: Stream | None) -> Self:
        """The copy is a command, which a graph repeats."""
        made = cls(source._session, source._layout)
        source._copy_to(made._native, 0, stream)
        return made

    @override
    def _memory(self) -> _native.Buffer:
        return self._native

    @functools.cached_property
    def _argument(self) -> _native.Argument:
        """As a `Bindable` has."""
        return self._typed(self._native.argument())

    @override
    def view(self, dtype: DTypeLike) -> Self:
        view = super().view(dtype)
        vars(view).pop("_argument", None)
        return view


def upload(
    buffer: _native.Buffer, parts: Iterable[tuple[int, Source]], stream: _native.Stream | None
) -> None:
    """Writes each part at its offset in bytes. Those on a GPU share the waits of one write."""
    on_gpu = []
    for offset, part in parts:
        if isinstance(part, GpuTensor):
            on_gpu.append((part.backend, part.ordinal, part.address, part.nbytes, offset))
        else:
            buffer.write(part, (offset, stream))
    if on_gpu:
        buffer.write_from_gpu(on_gpu, stream)


def checked_source(source: object) -> Array:
    if isinstance(source, Array):
        return source
    raise _checks.refusal("source", "a kiln.Buffer or a frame's output", source)
