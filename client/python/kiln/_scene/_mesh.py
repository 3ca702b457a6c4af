"""Meshes, and the arrays that they are made of."""

import numpy as np

from kiln import _checks, _native
from kiln._core._buffer import Buffer
from kiln._core._resource import Resource, object_name
from kiln._core._session_base import SessionBase
from kiln._errors import InvalidArgumentError
from kiln._interop import _client_capture, _sources
from kiln._interop._sources import Data

_ATTRIBUTE_WIDTHS = {"normals": 3, "uvs": 2, "colors": 3, "second_uvs": 2}


class Mesh(Resource[_native.Mesh]):
    """Triangles that any number of instances, worlds and scenes share. See `Session.mesh`."""


def mesh(
    self: SessionBase,
    vertices: Data,
    triangles: Data,
    *,
    normals: Data = None,
    uvs: Data = None,
    colors: Data = None,
    second_uvs: Data = None,
    label: str = "",
) -> Mesh:
    """Makes a mesh.

    Args:
        vertices: `[n, 3]`. A `Buffer` of float32 `[worlds, n, 3]` makes a mesh that deforms:
            each frame reads it anew, and is fastest near the first world's present shape.
        triangles: `[m, 3]` indices into them, which run anticlockwise as seen from the front.
        normals: `[n, 3]`, without which it is shaded flat. One that deforms works out its own.
        uvs: `[n, 2]`, where 0, 0 is an image's top left corner.
        colors: `[n, 3]`, linear RGB.
        second_uvs: as `uvs`, which they need: for a `MaterialMap` whose `uv_set` is 1.
        label: what errors call the mesh.
    """
    _client_capture.refuse("a write")
    label = _checks.text("label", label)
    attributes = {"normals": normals, "uvs": uvs, "colors": colors, "second_uvs": second_uvs}
    if isinstance(vertices, Buffer) and vertices.shape[2:]:
        worlds, count = _deforming_shape(vertices)
        if normals is not None:
            raise InvalidArgumentError("a mesh that deforms works out its own normals: give none")
        rest = _other_arrays(count, triangles, attributes)
        native = self._native.create_deformable_mesh(vertices._native, worlds, rest, label)
    elif getattr(vertices, "shape", ())[2:]:
        raise InvalidArgumentError(
            f"a mesh's vertices have shape (n, 3), not {tuple(vertices.shape)}: for a mesh that "
            "deforms, wrap float32 [worlds, n, 3] in session.buffer()"
        )
    else:
        arrays = rigid_arrays(vertices, triangles, **attributes)
        native = self._native.create_mesh(arrays, label)
    return Mesh(self, native, object_name("mesh", label))


def rigid_arrays(vertices: Data, triangles: Data, **attributes: Data) -> dict[str, object]:
    """As the native module takes them."""
    points = _sources.host_array("a mesh's vertices", vertices, np.float32, ("n", 3))
    return _other_arrays(len(points), triangles, attributes) | {"vertices": points}


def _other_arrays(count: int, triangles: Data, attributes: dict[str, Data]) -> dict[str, object]:
    arrays: dict[str, object] = {
        "triangles": _sources.host_array("a mesh's triangles", triangles, np.uint32, ("n", 3))
    }
    for name, width in _ATTRIBUTE_WIDTHS.items():
        arrays[name] = _sources.optional_floats(
            f"a mesh's {name}", attributes[name], (count, width)
        )
    return arrays


def height_field(self: SessionBase, heights: Data, *, label: str = "") -> Mesh:
    """Makes a smooth grid over X and Y from -1 to 1. `heights[row, column]` is Z at Y and X."""
    _client_capture.refuse("a write")
    label = _checks.text("label", label)
    grid = _sources.host_array("a height field's heights", heights, np.float32, ("rows", "columns"))
    rows, columns = grid.shape
    native = self._native.create_height_field(grid, rows, columns, label)
    return Mesh(self, native, object_name("mesh", label))


def _deforming_shape(vertices: Buffer) -> tuple[int, int]:
    """How many worlds and vertices."""
    if vertices.dtype != np.float32 or vertices.shape[2:] != (3,) or not vertices._is_whole:
        raise InvalidArgumentError(
            "a mesh that deforms takes a whole buffer of float32 [worlds, n, 3], not "
            f"{vertices._name}, which is {vertices._layout}"
        )
    return vertices.shape[0], vertices.shape[1]
