"""What an `mjrContext` holds on the GPU: a model's assets, at their indices in a scene."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import _assets, _textures, _versions
from kiln.mujoco._classic import assets

_LOADING_THREADS = 8
_ABSENT = -1


class Library:
    """A mesh's number is its `dataid`, with a height field's after those. -1 stands for none."""

    scene: kiln.Scene
    mesh_indices: NDArray[np.int32]
    """By a mesh's number."""
    texture_indices: NDArray[np.float32]
    """Of a material that shows it, by a texture's id."""
    skybox: int
    """The same, or -1."""

    def __init__(self, session: kiln.Session, model: mujoco.MjModel) -> None:
        self._session, self._model = session, model
        self.scene = session.scene(label="mjr_render")
        self.mesh_indices = np.full(2 * model.nmesh + model.nhfield + 1, _ABSENT, np.int32)
        self.texture_indices = np.full(model.ntex + 1, _ABSENT, np.float32)
        # An index is its asset's for as long as the very int is held.
        self._held: dict[object, int] = {}
        self._figures: dict[bytes, int] = {}
        self._skybox_texture = next(iter(_textures.skyboxes(model)), None)
        self.skybox = _ABSENT

        meshes = [_assets.mesh_of(model, each) for each in range(model.nmesh)]
        with ThreadPoolExecutor(_LOADING_THREADS) as pool:  # A mesh that is new builds its BVH.
            made = pool.map(lambda asset: assets.mesh(session, model, asset), meshes)
            for each in range(model.nhfield):
                self.upload_height_field(model, each)
            for each in range(model.ntex):
                self.upload_texture(model, each)
            for each, mesh in enumerate(made):
                self._set_mesh(2 * each, mesh)

    def _set_mesh(self, number: int, mesh: kiln.Mesh | None) -> None:
        self._held["mesh", number] = index = _ABSENT if mesh is None else self.scene.index_of(mesh)
        self.mesh_indices[number] = index

    def upload_mesh(self, model: mujoco.MjModel, mesh: int) -> None:
        self._set_mesh(2 * mesh, assets.mesh(self._session, model, _assets.mesh_of(model, mesh)))
        if ("mesh", 2 * mesh + 1) in self._held:
            self._upload_hull(model, mesh)

    def upload_height_field(self, model: mujoco.MjModel, field: int) -> None:
        made = assets.height_field(self._session, model, _assets.height_field_of(model, field))
        self._set_mesh(2 * self._model.nmesh + field, made)

    def upload_texture(self, model: mujoco.MjModel, texture: int) -> None:
        made = assets.texture(self._session, model, _assets.texture_of(model, texture))
        if texture == self._skybox_texture and not _versions.shows_skybox(model):
            made = assets.white_cube(self._session)
        index = _ABSENT
        if made is not None:
            index = self.scene.index_of(self._session.material(base_color_map=made))
        self._held["texture", texture] = self.texture_indices[texture] = index
        if texture == self._skybox_texture:
            self.skybox = index

    def _upload_hull(self, model: mujoco.MjModel, mesh: int) -> None:
        hull = assets.convex_hull(self._session, model, _assets.mesh_of(model, mesh))
        self._set_mesh(2 * mesh + 1, hull)

    def load_hulls(self, numbers: Sequence[int]) -> None:
        """Few programs show any, so each is made when it is first drawn."""
        for number in numbers:
            if ("mesh", number) not in self._held:
                self._upload_hull(self._model, number // 2)

    def load_figures(self, figures: Sequence[Mapping[str, Any]]) -> list[int]:
        """The indices of meshes with these keywords. They stay until a drawing has others."""
        keys = [kiln.digest(*figure.values()) for figure in figures]
        kept = {key: self._figures[key] for key in keys if key in self._figures}
        for key, figure in zip(keys, figures, strict=True):
            if key not in kept:
                kept[key] = self.scene.index_of(self._session.mesh(**figure))
        self._figures = kept
        return [kept[key] for key in keys]
