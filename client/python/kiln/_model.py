"""Meshes, and the model files that hold them."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kiln import _native, _sources
from kiln._errors import InvalidArgumentError
from kiln._resource import Resource, object_name

if TYPE_CHECKING:
    from kiln._session import Session


class Mesh(Resource[_native.Mesh]):
    """Triangles that any number of instances and worlds share. See `Session.mesh`."""


def triples(name: str, data: _sources.Data, dtype: DTypeLike) -> NDArray[Any]:
    """A mesh's vertices or triangles."""
    source = _sources.to_source(data, None)
    if isinstance(source, _sources.GpuTensor):
        raise InvalidArgumentError(f"a mesh's {name} must be in host memory, not on a GPU")
    if source.shape[1:] != (3,):
        raise InvalidArgumentError(f"a mesh's {name} have shape (n, 3), not {source.shape}")
    try:
        return _sources.convert(source, np.dtype(dtype))
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"a mesh's {name}: {error}") from None


class Bounds(NamedTuple):
    """The least and greatest corner of a box along the axes."""

    min: tuple[float, ...]
    max: tuple[float, ...]


@dataclass(frozen=True)
class ModelNode:
    """A node of a model. Its transform is to the model's frame, not to its parent's."""

    name: str
    """As in the file, so it may be empty or repeated."""
    parent: int | None
    """The index of an earlier node; None for the root."""
    position: tuple[float, ...]
    quat_wxyz: tuple[float, ...]
    scale: tuple[float, ...]
    meshes: tuple[int, ...]
    """Which of the file's meshes it shows."""


class Model(Resource[_native.Model]):
    """A file's meshes, and the tree of nodes that places them. See `Session.load`."""

    nodes: list[ModelNode]
    bounds: Bounds

    def __init__(self, session: "Session", native: _native.Model, path: str) -> None:
        super().__init__(session, native, object_name("model", path))
        self.nodes = [
            ModelNode(
                name.decode(errors="surrogateescape"),
                parent,
                tuple(position),
                tuple(quat_wxyz),
                tuple(scale),
                tuple(meshes),
            )
            for name, parent, position, quat_wxyz, scale, meshes in native.nodes
        ]
        least, greatest = native.bounds
        self.bounds = Bounds(tuple(least), tuple(greatest))
