"""Model files."""

import os
from dataclasses import dataclass
from typing import NamedTuple

from kiln import _native
from kiln._core._resource import Resource, object_name
from kiln._core._session_base import SessionBase
from kiln._errors import warn
from kiln._interop import _client_capture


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

    def __init__(self, session: SessionBase, native: _native.Model, path: str) -> None:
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
        self.bounds = Bounds._make(map(tuple, native.bounds))


def load(self: SessionBase, path: str | os.PathLike[str], *, allow_losses: bool = False) -> Model:
    """Reads a glTF, GLB, OBJ, STL, PLY or DAE file.

    A file that it names and that is absent, such as a texture, is a `KilnWarning`.

    Args:
        allow_losses: what would change the picture and cannot be read is a warning too, not an
            `Error`.
    """
    _client_capture.refuse("a write")
    native = _native.load(self._native, path, {"allow_losses": allow_losses})
    warn(*native.warnings)
    return Model(self, native, os.fspath(path))
