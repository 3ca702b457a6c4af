"""A model's geoms, as instances with a material each."""

import functools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import mujoco
import numpy as np
from numpy.typing import NDArray

from kiln._errors import InvalidArgumentError
from kiln._instance import Instance, Placement
from kiln._material import Material
from kiln._mesh import Mesh
from kiln._scene import Scene
from kiln._session import Session
from kiln.mujoco import _fields, _meshes
from kiln.mujoco._chosen import Chosen
from kiln.mujoco._fields import Holder, Staging
from kiln.mujoco._materials import Materials, color_of

_Geom = mujoco.mjtGeom

FIELDS = (
    "geom_size",
    "geom_rgba",
    "geom_matid",
    "mat_rgba",
    "mat_texid",
    "mat_texrepeat",
    "mat_texuniform",
    "mat_emission",
    "mat_specular",
    "mat_shininess",
)

# As numbers, since `in` never matches MuJoCo's enums with NumPy's integers.
_MESH_TYPES = (int(_Geom.mjGEOM_MESH), int(_Geom.mjGEOM_SDF))
_ROUND_TYPES = (int(_Geom.mjGEOM_SPHERE), int(_Geom.mjGEOM_CAPSULE), int(_Geom.mjGEOM_CYLINDER))
_LOADING_THREADS = 8


class Geoms:
    """Adds the geoms to a scene, and can then make them differ between worlds."""

    def __init__(
        self,
        session: Session,
        model: mujoco.MjModel,
        scene: Scene,
        geoms: Sequence[int],
        materials: Materials,
    ) -> None:
        self._session = session
        self._model = model
        self._scene = scene
        self._materials = materials
        self._staging = Staging(session, scene.worlds, _fields.model_fields(model, FIELDS), model)
        self._args: dict[str, object] = {}
        self._own_colors = {name: getattr(model, name).copy() for name in ("geom_rgba", "mat_rgba")}

        self._meshes = self._make_meshes(geoms)
        self._height_field = functools.cache(
            functools.partial(_meshes.make_height_field, session, model)
        )
        self._drawn: list[tuple[int, Instance, Material]] = []
        # Where surfaces coincide, MuJoCo shows the highest id and Kiln the lowest index.
        for geom in sorted(geoms, reverse=True):
            rgba = color_of(model, model.geom_rgba[geom], model.geom_matid[geom])
            material = materials.make(rgba, model.geom_matid[geom], *self._uv_transform(geom))
            self._drawn.append((geom, self._add(geom, material), material))
        self._hide_clear_geoms()

    def _make_meshes(self, geoms: Sequence[int]) -> dict[int, Mesh]:
        model = self._model
        used = {int(model.geom_dataid[g]) for g in geoms if model.geom_type[g] in _MESH_TYPES}
        largest_first = sorted(used, key=lambda mesh: -model.mesh_facenum[mesh])
        with ThreadPoolExecutor(_LOADING_THREADS) as pool:
            made = pool.map(lambda m: _meshes.make_mesh(self._session, model, m), largest_first)
            return dict(zip(largest_first, made, strict=True))

    def _add(self, geom: int, material: Material) -> Instance:
        scene, model = self._scene, self._model
        size, asset = model.geom_size[geom], int(model.geom_dataid[geom])
        place = Placement(body=geom, label=geom, material=material)
        match _Geom(model.geom_type[geom]):
            case _Geom.mjGEOM_HFIELD:
                added = scene.add_mesh(self._height_field(asset), **place)
            case _Geom.mjGEOM_PLANE:
                half_extents = np.where(size[:2] > 0, size[:2], np.inf)
                added = scene.add_plane(half_extents=half_extents, **place)
            case _Geom.mjGEOM_SPHERE:
                added = scene.add_sphere(radius=size[0], **place)
            case _Geom.mjGEOM_CAPSULE:
                added = scene.add_capsule(radius=size[0], half_length=size[1], **place)
            case _Geom.mjGEOM_CYLINDER:
                added = scene.add_cylinder(radius=size[0], half_length=size[1], **place)
            case _Geom.mjGEOM_ELLIPSOID:
                added = scene.add_ellipsoid(radii=size, **place)
            case _Geom.mjGEOM_BOX:
                added = scene.add_box(half_extents=size, **place)
            case _:
                added = scene.add_mesh(self._meshes[asset], **place)
        return added

    def _has_uvs(self, geom: int) -> bool:
        model = self._model
        is_mesh = model.geom_type[geom] in _MESH_TYPES
        return bool(is_mesh and model.mesh_texcoordadr[model.geom_dataid[geom]] >= 0)

    def _uv_transform(self, geom: int) -> tuple[NDArray[np.float64], float]:
        """The scale and offset that one repeat of a texture needs. geoms.slang has the same."""
        model = self._model
        kind, material = model.geom_type[geom], model.geom_matid[geom]
        if material < 0 or self._has_uvs(geom):
            return np.ones(2), 0
        size = model.geom_size[geom, [0, 0 if kind in _ROUND_TYPES else 1]]
        scale = np.where(model.mat_texuniform[material] & (size > 0), size, 1)
        if kind in _MESH_TYPES:
            return scale / np.where(size > 0, size, 1) / 2, -0.5
        if kind == _Geom.mjGEOM_PLANE and (size <= 0).any():
            return np.where(size > 0, scale, 0.5), -0.5
        return scale, 0

    def _hide_clear_geoms(self) -> None:
        model = self._model
        clear = [
            instance.index
            for geom, instance, _ in self._drawn
            if color_of(model, model.geom_rgba[geom], model.geom_matid[geom])[3] == 0
        ]
        if clear:
            visible = self._scene.visible.numpy()
            visible[:, clear] = 0
            self._scene.visible.write(visible)

    def vary(self, model: Holder, worlds: Chosen) -> None:
        """Takes each world's sizes and materials from a batched model."""
        if not self._drawn:
            return
        if not self._args:
            self._start_varying()
        args = self._args | self._staging.load(model) | {"worlds": worlds.argument}
        for name in self._own_colors:
            self._check_colors(name, worlds)
        self._session.dispatch(self._kernel, self._scene.worlds * len(self._drawn), args)

    def _check_colors(self, name: str, worlds: Chosen) -> None:
        if (rgba := self._staging.on_host(name)) is None:
            return
        # The model's own values pass, since what is not drawn may have any.
        is_valid = ((rgba >= 0) & (rgba <= 1)) | (rgba == self._own_colors[name])
        if fault := worlds.first_fault(~is_valid):
            raise InvalidArgumentError(
                f"{name}[{fault[1]}] holds {rgba[fault]:g} in world {fault[0]}, but takes 0 to 1"
            )

    def _start_varying(self) -> None:
        """Each per-world buffer slows every later frame, so none is asked for before this."""
        session, model, scene = self._session, self._model, self._scene
        drawn = [
            (geom, model.geom_type[geom], self._has_uvs(geom), each.index, scene.index_of(material))
            for geom, each, material in self._drawn
        ]
        # The scene must know all materials before it sizes their buffer.
        maps = [scene.index_of(material) for material in self._materials.for_each_texture()]
        self._kernel = _fields.compile_kernel(session, "geoms.slang", "vary_geoms")
        self._args = {
            "geoms": model.ngeom,
            "materials": model.nmat,
            "instance_room": scene.sizes.shape[1],
            "material_room": scene.material_parameters.shape[1],
            "all_drawn": session.buffer(drawn, dtype=np.int32, label="drawn geoms"),
            "maps": session.buffer(maps, dtype=np.float32, label="textures' materials"),
            "sizes": scene.sizes,
            "visible": scene.visible,
            "parameters": scene.material_parameters,
        }
