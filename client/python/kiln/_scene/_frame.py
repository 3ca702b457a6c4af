"""What sensors draw."""

from collections.abc import Iterator, KeysView
from typing import NoReturn, TypeAlias

from kiln import _native
from kiln._core._array import Array
from kiln._core._resource import object_name
from kiln._core._session_base import SessionBase
from kiln._core._work import Completion, Stream, completion_from, native_stream
from kiln._errors import Error, InvalidArgumentError
from kiln._interop import _client_capture
from kiln._interop._gpu_streams import Consumer
from kiln._layout import Layout
from kiln._typing import override

NamedArrays: TypeAlias = dict[str, tuple[_native.Buffer, Layout]]


class Frame:
    """One render. `frame["depth"]` is an output, and its properties say what it was drawn from.

    Reading it is an error if its work failed or was lost, and once its sensor has rendered again.
    What you took from it stays as it is: an array from `numpy`, a tensor from DLPack, or a `copy`.
    A frame that was captured is that of its graph's latest launch. Worlds that were left out show
    what they did before.
    """

    def __init__(
        self,
        session: SessionBase,
        native: _native.Frame,
        outputs: NamedArrays,
        metadata: NamedArrays,
    ) -> None:
        self._native = native
        self._outputs = outputs
        self._metadata = metadata
        self._session = session

    def __getitem__(self, name: str) -> "FrameOutput":
        if name not in self._outputs:
            raise Error(
                f"the frame has no output {name!r}; its sensor draws: {', '.join(self)}",
                "NOT_FOUND",
            )
        return FrameOutput(self, name, *self._outputs[name])

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def keys(self) -> KeysView[str]:
        """The names of its outputs."""
        return self._outputs.keys()

    @property
    def poses(self) -> "FrameOutput":
        """float32 `[worlds, 7]`: the sensor's pose in the world."""
        return self._metadata_of("poses")

    @property
    def extrinsics(self) -> "FrameOutput":
        """A camera's float32 `[worlds, 4, 4]`: from the world to OpenCV's camera frame."""
        return self._metadata_of("extrinsics")

    @property
    def intrinsics(self) -> "FrameOutput":
        """A camera's float32 `[worlds, 4]`: fx, fy, cx and cy."""
        return self._metadata_of("intrinsics")

    @property
    def numbers(self) -> "FrameOutput":
        """uint32 `[worlds]`: how many frames each world has had, with this one."""
        return self._metadata_of("numbers")

    def _metadata_of(self, name: str) -> "FrameOutput":
        if name not in self._metadata:
            raise Error(f"only a camera's frame has {name}", "NOT_FOUND")
        return FrameOutput(self, name, *self._metadata[name])

    def copy(self) -> "Frame":
        """Waits for it, and gives it in buffers of its own, which no later render changes."""
        _client_capture.refuse("a copy")
        native = self._native.copy()
        outputs, metadata = (
            {name: (native.buffer(name), layout) for name, (_, layout) in arrays.items()}
            for arrays in (self._outputs, self._metadata)
        )
        return Frame(self._session, native, outputs, metadata)

    def wait(self) -> Completion:
        """Waits until it has been drawn."""
        _client_capture.refuse("a wait")
        return completion_from(self._native.wait())

    def done(self) -> bool:
        """Whether `wait` would return at once."""
        return self._native.done()

    def __repr__(self) -> str:
        return f"<kiln.Frame: {', '.join(self)}>"


class FrameOutput(Array):
    """One of a frame's arrays, whose first axis is the world. Kernels and copies take it too."""

    def __init__(self, frame: Frame, name: str, buffer: _native.Buffer, layout: Layout) -> None:
        self._frame = frame._native
        self._key = name
        self._buffer = buffer
        self._layout = layout
        self._session = frame._session
        self._name = object_name("output", name)

    def __getitem__(self, index: object) -> NoReturn:
        raise InvalidArgumentError(
            f"{self._name} is in the daemon, and cannot be indexed: index its .numpy(), or the "
            "tensor that torch.from_dlpack gives"
        )

    @override
    def _memory(self) -> _native.Buffer:
        self._frame.check_current()
        return self._buffer

    @override
    def _check_read(self) -> None:
        self._frame.check_drawn()

    @override
    def _producer(self) -> _native.Ticket:
        return self._frame.ticket()

    @override
    def _export(self, consumer: Consumer) -> tuple[object, int]:
        _client_capture.refuse("an export")
        view = self._frame.export(self._key)
        return view, view.address

    @override
    def _lasting_export(self) -> int:
        # Each export is a copy, which an earlier consumer may still be reading.
        return super()._lasting_export() if self._exported is None else self._exported[1]

    @override
    def _operand(self) -> _native.Buffer:
        # A captured command reads whatever has been drawn when it runs.
        return self._buffer if self._session._is_capturing else self._memory()

    @override
    def _stream(self, stream: Stream | None) -> _native.Stream | None:
        if stream is None:
            return self._frame.stream()
        self._frame.wait()
        return native_stream(stream)
