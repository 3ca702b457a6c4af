"""A model's meshes and height fields."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco._assets import Asset

# MuJoCo shades a corner flat if the cosine between its normal and its face's is less.
_LEAST_SMOOTH_COSINE = 0.8


def make_mesh(session: kiln.Session, model: mujoco.MjModel, mesh: Asset) -> kiln.Mesh:
    """This and the next are as MuJoCo Warp has them, and shared by their content."""
    key = kiln.digest("warp", "mesh", *mesh.arrays.values())
    return session.shared_mesh(key, lambda: mesh_keywords(model, mesh, flattens=True))


def make_height_field(session: kiln.Session, model: mujoco.MjModel, field: Asset) -> kiln.Mesh:
    columns = model.hfield_ncol[field.index]
    key = kiln.digest("warp", "height field", *field.arrays.values(), columns)
    return session.shared_mesh(key, lambda: height_field_keywords(model, field))


def mesh_keywords(model: mujoco.MjModel, mesh: Asset, *, flattens: bool) -> dict[str, Any]:
    """For `Session.mesh`. If it `flattens`, a sharp corner takes its face's normal."""
    # MuJoCo indexes a corner's position, normal and UV apart, and Kiln all three together.
    points, corners = mesh.arrays["mesh_vert"], mesh.arrays["mesh_face"].ravel()
    positions = _at_corners(mesh, "mesh_vert", "mesh_face")
    normals = _at_corners(mesh, "mesh_normal", "mesh_facenormal")
    if flattens:
        _flatten_sharp_corners(positions.reshape(-1, 3, 3), normals.reshape(-1, 3, 3))
    uvs = _at_corners(mesh, "mesh_texcoord", "mesh_facetexcoord") if has_uvs(mesh) else None

    attributes = [normals] if uvs is None else [normals, uvs]
    kept, triangles = _share_corners(corners, len(points), attributes)
    return {
        "vertices": positions.take(kept, axis=0),
        "triangles": triangles,
        "normals": normals.take(kept, axis=0),
        "uvs": None if uvs is None else uvs.take(kept, axis=0),
        "label": model.mesh(mesh.index).name,
    }


def has_uvs(shape: Asset | None) -> bool:
    return shape is not None and "mesh_texcoord" in shape.arrays


def _at_corners(mesh: Asset, name: str, indices_name: str) -> NDArray[np.float32]:
    """A corner without a normal or a UV has the index -1, and gets the first."""
    values, indices = mesh.arrays[name], mesh.arrays[indices_name].ravel()
    least = 0 if indices_name == "mesh_face" else -1
    for index in (indices.min(initial=least), indices.max(initial=least)):
        if index < least or index >= len(values):
            raise kiln.InvalidArgumentError(
                f"{indices_name} holds {index} for mesh {mesh.index}, "
                f"whose {name} has {len(values)}"
            )
    return values.take(indices, axis=0, mode="clip")


def _flatten_sharp_corners(positions: NDArray[np.float32], normals: NDArray[np.float32]) -> None:
    """Both are [faces, corners, 3]."""
    flat = np.cross(positions[:, 1] - positions[:, 0], positions[:, 2] - positions[:, 0])
    lengths = np.sqrt(np.einsum("fi,fi->f", flat, flat))[:, None]
    flat /= np.where(lengths > 0, lengths, 1)
    sharp = (np.einsum("fci,fi->fc", normals, flat) < _LEAST_SMOOTH_COSINE) & (lengths > 0)
    faces, corners = np.nonzero(sharp)
    normals[faces, corners] = flat[faces]


def _share_corners(
    corners: NDArray[np.int32], points: int, attributes: list[NDArray[np.float32]]
) -> tuple[NDArray[np.intp], NDArray[np.uint32]]:
    """The corners that become vertices, and the triangles between them.

    One corner stands for each point, and for the others there that equal it. That is most of what
    sorting would find, in a fraction of the time.
    """
    own = np.arange(len(corners))
    chosen = np.empty(points, np.intp)
    chosen[corners] = own
    stand_in = chosen[corners]
    differs = np.zeros(len(corners), bool)
    for values in attributes:
        for unequal in (values != values.take(stand_in, axis=0)).T:
            differs |= unequal
    stand_in = np.where(differs, own, stand_in)
    kept = stand_in == own
    vertex = np.cumsum(kept, dtype=np.uint32) - np.uint32(1)
    return np.flatnonzero(kept), vertex[stand_in].reshape(-1, 3)


def height_field_keywords(model: mujoco.MjModel, field: Asset) -> dict[str, Any]:
    """For `Session.mesh`: with the walls and bottom that make it solid, and shaded flat."""
    rows, columns = model.hfield_nrow[field.index], model.hfield_ncol[field.index]
    half_x, half_y, top, base = size = field.arrays["hfield_size"][0].astype(float)
    if not (half_x > 0 and half_y > 0 and top >= 0 and base >= 0):
        raise kiln.InvalidArgumentError(
            f"hfield_size[{field.index}] holds {size}, but takes half extents over 0 and heights "
            "of 0 or more"
        )
    heights = field.arrays["hfield_data"]
    x, y = np.meshgrid(np.linspace(-half_x, half_x, columns), np.linspace(-half_y, half_y, rows))
    surface = np.stack([x.ravel(), y.ravel(), top * heights], axis=-1)
    grid = np.arange(rows * columns).reshape(rows, columns)
    rim = np.concatenate([grid[0, :-1], grid[:-1, -1], grid[-1, :0:-1], grid[:0:-1, 0]])
    foot = grid.size + np.arange(len(rim))
    vertices = np.concatenate([surface, surface[rim] * (1, 1, 0) - (0, 0, base), [(0, 0, -base)]])

    next_rim, next_foot = np.roll(rim, -1), np.roll(foot, -1)
    corners = [
        (grid[:-1, :-1], grid[:-1, 1:], grid[1:, 1:]),
        (grid[:-1, :-1], grid[1:, 1:], grid[1:, :-1]),
        (rim, foot, next_foot),
        (rim, next_foot, next_rim),
        (np.full(len(foot), len(vertices) - 1), next_foot, foot),
    ]
    return {
        "vertices": vertices,
        "triangles": np.concatenate([np.stack(each, axis=-1).reshape(-1, 3) for each in corners]),
        "uvs": (vertices[:, :2] / (half_x, -half_y) + 1) / 2,
        "label": model.hfield(field.index).name,
    }
