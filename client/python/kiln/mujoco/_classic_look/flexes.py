"""A model's flexes, with their materials and textures."""

from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import _versions
from kiln.mujoco._batch import Batch
from kiln.mujoco._classic_look.deformables import Deformables, Piece
from kiln.mujoco._classic_look.surfaces import MATERIAL_FIELDS
from kiln.mujoco._flex_shapes import (
    CABLE,
    SHEET,
    FlexShapes,
    Outline,
    elements_of,
    outline_of,
    shell_of,
)
from kiln.mujoco._part import Context


class Flexes(Deformables):
    fields = ("flex_rgba", "flex_group", "flex_radius", *MATERIAL_FIELDS)
    fixed = ("flex_matid", "flex_flatskin", "flex_texcoord")
    _kind, _noun = mujoco.mjtObj.mjOBJ_FLEX, "flex"

    def __init__(self, context: Context, shapes: FlexShapes) -> None:
        super().__init__(context)
        self._shapes = shapes

    def _matids_and_radii(self, batch: Batch) -> tuple[kiln.Buffer, kiln.Buffer]:
        matids = self._context.device.upload(matids=batch.first["flex_matid"])["matids"]
        return matids, batch.on_device(["flex_radius"])["flex_radius"]

    def _add(self, flex: int) -> list[Piece]:
        model, scene = self._context.model, self._context.scene
        make_material = self._context.materials.make_plain
        matid_indices = _versions.flex_matid_indices(model, flex)
        if model.flex_dim[flex] == CABLE:
            if not _versions.DRAWS_CABLES:
                return []
            add_link = scene.add_capsule if _versions.CABLES_ARE_ROUND else scene.add_cylinder
            material = make_material()
            links = self._shapes.add_cable(flex, add_link, material)
            return [Piece(links, material, matid_indices[0], shows_texture=False)]
        pieces = []
        for outline, uvs, matid_index in _parts(model, flex, matid_indices):
            material = make_material()
            meshes = self._shapes.add_mesh(flex, outline, material, uvs)
            pieces.append(Piece(meshes, material, matid_index, shows_texture=uvs is not None))
        return pieces


def _parts(
    model: mujoco.MjModel, flex: int, matid_indices: NDArray[np.intp]
) -> Iterator[tuple[Outline, NDArray[np.float32] | None, int]]:
    """For each of its materials: a mesh, that mesh's UVs, and where `flex_matid` names it."""
    whole = outline_of(model, flex)
    if model.flex_dim[flex] != SHEET:
        whole.vertices["side"] = 1  # Unlike in MuJoCo Warp, a volume has its radius too.
    triangles = whole.triangles.astype(np.intp)
    # Corners share a vertex, and so a normal, where all three of these agree.
    texcoords, faces = np.zeros_like(triangles), np.zeros_like(triangles)
    if (first_texcoord := model.flex_texcoordadr[flex]) >= 0:
        texcoords = whole.vertices["point"][triangles] - model.flex_vertadr[flex]
        if model.flex_dim[flex] == SHEET:
            front = elements_of(model, flex, _versions.FLEX_CORNER_TEXCOORDS)
            texcoords[: 2 * len(front)] = np.concatenate([front, front[:, ::-1]])
    if model.flex_flatskin[flex]:
        faces += np.arange(len(triangles))[:, None]
    corners = np.stack([triangles, texcoords, faces], axis=-1, dtype=np.intp)

    indices = matid_indices[_elements_of_triangles(model, flex)]
    matids = model.flex_matid[indices]
    for matid, first in zip(*np.unique(matids, return_index=True), strict=True):
        kept, own = np.unique(corners[matids == matid].reshape(-1, 3), axis=0, return_inverse=True)
        part = Outline(
            whole.vertices[kept[:, 0]], own.reshape(-1, 3).astype(np.uint32), whole.edges
        )
        uvs = None
        if first_texcoord >= 0:
            uvs = model.flex_texcoord.take(first_texcoord + kept[:, 1], axis=0, mode="clip")
        yield part, uvs, indices[first]


def _elements_of_triangles(model: mujoco.MjModel, flex: int) -> NDArray[Any]:
    """The element that each of its outline's triangles is on."""
    elements = np.sort(elements_of(model, flex)).tolist()
    owners = {
        (*points[:left_out], *points[left_out + 1 :]): element
        for element, points in enumerate(elements)
        for left_out in range(len(points))
    }
    of_shell = np.array(
        [owners[tuple(side)] for side in np.sort(shell_of(model, flex)).tolist()], np.intp
    )
    if model.flex_dim[flex] != SHEET:
        return of_shell
    return np.concatenate([np.tile(np.arange(len(elements)), 2), of_shell.repeat(2)])
