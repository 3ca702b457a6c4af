"""The arrays of a simulator's data or model, brought to the device for a kernel to read."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kiln import _sources
from kiln._buffer import Buffer
from kiln._errors import InvalidArgumentError
from kiln._kernel import Kernel
from kiln._layout import Layout
from kiln._session import Session
from kiln._sources import Data, GpuTensor, Source

# MuJoCo's, MuJoCo Warp's or MJX's data or model; a list of MuJoCo's; or arrays by their names.
type Holder = Any

_ALIGNMENT_BYTES = 16


class Field(NamedTuple):
    """What one world has of an array."""

    shape: tuple[int, ...]
    dtype: DTypeLike = np.float32


def compile_kernel(session: Session, file: str, entry: str) -> Kernel:
    return session.compile_file(Path(__file__).with_name(file), entry, label=f"kiln.mujoco {entry}")


def find(holder: Holder, names: Iterable[str]) -> dict[str, Data]:
    """Those of the named arrays that `holder` has."""
    if isinstance(holder, list | tuple):
        known = [name for name in names if has(holder, name)]
        return {name: np.array([getattr(each, name) for each in holder]) for name in known}
    if isinstance(holder, Mapping):
        return {name: array for name in names if (array := holder.get(name)) is not None}
    # MJX keeps some arrays apart, and warns if they are read through their holder.
    apart = getattr(holder, "_impl", None)
    return {
        name: array
        for name in names
        if (array := getattr(apart, name, None)) is not None
        or (array := getattr(holder, name, None)) is not None
    }


def has(holder: Holder, name: str) -> bool:
    if isinstance(holder, list | tuple):
        return bool(holder) and hasattr(holder[0], name)
    return bool(find(holder, [name]))


def model_fields(model: Holder, names: Iterable[str]) -> dict[str, Field]:
    """Some arrays of an `MjModel`, in the types that the device's simulators keep them in."""
    dtypes: dict[str, DTypeLike] = {"f": np.float32, "i": np.int32, "u": np.bool, "b": np.bool}
    arrays = {name: getattr(model, name) for name in names}
    return {name: Field(each.shape, dtypes[each.dtype.kind]) for name, each in arrays.items()}


class Staging:
    """One buffer for several arrays, each of which has a row for every world or one for all.

    Each write has a fixed cost. So the host's arrays go up together. So do those on a GPU, which
    are copied as they are, with no kernel of their own library.
    """

    def __init__(
        self, session: Session, worlds: int, fields: Mapping[str, Field], defaults: Holder = None
    ) -> None:
        """`defaults` stands in for the arrays that a holder lacks."""
        self._session = session
        self._worlds = worlds
        self._names = list(fields)
        # Every step loads, so the arrays that are always empty are not even looked up.
        self._fields = {name: field for name, field in fields.items() if 0 not in field.shape}
        self._defaults = {
            name: np.array(array) for name, array in find(defaults, self._fields).items()
        }
        self._planned_for: list[object] | None = None

    def load(self, holder: Holder) -> dict[str, Buffer]:
        """Copies the arrays, and gives a kernel's arguments by their names."""
        sources = self._sources_of(holder)
        forms: list[object] = [(type(each), each.shape, each.dtype) for each in sources.values()]
        if forms != self._planned_for:
            self._plan(sources)
            self._planned_for = forms
        on_gpu = []
        for name, source in sources.items():
            if isinstance(source, GpuTensor):
                on_gpu.append((source, self._parts[name]._offset_bytes))
            else:
                self._host_parts[name][...] = source
        if on_gpu:
            self._buffer._write_from_gpu(on_gpu, None)
        if self._host_bytes.size:
            self._buffer._write(self._host_bytes, 0, None)
        return self._parts

    def on_host(self, name: str) -> NDArray[Any] | None:
        """What was last loaded, as `[worlds or 1, ...]`; None if it is empty or came from a GPU."""
        part = self._host_parts.get(name)
        return None if part is None else part.reshape(-1, *self._fields[name].shape)

    def _sources_of(self, holder: Holder) -> dict[str, Source]:
        arrays = self._defaults | find(holder, self._fields)
        if len(arrays) < len(self._fields):
            missing = next(name for name in self._fields if name not in arrays)
            raise InvalidArgumentError(
                f"the {type(holder).__name__} has no {missing}: give an MjData, a list of them, "
                "or MuJoCo Warp's or MJX's data"
            )
        return {name: _sources.to_source(arrays[name], None) for name in self._fields}

    def _plan(self, sources: Mapping[str, Source]) -> None:
        """Lays out the buffer, with the host's arrays first."""
        layouts = {name: self._checked(name, source) for name, source in sources.items()}
        on_host = [name for name, source in sources.items() if not isinstance(source, GpuTensor)]
        spans = dict.fromkeys(self._names, slice(0, 0))
        end = 0
        for name in on_host + [name for name in sources if name not in on_host]:
            start = math.ceil(end / _ALIGNMENT_BYTES) * _ALIGNMENT_BYTES
            end = start + layouts[name].nbytes
            spans[name] = slice(start, end)
        self._buffer = self._session.buffer(shape=end, dtype=np.uint8, label="kiln.mujoco arrays")
        self._parts = {name: self._buffer[span] for name, span in spans.items()}
        self._host_bytes = np.zeros(spans[on_host[-1]].stop if on_host else 0, np.uint8)
        self._host_parts = {
            name: self._host_bytes[spans[name]].view(layout.dtype).reshape(layout.shape)
            for name, layout in layouts.items()
            if name in on_host
        }

    def _checked(self, name: str, source: Source) -> Layout:
        shape, dtype = self._fields[name]
        given = source.shape
        if name.endswith("xmat") and given[-2:] == (3, 3):
            given = (*given[:-2], 9)
        if given not in (shape, (1, *shape), (self._worlds, *shape)):
            raise InvalidArgumentError(
                f"{name} has the shape {source.shape}, but the renderer's model and worlds need "
                f"{(self._worlds, *shape)}, or {shape} for all worlds, even if only some "
                "are chosen"
            )
        converts = not isinstance(source, GpuTensor) and source.dtype.kind in "biuf"
        if source.dtype != dtype and not converts:
            raise InvalidArgumentError(f"{name} holds {source.dtype}, not {np.dtype(dtype)}")
        return Layout(source.shape, np.dtype(dtype))
