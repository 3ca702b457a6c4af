"""The arrays of a model and of its state that each step reads, and their way to the daemon."""

import dataclasses
import itertools
import math
from collections.abc import Iterable
from typing import Any

import newton
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import extend
from kiln.extend import GpuTensor, Source

# The model's attribute that counts an array's rows, and the dtype of a row.
_LAYOUTS: dict[str, tuple[str, np.dtype[Any]]] = {
    "body_q": ("body_count", np.dtype((np.float32, 7))),
    "camera_aperture": ("camera_count", np.dtype((np.float32, 2))),
    "camera_aperture_offset": ("camera_count", np.dtype((np.float32, 2))),
    "camera_focal_length": ("camera_count", np.dtype(np.float32)),
    "camera_pixel_aspect_ratio": ("camera_count", np.dtype(np.float32)),
    "camera_transform": ("camera_count", np.dtype((np.float32, 7))),
    "particle_q": ("particle_count", np.dtype((np.float32, 3))),
    "particle_radius": ("particle_count", np.dtype(np.float32)),
    "shape_color": ("shape_count", np.dtype((np.float32, 3))),
    "shape_flags": ("shape_count", np.dtype(np.int32)),
    "shape_opacity": ("shape_count", np.dtype(np.float32)),
    "shape_scale": ("shape_count", np.dtype((np.float32, 3))),
    "shape_source_ptr": ("shape_count", np.dtype(np.uint64)),
    "shape_transform": ("shape_count", np.dtype((np.float32, 7))),
    "shape_type": ("shape_count", np.dtype(np.int32)),
    "tri_color": ("tri_count", np.dtype((np.float32, 3))),
}
_OF_THE_STATE = ("body_q", "particle_q")
_BYTE = np.dtype(np.uint8)
_ALIGNMENT_BYTES = 16


@dataclasses.dataclass(frozen=True)
class Input:
    """An array that a kernel reads anew at each step."""

    name: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    owner: object
    """What has it as the attribute `name`, which may be given another array; None for the state."""

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    def read(self, state: object, *, on_stream: bool = False) -> Source:
        """Its present bytes, where they lie."""
        if not self.nbytes:  # Newton has None for those.
            return np.empty(0, _BYTE)
        array = getattr(state if self.owner is None else self.owner, self.name, None)
        if array is None and self.owner is None:
            raise extend.refusal("state", f"a newton.State with a {self.name}", state)
        source = extend.to_source(array, None, on_stream=on_stream)
        if (source.shape, source.dtype) != (self.shape, self.dtype):
            raise kiln.InvalidArgumentError(
                f"{self.name} is {source.dtype} {list(source.shape)}, but the renderer's model "
                f"needs {self.dtype} {list(self.shape)}"
            )
        if isinstance(source, GpuTensor):
            return dataclasses.replace(source, shape=(self.nbytes,), dtype=_BYTE)
        return source.reshape(-1).view(_BYTE)


def inputs(model: newton.Model, *names: str) -> dict[str, Input]:
    """Some of the model's arrays, or of its state's, by name."""

    def describe(name: str) -> Input:
        count, row = _LAYOUTS[name]
        shape = (getattr(model, count), *row.shape)
        return Input(name, shape, row.base, None if name in _OF_THE_STATE else model)

    return {name: describe(name) for name in names}


def indices(array: Any) -> NDArray[np.int32]:  # noqa: ANN401
    """A copy of one of a model's arrays of integers, which is None if it would be empty."""
    return np.array(() if array is None else array.numpy(), np.int32)


class Staging:
    """One buffer for several inputs, since each write from a GPU has a fixed cost."""

    buffers: dict[Input, kiln.Buffer]
    """The bytes of each."""

    def __init__(self, session: kiln.Session, wanted: Iterable[Input]) -> None:
        """Nothing is copied before `load`."""
        listed = list(wanted)
        rooms = [math.ceil(each.nbytes / _ALIGNMENT_BYTES) * _ALIGNMENT_BYTES for each in listed]
        self._offsets = dict(zip(listed, itertools.accumulate(rooms, initial=0), strict=False))
        self._whole = session.buffer(shape=sum(rooms), dtype=_BYTE, label="kiln.newton arrays")
        self.buffers = {
            each: self._whole[offset : offset + each.nbytes]
            for each, offset in self._offsets.items()
        }

    def load(self, state: object) -> None:
        """If an array is refused, none is copied."""
        parts = [(offset, each.read(state)) for each, offset in self._offsets.items()]
        self._whole.write_parts(part for part in parts if part[1].nbytes)
