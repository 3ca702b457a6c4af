"""This package's kernels, and the way of a simulator's arrays to them."""

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.extend import GpuTensor, Source
from kiln.mujoco._fields import Layout

# The remark of a kernel that uses batch.slang's `IfWorkedOut`.
NEEDS_KINEMATICS = ", which fails if kinematics have not been worked out"

_KERNELS = Path(__file__).with_name("kernels")
_ALIGNMENT_BYTES = 16
# More than a model has fields.
_MOST_CHECKS = 64


class Entry(NamedTuple):
    """A kernel of this package."""

    file: str
    name: str
    remark: str = ""
    """It ends the kernel's label, which failures show."""


class Device:
    """A session, in which each kernel is compiled when it is first used, or ahead of that."""

    empty: kiln.Buffer
    """The argument for a buffer that is left out."""

    def __init__(self, session: kiln.Session) -> None:
        self.session = session
        self.empty = session.buffer(shape=0, dtype=np.uint8)
        self._kernels: dict[str, kiln.Kernel] = {}
        self._compiling: dict[Entry, Future[kiln.Kernel]] = {}
        self._recorded: list[Callable[[], object]] | None = None

    @contextlib.contextmanager
    def compiling(self, entries: Sequence[Entry]) -> Iterator[None]:
        """Compiles these side by side, and beside the block, which is about to use them."""
        with ThreadPoolExecutor(max(len(entries), 1)) as pool:
            self._compiling = {each: pool.submit(self._compile, each) for each in entries}
            try:
                yield
            finally:
                self._compiling = {}

    def _compile(self, entry: Entry) -> kiln.Kernel:
        label = f"kiln.mujoco {entry.name}{entry.remark}"
        path = _KERNELS / entry.file
        return self.session.compile_file(path, entry.name, repeatable=True, label=label)

    @property
    def is_recording(self) -> bool:
        return self._recorded is not None

    @contextlib.contextmanager
    def recording(self) -> Iterator[list[Callable[[], object]]]:
        """Lists the block's dispatches for a capture, which would refuse its uploads."""
        self._recorded = []
        try:
            yield self._recorded
        finally:
            self._recorded = None

    def dispatch(
        self,
        file: str,
        entry: str,
        threads: int,
        args: Mapping[str, object],
        remark: str = "",
        *,
        label: str = "",
    ) -> kiln.Ticket | None:
        """`file`, `entry` and `remark` are as in `Entry`. Failures show `label` too."""
        if entry not in self._kernels:
            wanted = Entry(file, entry, remark)
            ahead = self._compiling.get(wanted)
            self._kernels[entry] = ahead.result() if ahead else self._compile(wanted)
        kernel = self._kernels[entry]
        if self._recorded is None:
            return self.session.dispatch(kernel, threads, args, label=label)
        self._recorded.append(lambda: self.session.dispatch(kernel, threads, args, label=label))
        return None

    def upload(self, **arrays: NDArray[Any]) -> dict[str, kiln.Buffer]:
        """A kernel's arguments. They are bytes, which it may read as vectors and structs."""
        return {
            name: self.session.buffer(array.ravel().view(np.uint8), label=name)
            for name, array in arrays.items()
        }


class Checks:
    """Kernels' checks of values that the host does not see. They cost no wait of their own."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._failures = device.empty
        self._messages: list[Callable[[int], str]] = []

    def add(self, message: Callable[[int], str]) -> dict[str, object]:
        """For a kernel: batch.slang's `Check`. `message` is given the first index that fails."""
        if self._device.is_recording:  # Nobody waits for a graph, so a failure is an overrun.
            return {"failures": self._device.empty, "slot": 0}
        if not self._messages:
            self._failures = self._device.session.buffer(shape=_MOST_CHECKS, dtype=np.uint32)
        self._messages.append(message)
        return {"failures": self._failures, "slot": len(self._messages) - 1}

    def wait(self) -> None:
        """Waits for the session's own stream, and raises what failed since the last wait."""
        failures, self._failures = self._failures, self._device.empty
        messages, self._messages = self._messages, []
        for message, failure in zip(messages, failures.numpy(), strict=False):
            if failure:
                raise kiln.InvalidArgumentError(message(int(~failure)))


class Staging:
    """One buffer for several arrays, whose layouts and places stay as they first were.

    Each write has a fixed cost. So the host's arrays go up together. So do those on a GPU, which
    are copied as they are, with no kernel of their own library.
    """

    parts: dict[str, kiln.Buffer]
    """Each array's bytes."""

    def __init__(
        self, device: Device, sources: Mapping[str, Source], layouts: Mapping[str, Layout]
    ) -> None:
        """Nothing is copied before `load`."""
        on_host = [name for name, source in sources.items() if not isinstance(source, GpuTensor)]
        on_gpu = [name for name in sources if name not in on_host]
        spans: dict[str, slice] = {}
        end = 0
        for name in on_host + on_gpu:
            start = math.ceil(end / _ALIGNMENT_BYTES) * _ALIGNMENT_BYTES
            end = start + layouts[name].nbytes
            spans[name] = slice(start, end)
        self._buffer = device.session.buffer(shape=end, dtype=np.uint8, label="kiln.mujoco arrays")
        self.parts = {name: self._buffer[span] for name, span in spans.items()}
        self._gpu_offsets = {name: spans[name].start for name in on_gpu}
        self._host_bytes = np.zeros(spans[on_host[-1]].stop if on_host else 0, np.uint8)
        self._host_parts = {
            n: self._host_bytes[spans[n]].view(layouts[n].dtype).reshape(sources[n].shape)
            for n in on_host
        }

    def load(self, sources: Mapping[str, Any]) -> None:
        for name, part in self._host_parts.items():
            part[...] = sources[name]
        writes = [(offset, sources[name]) for name, offset in self._gpu_offsets.items()]
        if self._host_parts:
            writes.append((0, self._host_bytes))
        self._buffer.write_parts(writes)
