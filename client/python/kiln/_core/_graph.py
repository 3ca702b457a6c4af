"""Stored graphs: capturing, launching and enqueuing them."""

import contextlib
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from kiln import _checks, _native
from kiln._core._buffer import Buffer
from kiln._core._resource import Resource, object_name
from kiln._core._session_base import SessionBase
from kiln._core._work import Stream, Ticket, submission
from kiln._errors import Error, InvalidArgumentError
from kiln._interop import _client_capture, _gpu_streams, _sources
from kiln._interop._gpu_streams import GpuStream
from kiln._interop._sources import Data, GpuTensor, Source
from kiln._typing import override

# As the native module takes one.
_Binding: TypeAlias = tuple[_native.Buffer, int, int, tuple[str, int] | None, int]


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

    def enqueue(
        self,
        stream: GpuStream | None,
        *,
        inputs: Mapping[Buffer, Data] | None = None,
        outputs: Mapping[Buffer, Data] | None = None,
    ) -> None:
        """Launches it in the order of one of this process's GPU streams, and does not wait.

        A CUDA graph's capture can hold this call. If a launch fails, the stream goes on, and the
        session's next call raises: see `Session.check_enqueued`. On the CPU adapter, and over gRPC,
        it returns when the launch is over.

        Args:
            stream: PyTorch's, Warp's or CuPy's, on the adapter's GPU; or its CUDA or HIP handle.
                With None, the caller waits.
            inputs: what the stream first copies into each of these buffers. Each has its buffer's
                shape and dtype. One that is not on that GPU makes the caller wait.
            outputs: the same, for where it then copies each buffer.
        """
        handle = None if stream is None else _gpu_streams.handle_of(stream, "stream")
        if is_waited_for(self._session, stream):
            _client_capture.refuse_on_host("a launch that the caller waits for")
        read = _checked("inputs", inputs, _to_input)
        written = _checked("outputs", outputs, lambda _, data: _sources.to_destination(data))
        self._native.enqueue(handle, [*map(_binding, read)], [*map(_binding, written)])

    @property
    def is_captured(self) -> bool:
        """Whether a CUDA graph that has captured `enqueue` lives. That does not keep this alive."""
        return not self.released and self._native.is_captured()


def is_waited_for(session: SessionBase, stream: GpuStream | None) -> bool:
    """Whether `enqueue` on that stream returns only when the launch is over."""
    return stream is None or session.adapter.buffers_on_host or not session.uses_shared_memory


def _to_input(buffer: Buffer, data: Data) -> Source:
    return _sources.to_source(data, buffer.dtype, on_stream=True)


def _checked(
    name: str, given: Mapping[Buffer, Data] | None, to_source: Callable[[Buffer, Data], Source]
) -> list[tuple[Buffer, Source]]:
    if not isinstance(given, Mapping | None):
        raise _checks.refusal(name, "an array or a tensor for each kiln.Buffer", given)
    pairs = []
    for buffer, data in (given or {}).items():
        _checks.instance(f"a key of {name}", buffer, Buffer)
        try:
            source = to_source(buffer, data)
        except InvalidArgumentError as error:
            raise InvalidArgumentError(f"{name}, for {buffer._name}: {error}") from None
        buffer._layout.check_same(buffer._name, _sources.layout_of(source))
        pairs.append((buffer, source))
    return pairs


def _binding(pair: tuple[Buffer, Source]) -> _Binding:
    buffer, source = pair
    if isinstance(source, GpuTensor):
        address, gpu = source.address, (source.backend, source.ordinal)
    else:
        address, gpu = source.ctypes.data, None
    return buffer._native, address, source.nbytes, gpu, buffer._offset_bytes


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


@contextlib.contextmanager
def capture(self: SessionBase, *, label: str = "", replace: Graph | None = None) -> Iterator[Graph]:
    """Records this thread's commands, renders included, and runs none.

    After the `with` block, its graph can be launched. Arguments are fixed when they are
    captured; buffers' contents are not. Transfers and waits are refused within the block.
    Each stream that the commands name becomes a branch, and events order the branches.

    Args:
        label: what errors call the graph.
        replace: a graph that is to run these commands in place of its own, also in the CUDA graphs
            that have captured its `enqueue`. If the capture fails, it stays as it was.
    """
    label = _checks.text("label", label)
    graph = Graph(self, label) if replace is None else _checks.instance("replace", replace, Graph)
    thread = threading.get_ident()
    capture = self._native.begin_capture()
    try:
        self._capturing_threads.add(thread)
        yield graph
        if replace is None:
            graph._finish(capture.end(label))
        else:
            capture.replace(replace._native, label)
    finally:
        self._capturing_threads.discard(thread)
        capture.discard()
