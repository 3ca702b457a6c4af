"""Other libraries' CUDA and HIP streams."""

from collections.abc import Iterator
from dataclasses import dataclass
from sys import modules
from typing import Any, TypeAlias

from kiln import _checks, _native
from kiln._interop import _dlpack

# Another library's stream, or its handle. No type could list those.
GpuStream: TypeAlias = Any

# What DLPack's consumers give in place of a handle.
_DEFAULT_STREAMS = (None, 0, 1)


def handle_of(stream: GpuStream, name: str = "gpu_stream") -> int:
    if hasattr(stream, "__cuda_stream__"):
        _, handle = stream.__cuda_stream__()
    else:
        handle = getattr(stream, "cuda_stream", stream)
    if type(handle) is int and handle in _checks.UINT64:
        return handle
    wanted = "a CUDA or HIP stream, such as torch.cuda.current_stream(), its handle or None"
    raise _checks.refusal(name, wanted, stream)


@dataclass(frozen=True)
class Consumer:
    """How renders are ordered before what reads a view of their outputs."""

    ordering: _native.Ordering = _native.Ordering.hold_stream
    handle: int = 0
    stream: GpuStream = None
    """Keeps the handle valid."""


def consumer_on(stream: object, ordinal: int) -> Consumer:
    """For the `stream` that `__dlpack__` was given, of this process's GPU `ordinal`."""
    if stream in _DEFAULT_STREAMS:
        return Consumer()
    if stream == _dlpack.UNORDERED:
        return Consumer(_native.Ordering.by_caller)
    for handle, owner in _current_streams(ordinal):
        if handle == stream:
            return Consumer(handle=handle, stream=owner)
    # Nothing would keep this one alive, and a driver may crash on the handle of one that is gone.
    return Consumer(_native.Ordering.wait)


def _current_streams(ordinal: int) -> Iterator[tuple[int, GpuStream]]:
    """With their handles. It imports nothing, and starts no context on another GPU."""
    if (torch := modules.get("torch")) and torch.cuda.is_initialized():
        current = torch.cuda.current_stream(ordinal)
        yield current.cuda_stream, current
    if cupy := modules.get("cupy"):
        current = cupy.cuda.get_current_stream(ordinal)
        # CuPy's wrapper of another library's stream does not own it.
        if isinstance(current, cupy.cuda.Stream):
            yield current.ptr, current
