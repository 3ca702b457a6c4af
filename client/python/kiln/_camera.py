"""Cameras, and the frames that they draw."""

from collections.abc import Iterator, KeysView
from typing import TYPE_CHECKING

from kiln import _client_capture, _native
from kiln._array import Array
from kiln._buffer import Buffer
from kiln._errors import Error
from kiln._layout import Layout
from kiln._resource import Resource, object_name
from kiln._work import Completion, Stream, completion_from, native_stream, submission

if TYPE_CHECKING:
    from kiln._session import Session

type _Outputs = dict[str, tuple[_native.Buffer, Layout]]


class Frame:
    """One render of every world. `frame["depth"]` is an output.

    The sensor's next render overwrites it, and reading it is then an error: copy what you keep. A
    frame that was captured is that of its graph's latest launch.
    """

    def __init__(self, session: "Session", native: _native.Frame, outputs: _Outputs) -> None:
        self._native = native
        self._outputs = outputs
        self._session = session

    def __getitem__(self, name: str) -> "FrameOutput":
        if name not in self._outputs:
            raise Error(
                f"the frame has no output {name!r}; its sensor draws: {', '.join(self)}",
                "NOT_FOUND",
            )
        return FrameOutput(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._outputs)

    def keys(self) -> KeysView[str]:
        """The names of its outputs."""
        return self._outputs.keys()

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
    """One of a frame's arrays, `[worlds, height, width, ...]`. Kernels and copies take it too."""

    def __init__(self, frame: Frame, name: str) -> None:
        self._frame = frame._native
        self._buffer, self._layout = frame._outputs[name]
        self._session = frame._session
        self._name = object_name("output", name)

    def _memory(self) -> _native.Buffer:
        self._frame.check_current()
        return self._buffer

    def _operand(self) -> _native.Buffer:
        # A captured command reads whatever has been drawn when it runs.
        return self._buffer if self._session._is_capturing else self._memory()

    def _stream(self, stream: Stream | None) -> _native.Stream | None:
        if stream is None:
            return self._frame.stream()
        self._frame.wait()
        return native_stream(stream)


class Camera(Resource[_native.Camera]):
    """A camera in every world of a scene, which it keeps alive. See `Scene.add_camera`."""

    outputs: dict[str, Buffer]
    """The buffers that each frame overwrites, at fixed addresses."""

    def __init__(self, session: "Session", native: _native.Camera, label: str) -> None:
        super().__init__(session, native, object_name("camera", label))
        self._outputs: _Outputs = {
            name: (buffer, Layout.checked(shape, dtype))
            for name, buffer, shape, dtype in native.outputs()
        }
        self.outputs = {name: Buffer(session, *each, name) for name, each in self._outputs.items()}

    @property
    def intrinsics(self) -> tuple[float, float, float, float]:
        """fx, fy, cx and cy in pixels, as in OpenCV."""
        return self._native.intrinsics

    def render(
        self, *, stream: Stream | None = None, timed: bool = False, label: str = ""
    ) -> Frame:
        """Draws every world as it stands after what the stream already holds. Does not wait."""
        _client_capture.refuse("a render")
        outputs = self._outputs
        frame = self._native.render(*submission(stream, timed, label))
        return Frame(self._session, frame, outputs)

    def release(self) -> None:
        super().release()
        self._outputs = {}
        for buffer in self.outputs.values():
            buffer.release()
