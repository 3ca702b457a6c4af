"""The triangles of each kind of shape that is drawn as a mesh."""

from typing import Any, NamedTuple

import newton
import numpy as np
from numpy.typing import NDArray

from kiln.newton import _textures

# A barrel's facets then stay within 1/3000 of its radius.
_BARREL_SIDES, _BARREL_BANDS = 128, 32
# The two coordinates that are left in a view along X, Y and Z.
_ACROSS_AXIS = np.array([(1, 2), (0, 2), (0, 1)])


class Geometry(NamedTuple):
    """The keywords of `Session.mesh`."""

    vertices: NDArray[Any]
    triangles: NDArray[Any]
    normals: NDArray[Any] | None = None
    uvs: NDArray[Any] | None = None

    @classmethod
    def of_corners(cls, corners: NDArray[Any], uvs: NDArray[Any] | None = None) -> "Geometry":
        """Triangles that share no vertex, and so are flat."""
        return cls(corners, np.arange(len(corners)).reshape(-1, 3), uvs=uvs)

    @property
    def corners(self) -> NDArray[Any]:
        return np.take(self.vertices, self.triangles.ravel(), axis=0)


def of_mesh(mesh: newton.Mesh, *, is_hull: bool, is_textured: bool) -> Geometry:
    """As a convex hull, a mesh has neither its normals nor its UVs."""
    geometry = Geometry(mesh.vertices, np.reshape(mesh.indices, (-1, 3)))
    if is_hull:
        return geometry
    if is_textured and mesh.uvs is not None:
        affine = np.array(mesh.texture_transform)
        uvs = _textures.from_top_left(mesh.uvs @ affine[:, :2].T + affine[:, 2])
        geometry = geometry._replace(uvs=uvs)
    return geometry._replace(normals=mesh.normals)


def with_projected_uvs(geometry: Geometry, scale: NDArray[np.float32]) -> Geometry:
    """Each triangle takes its UVs, in metres, from a view along the axis that it faces most."""
    corners = geometry.corners
    a, b, c = (scaled := (corners * scale).reshape(-1, 3, 3)).swapaxes(0, 1)
    across = _ACROSS_AXIS[np.abs(np.cross(b - a, c - a)).argmax(axis=1)]
    uvs = np.take_along_axis(scaled, across[:, np.newaxis], axis=2).reshape(-1, 2)
    normals = None if geometry.normals is None else geometry.normals[geometry.triangles.ravel()]
    return Geometry.of_corners(corners, _textures.from_top_left(uvs))._replace(normals=normals)


def of_barrel(end_radius: float, half_height: float, arc_radius: float) -> Geometry:
    """A cylinder about Z whose side bulges along the arc of a circle."""
    steepest = np.arcsin(min(half_height / arc_radius, 1))
    slope = np.linspace(-steepest, steepest, _BARREL_BANDS + 1)
    radius = end_radius + arc_radius * (np.cos(slope) - np.cos(steepest))
    # Each ring has a radius and a height, and so has its normal. The ends' rims come twice.
    side = np.column_stack([radius, arc_radius * np.sin(slope), np.cos(slope), np.sin(slope)])
    bottom = [(0, -half_height, 0, -1), (end_radius, -half_height, 0, -1)]
    top = [(end_radius, half_height, 0, 1), (0, half_height, 0, 1)]
    rings = np.vstack([bottom, side, top])
    turn = np.linspace(0, 2 * np.pi, _BARREL_SIDES, endpoint=False)

    def revolved(out: NDArray[Any], up: NDArray[Any]) -> NDArray[Any]:
        x, y = np.outer(out, np.cos(turn)), np.outer(out, np.sin(turn))
        return np.column_stack([x.ravel(), y.ravel(), up.repeat(_BARREL_SIDES)])

    grid = np.arange(len(rings) * _BARREL_SIDES).reshape(len(rings), _BARREL_SIDES)
    beside = np.roll(grid, -1, axis=1)
    quads = np.stack([grid[:-1], beside[:-1], beside[1:], grid[1:]], axis=-1)
    quads = np.delete(quads, [1, -2], axis=0)  # Those between a rim and itself.
    triangles = quads[..., [0, 1, 2, 0, 2, 3]].reshape(-1, 3)
    return Geometry(revolved(*rings.T[:2]), triangles, revolved(*rings.T[2:]))
