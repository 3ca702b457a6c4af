"""What a session and its adapter hold."""

from dataclasses import dataclass
from typing import Literal

from kiln import _checks
from kiln._core._session_base import SessionBase
from kiln._records import from_fields


@dataclass(frozen=True)
class HeapUsage:
    """The device's memory, or the host's pinned memory."""

    budget_bytes: int
    """The most that the daemon takes, for all of the adapter's sessions."""
    held_bytes: int
    """What it holds for them. The other figures are of this session's pool."""
    used_bytes: int
    peak_used_bytes: int
    blocks: int
    pooled_bytes: int
    """All that the pool holds, used or not."""
    slabs: int
    empty_bytes: int
    """Its empty slabs, which `Session.trim_memory` gives back."""
    keep_bytes: int
    """The most of those that it keeps. See `Session.keep_memory`."""
    shared_bytes: int
    """The shared meshes and textures that the session uses, which lie outside its pool."""


@dataclass(frozen=True)
class Allocation:
    """A buffer or a texture, by the name that errors give it."""

    name: str
    size_bytes: int


@dataclass(frozen=True)
class Memory:
    """See `Session.memory`."""

    device: HeapUsage
    host: HeapUsage
    adapter_free_bytes: int
    """The adapter's own figure, which counts other processes too."""
    adapter_total_bytes: int
    largest: list[Allocation]
    """The session's 32 largest, the largest first."""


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


def memory(self: SessionBase) -> Memory:
    """What each heap holds, and the session's largest objects. It waits for no work."""
    fields = self._native.memory()
    heaps = {heap: from_fields(HeapUsage, fields[heap]) for heap in ("device", "host")}
    largest = [from_fields(Allocation, each) for each in fields["largest"]]
    return from_fields(Memory, {**fields, **heaps, "largest": largest})


def keep_memory(
    self: SessionBase, keep_bytes: int, heap: Literal["device", "host"] = "device"
) -> None:
    """Sets how many bytes of empty slabs a pool keeps for later buffers: at first 512 MiB."""
    on_host = _checks.choice("heap", heap, {"device": False, "host": True})
    self._native.keep_memory(_checks.integer("keep_bytes", keep_bytes, _checks.SIZE), on_host)


def trim_memory(self: SessionBase) -> int:
    """Gives back the empty slabs of both heaps, this once, and returns their size in bytes."""
    return self._native.trim_memory()


def statistics(self: SessionBase) -> Statistics:
    """Asks the worker, without waiting for submitted work."""
    return from_fields(Statistics, self._native.statistics())
