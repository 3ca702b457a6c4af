"""A client's place on one adapter."""

import contextlib
import os
import threading
import warnings
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self, Unpack

import numpy as np
from numpy.typing import DTypeLike

from kiln import _buffer, _checks, _client_capture, _kernel, _model, _native
from kiln._adapters import Adapter
from kiln._array import Array
from kiln._buffer import Buffer, HostBuffer
from kiln._errors import KilnWarning
from kiln._kernel import CompileOptions, Kernel
from kiln._layout import ShapeLike
from kiln._model import Mesh, Model
from kiln._records import from_fields
from kiln._resource import object_name
from kiln._scene import Scene
from kiln._sources import Data
from kiln._work import Graph, Stream, Ticket, native_stream


@dataclass(frozen=True)
class Statistics:
    """The memory of one session, and the counts of its adapter's worker since that started."""

    used_bytes: int
    pooled_bytes: int
    host_used_bytes: int
    host_pooled_bytes: int
    compiles: int
    memory_cache_hits: int
    disk_cache_hits: int
    driver_calls: dict[str, int]


class Session:
    """Owns all that it creates. See `connect`.

    It ends on `close()`, at the end of a `with` block, or once it and its objects are collected.
    Calls that return a `Ticket` do not wait, and a failure of their work is raised by the next wait
    or read. They go to the session's own stream unless `stream=` names another, and `timed=True`
    asks for `Completion.device_ns`.
    """

    adapter: Adapter
    number: int
    """Its public name, in the daemon's log."""
    uses_shared_memory: bool
    """Whether it has its own channel to the worker, rather than gRPC."""

    def __init__(self, native: _native.Session) -> None:
        self._native = native
        self.adapter = from_fields(Adapter, native.adapter)
        self.number = native.number
        self.uses_shared_memory = native.uses_shared_memory
        self._capturing_threads: set[int] = set()
        # As this process numbers its devices. The first export finds that out.
        self._gpu_ordinal: int | None = None

    def compile(
        self, source: str, entry: str | None = None, **options: Unpack[CompileOptions]
    ) -> Kernel:
        """Compiles Slang, or raises `CompileError`.

        Args:
            source: the text.
            entry: needed if there are several entry points.
            **options: `files` (the text of each import, by path), `defines`, `file_name` (for
                diagnostics), `unchecked` (no bounds checks) and `fast_math`.
        """
        text = _checks.text("source", source)
        return Kernel(self, self._native.compile(text, _kernel.native_options(entry, **options)))

    def compile_file(
        self,
        path: str | os.PathLike[str],
        entry: str | None = None,
        **options: Unpack[CompileOptions],
    ) -> Kernel:
        """As `compile`. It also reads the files that are imported and included, from the folder."""
        native = self._native.compile_file(path, _kernel.native_options(entry, **options))
        return Kernel(self, native)

    def buffer(
        self,
        data: Data = None,
        *,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        label: str = "",
    ) -> Buffer:
        """Makes a buffer in the device's memory.

        Args:
            data: an array, list or tensor, which is written on the session's own stream.
            shape: of a buffer without data, which is zeroed.
            dtype: by default the data's, or else float32. Data on the host is converted to it.
            label: what errors call the buffer.
        """
        layout, source = _buffer.plan(data, shape, dtype)
        label = _checks.text("label", label)
        native = _native.create_buffer(self._native, layout.nbytes, label)
        buffer = Buffer(self, native, layout, label)
        if source is not None:
            buffer._write(source, 0, None)
        return buffer

    def host_buffer(
        self,
        data: Data = None,
        *,
        shape: ShapeLike | None = None,
        dtype: DTypeLike | None = None,
        label: str = "",
    ) -> HostBuffer:
        """As `buffer`, in pinned host memory that `HostBuffer.array` shows in place."""
        layout, source = _buffer.plan(data, shape, dtype)
        label = _checks.text("label", label)
        native, address = _native.create_host_buffer(self._native, layout.nbytes, label)
        buffer = HostBuffer(self, native, address, layout, label)
        if isinstance(source, np.ndarray):
            buffer.array[...] = source
        elif source is not None:
            buffer._write(source, 0, None)
        return buffer

    def stream(self) -> Stream:
        """Makes a stream. To order two streams, wait for a ticket."""
        return Stream(self, self._native.create_stream(), "the stream")

    def dispatch(
        self,
        kernel: Kernel,
        threads: int | Sequence[int],
        args: Mapping[str, object] | None = None,
        *,
        stream: Stream | None = None,
        timed: bool = False,
    ) -> Ticket:
        """Runs a kernel. A wrong name, type or range among the arguments is refused at once.

        Args:
            kernel: from `compile`.
            threads: up to three sizes, each of which is rounded up to whole groups.
            args: by name: numbers, bools and buffers; sequences or arrays for vectors, arrays and
                the rows of matrices; mappings or NumPy records for structs.
            stream: by default the session's own.
            timed: asks for `Completion.device_ns`.
        """
        # The hot path: each call to a helper would cost a twentieth of a microsecond.
        _client_capture.refuse("a dispatch")
        if not isinstance(kernel, Kernel):
            raise _checks.refusal("kernel", "a kiln.Kernel", kernel)
        ticket = self._native.dispatch(
            kernel._held or kernel._native,
            threads,
            args,
            None if stream is None else native_stream(stream),
            bool(timed),
        )
        return Ticket(self, ticket)

    def copy(
        self,
        source: Array,
        destination: Buffer,
        *,
        source_offset: int | None = None,
        destination_offset: int | None = None,
        count: int | None = None,
        stream: Stream | None = None,
        timed: bool = False,
    ) -> Ticket:
        """Copies between arrays of one dtype and shape, or between rows that do not overlap.

        The offsets and `count` are along the first axis, where the shapes may then differ. `count`
        is by default all the rest of the source.
        """
        _client_capture.refuse("a copy")
        if not isinstance(source, Array):
            raise _checks.refusal("source", "a kiln.Buffer or a frame's output", source)
        give = source._layout
        take = _checks.instance("destination", destination, Buffer)._layout
        whole = source_offset is None and destination_offset is None and count is None
        take.check_takes(destination._name, give, whole=whole)
        source_bytes, size_bytes = give.check_rows(source._name, source_offset or 0, count)
        rows = give.rows - (source_offset or 0) if count is None else count
        destination_bytes, _ = take.check_rows(destination._name, destination_offset or 0, rows)
        ticket = self._native.copy(
            source._operand(),
            source_bytes,
            destination._native,
            destination_bytes,
            size_bytes,
            native_stream(stream),
            bool(timed),
        )
        return Ticket(self, ticket)

    def fill(
        self,
        buffer: Buffer,
        value: Data = 0,
        *,
        offset: int = 0,
        count: int | None = None,
        stream: Stream | None = None,
        timed: bool = False,
    ) -> Ticket:
        """Sets each element to `value`: in `count` rows from `offset` on, or in all the rest.

        The device repeats four bytes, so a wider element can only be such as 0 or -1.
        """
        _client_capture.refuse("a fill")
        pattern = _checks.instance("buffer", buffer, Buffer)._pattern_of(value)
        start, size_bytes = buffer._layout.check_rows(buffer._name, offset, count)
        ticket = self._native.fill(
            buffer._native, pattern, start, size_bytes, native_stream(stream), bool(timed)
        )
        return Ticket(self, ticket)

    @contextlib.contextmanager
    def capture(self) -> Iterator[Graph]:
        """Records this thread's dispatches, copies, fills, launches and renders, and runs none.

        After the `with` block, its graph can be launched. Arguments are fixed when they are
        captured; buffers' contents are not. Transfers and waits are refused within the block.
        """
        graph = Graph(self)
        thread = threading.get_ident()
        capture = self._native.begin_capture()
        try:
            self._capturing_threads.add(thread)
            yield graph
            graph._finish(capture.end())
        finally:
            self._capturing_threads.discard(thread)
            capture.discard()

    @property
    def _is_capturing(self) -> bool:
        return threading.get_ident() in self._capturing_threads

    def wait(self) -> None:
        """Waits for all that has been submitted, on every stream."""
        _client_capture.refuse("a wait")
        self._native.wait()

    def resume(self) -> range:
        """Goes on after the worker died with unfinished work, which ABORTED tells of.

        Returns:
            The numbers of the tickets whose work may not have been done.
        """
        lost = self._native.resume()
        first, last = lost["first_lost_ticket"], lost["last_lost_ticket"]
        return range(first, last + 1) if last else range(0)

    def statistics(self) -> Statistics:
        """Asks the worker, without waiting for submitted work."""
        return from_fields(Statistics, self._native.statistics())

    def mesh(self, vertices: Data, triangles: Data, *, label: str = "") -> Mesh:
        """Makes a mesh of `[n, 3]` positions and `[m, 3]` indices into them."""
        _client_capture.refuse("a write")
        points = _model.triples("vertices", vertices, np.float32)
        corners = _model.triples("triangles", triangles, np.uint32)
        native = _native.create_mesh(self._native, points, corners, _checks.text("label", label))
        return Mesh(self, native, object_name("mesh", label))

    def load(self, path: str | os.PathLike[str]) -> Model:
        """Reads a glTF, GLB, OBJ or STL file. What it can read past is a `KilnWarning`."""
        _client_capture.refuse("a write")
        native = _native.load(self._native, path)
        _warn(native.warnings)
        return Model(self, native, os.fspath(path))

    def scene(
        self,
        worlds: int = 1,
        bodies: int = 0,
        *,
        max_instances: int | None = None,
        label: str = "",
    ) -> Scene:
        """Makes empty worlds, with room for 4,096 instances unless `max_instances` says more."""
        worlds = _checks.integer("worlds", worlds)
        bodies = _checks.integer("bodies", bodies)
        room = _checks.optional_integer("max_instances", max_instances)
        label = _checks.text("label", label)
        native = _native.create_scene(self._native, worlds, bodies, room, label)
        return Scene(self, native, worlds, bodies, label)

    def close(self) -> None:
        """Drops the work that has not started. Calls under way on other threads fail.

        Exported views and the arrays of host buffers stay valid.
        """
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<kiln.Session {self.number} on {self.adapter.name}>"


def connect(
    address: str | None = None,
    adapter: str | None = None,
    name: str | None = None,
    shared_memory: bool = True,
    *,
    staging_buffers: int | None = None,
    staging_buffer_bytes: int | None = None,
) -> Session:
    """Opens a session. In a forked child, the parent's only gives errors: connect again.

    Args:
        address: "unix:///path" or "host:port"; by default `$KILN_ADDRESS` or the default socket.
        adapter: a UUID, a back end's name, or one such as "cuda:1", as this process numbers its
            devices. By default the first GPU that it can see, or else the CPU, with a warning.
        name: for operators to know the session by.
        shared_memory: on a Unix socket, whether to talk through shared memory rather than gRPC.
        staging_buffers: how many pinned buffers a local session's large transfers pass through.
        staging_buffer_bytes: the size of each.
    """
    native, messages = _native.connect(
        _checks.text("address", address),
        _checks.text("adapter", adapter),
        _checks.text("name", name),
        bool(shared_memory),
        _checks.optional_integer("staging_buffers", staging_buffers),
        _checks.optional_integer("staging_buffer_bytes", staging_buffer_bytes, _checks.SIZE),
    )
    _warn(messages)
    return Session(native)


def _warn(messages: Sequence[str]) -> None:
    for message in messages:
        warnings.warn(message, KilnWarning, stacklevel=3)
