"""What an `mjrContext` holds on the GPU: a model's assets, at their indices in a scene."""

import mujoco
import numpy as np

import kiln
from kiln.mujoco import _assets, _textures, _versions
from kiln.mujoco._classic import assets
from kiln.mujoco._classic.drawing import Drawing
from kiln.mujoco._classic.session_cache import SessionCache
from kiln.mujoco._classic.structs import Records


class ModelAssets:
    """A mesh's number is its `dataid`, with a height field's after those."""

    skybox = -1
    """The index of a material that shows it."""

    def __init__(self, cache: SessionCache, model: mujoco.MjModel) -> None:
        self._cache, self._model = cache, model
        # By a mesh's number, and by a texture's id. The last of each is for -1.
        self._mesh_indices = np.full(2 * model.nmesh + model.nhfield + 1, -1, np.int32)
        self._texture_indices = np.full(model.ntex + 1, -1, np.float32)
        self._meshes: dict[int, kiln.Mesh | None] = {}
        self._textures: dict[int, kiln.Texture | None] = {}
        self._own_meshes: list[kiln.Mesh] = []
        self._skybox_texture = next(iter(_textures.skyboxes(model)), None)
        for each in range(model.nmesh):
            self.upload_mesh(model, each)
        for each in range(model.nhfield):
            self.upload_height_field(model, each)
        for each in range(model.ntex):
            self.upload_texture(model, each)
        cache.latest = self._meshes, self._textures

    def _set_mesh(self, number: int, mesh: kiln.Mesh | None) -> None:
        self._mesh_indices[number] = self._cache.index_of(mesh)
        self._meshes[number] = mesh

    def upload_mesh(self, model: mujoco.MjModel, mesh: int) -> None:
        self._set_mesh(2 * mesh, assets.mesh(self._cache, model, _assets.mesh_of(model, mesh)))
        if 2 * mesh + 1 in self._meshes:
            self._upload_hull(model, mesh)

    def _upload_hull(self, model: mujoco.MjModel, mesh: int) -> None:
        hull = assets.convex_hull(self._cache, model, _assets.mesh_of(model, mesh))
        self._set_mesh(2 * mesh + 1, hull)

    def upload_height_field(self, model: mujoco.MjModel, field: int) -> None:
        made = assets.height_field(self._cache, model, _assets.height_field_of(model, field))
        self._set_mesh(2 * self._model.nmesh + field, made)

    def upload_texture(self, model: mujoco.MjModel, texture: int) -> None:
        made = assets.texture(self._cache, model, _assets.texture_of(model, texture))
        if texture == self._skybox_texture and not _versions.shows_skybox(model):
            made = assets.white_cube(self._cache)
        self._texture_indices[texture] = index = self._cache.index_of(made)
        self._textures[texture] = made
        if texture == self._skybox_texture:
            self.skybox = index

    def resolve(self, drawing: Drawing, geoms: Records) -> None:
        """Has a copy of the drawing's geoms name their assets by index, until the next call."""
        # Few programs show any convex hull, so each is made when it is first drawn.
        for number in drawing.hulls:
            if number not in self._meshes:
                self._upload_hull(self._model, number // 2)
        geoms["mesh"] = self._mesh_indices[drawing.geoms["mesh"].view(np.int32)]
        textures = drawing.geoms["surface"]["texture"].astype(np.intp)
        geoms["surface"]["texture"] = self._texture_indices[textures]
        self._own_meshes = [self._cache.own_mesh(data) for _, data in drawing.own_meshes]
        for (run, _), mesh in zip(drawing.own_meshes, self._own_meshes, strict=True):
            geoms["mesh"][run] = self._cache.index_of(mesh)
