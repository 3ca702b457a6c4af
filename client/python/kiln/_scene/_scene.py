"""Worlds, and what is in them."""

import contextlib
import functools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kiln import _checks, _native
from kiln._core._buffer import Buffer
from kiln._core._session_base import SessionBase
from kiln._interop._sources import Data
from kiln._layout import Layout
from kiln._scene import _camera, _lidar, _light, _ray_queries
from kiln._scene._asset_index import AssetIndex
from kiln._scene._docstrings import documented_with
from kiln._scene._material import Material
from kiln._scene._mesh import Mesh, height_field
from kiln._scene._model import Model
from kiln._scene._scene_base import SceneBase
from kiln._scene._scene_part import Instance
from kiln._scene._world_buffer import WorldBuffer
from kiln._typing import override

_POSE = np.dtype((np.float32, 7))

_takes_placement = documented_with("""
A shape is scaled, then turned, then moved.

Keyword Args:
    body: what it moves with; by default it is fixed in the world.
    position: on the body.
    quat_wxyz: its rotation on the body, as w, x, y, z.
    scale: one factor, or one for each axis. A negative one mirrors.
    color: linear RGB from 0 to 1: by default white with a material or vertex colours, or else
        grey.
    label: what the `label` output shows for it; by default the scene's `default_label`.
    material: without one, it is matt.
    casts_shadow: by default it does, for each light that has a `shadow`.
""")


def _scale_of_each_axis(scale: ArrayLike) -> list[float]:
    return _checks.numbers("scale", np.full(3, scale) if np.isscalar(scale) else scale, (3,))


class Scene(SceneBase):
    """Worlds with the same instances and lights, on bodies whose poses differ.

    See `Session.scene`. Its `WorldBuffer`s let all else differ too. Each is made when it is first
    used, and starts with the values that things were added with, as does the place of each that is
    added later. If the scene has outgrown one, its next use here widens it.
    """

    worlds: int
    bodies: int
    default_label: int = 0
    """The `label` of a shape or a model that is added with none."""

    def __init__(
        self,
        session: SessionBase,
        worlds: int = 1,
        bodies: int = 0,
        *,
        max_instances: int | None = None,
        max_materials: int | None = None,
        max_lights: int | None = None,
        defer_poses: bool = False,
        label: str = "",
    ) -> None:
        """As `Session.scene`."""
        if not isinstance(session, SessionBase):
            raise _checks.refusal("session", "a kiln.Session", session)
        native = session._native.create_scene(locals())
        super().__init__(session, native, label)
        self.worlds, self.bodies = native.worlds, native.bodies
        if not defer_poses:
            layout = Layout.checked((self.worlds, self.bodies), _POSE)
            self.poses = Buffer(session, native.poses(), layout, "poses")

    @functools.cached_property
    def poses(self) -> Buffer:
        """float32 `[worlds, bodies, 7]`: x, y, z and a quaternion w, x, y, z; at first identity."""
        return self._world_buffer("poses")

    @_takes_placement
    def add_plane(
        self,
        half_extents: ArrayLike | None = None,
        *,
        body: int | None = None,
        position: ArrayLike = (0, 0, 0),
        quat_wxyz: ArrayLike = (1, 0, 0, 0),
        scale: ArrayLike = 1,
        color: ArrayLike | None = None,
        label: int | None = None,
        material: Material | None = None,
        casts_shadow: bool = True,
    ) -> Instance:
        """Adds the local XY plane, which faces +Z. It is endless without `half_extents`."""
        return self._add("plane", locals())

    @_takes_placement
    def add_box(
        self,
        half_extents: ArrayLike,
        *,
        body: int | None = None,
        position: ArrayLike = (0, 0, 0),
        quat_wxyz: ArrayLike = (1, 0, 0, 0),
        scale: ArrayLike = 1,
        color: ArrayLike | None = None,
        label: int | None = None,
        material: Material | None = None,
        casts_shadow: bool = True,
    ) -> Instance:
        """Adds a box about the local origin."""
        return self._add("box", locals())

    @_takes_placement
    def add_sphere(
        self,
        radius: float,
        *,
        body: int | None = None,
        position: ArrayLike = (0, 0, 0),
        quat_wxyz: ArrayLike = (1, 0, 0, 0),
        scale: ArrayLike = 1,
        color: ArrayLike | None = None,
        label: int | None = None,
        material: Material | None = None,
        casts_shadow: bool = True,
    ) -> Instance:
        """Adds a sphere about the local origin."""
        return self._add("sphere", locals())

    @_takes_placement
    def add_ellipsoid(
        self,
        radii: ArrayLike,
        *,
        body: int | None = None,
        position: ArrayLike = (0, 0, 0),
        quat_wxyz: ArrayLike = (1, 0, 0, 0),
        scale: ArrayLike = 1,
        color: ArrayLike | None = None,
        label: int | None = None,
        material: Material | None = None,
        casts_shadow: bool = True,
    ) -> Instance:
        """Adds an ellipsoid about the local origin."""
        return self._add("ellipsoid", locals())

    @_takes_placement
    def add_capsule(
        self,
        radius: float,
        half_length: float,
        *,
        body: int | None = None,
        position: ArrayLike = (0, 0, 0),
        quat_wxyz: ArrayLike = (1, 0, 0, 0),
        scale: ArrayLike = 1,
        color: ArrayLike | None = None,
        label: int | None = None,
        material: Material | None = None,
        casts_shadow: bool = True,
    ) -> Instance:
        """Adds a capsule about the local Z axis. Its caps lie beyond `half_length`."""
        return self._add("capsule", locals())

    @_takes_placement
    def add_cylinder(
        self,
        radius: float,
        half_length: float,
        *,
        body: int | None = None,
        position: ArrayLike = (0, 0, 0),
        quat_wxyz: ArrayLike = (1, 0, 0, 0),
        scale: ArrayLike = 1,
        color: ArrayLike | None = None,
        label: int | None = None,
        material: Material | None = None,
        casts_shadow: bool = True,
    ) -> Instance:
        """Adds a cylinder about the local Z axis."""
        return self._add("cylinder", locals())

    @_takes_placement
    def add_cone(
        self,
        radius: float,
        half_length: float,
        *,
        body: int | None = None,
        position: ArrayLike = (0, 0, 0),
        quat_wxyz: ArrayLike = (1, 0, 0, 0),
        scale: ArrayLike = 1,
        color: ArrayLike | None = None,
        label: int | None = None,
        material: Material | None = None,
        casts_shadow: bool = True,
    ) -> Instance:
        """Adds a cone about the local Z axis, with its apex at `half_length`."""
        return self._add("cone", locals())

    @_takes_placement
    def add_mesh(
        self,
        mesh: Mesh,
        *,
        body: int | None = None,
        position: ArrayLike = (0, 0, 0),
        quat_wxyz: ArrayLike = (1, 0, 0, 0),
        scale: ArrayLike = 1,
        color: ArrayLike | None = None,
        label: int | None = None,
        material: Material | None = None,
        casts_shadow: bool = True,
    ) -> Instance:
        """Adds an instance of a mesh, which it keeps alive."""
        return self._add("mesh", locals())

    @_takes_placement
    def add_height_field(
        self,
        heights: Data,
        half_extents: ArrayLike = (1, 1),
        *,
        body: int | None = None,
        position: ArrayLike = (0, 0, 0),
        quat_wxyz: ArrayLike = (1, 0, 0, 0),
        scale: ArrayLike = 1,
        color: ArrayLike | None = None,
        label: int | None = None,
        material: Material | None = None,
        casts_shadow: bool = True,
    ) -> Instance:
        """Adds a new `Session.height_field`, whose scale takes it out to `half_extents`."""
        x, y = _checks.numbers("half_extents", half_extents, (2,))
        scale = np.multiply(_scale_of_each_axis(scale), (x, y, 1))
        return self._add("mesh", locals() | {"mesh": height_field(self._session, heights)})

    def _placement(self, keywords: dict[str, Any]) -> dict[str, Any]:
        """Spells out the short forms."""
        if keywords["material"] is not None:
            _checks.instance("material", keywords["material"], Material)
        label = self.default_label if keywords["label"] is None else keywords["label"]
        return keywords | {"scale": _scale_of_each_axis(keywords["scale"]), "label": label}

    def _add(self, shape: str, keywords: dict[str, Any]) -> Instance:
        """`shape` names one of the C++ client's, whose fields are among the `keywords`."""
        options, material = self._placement(keywords) | {"shape": shape}, keywords["material"]

        def add(addition: _native.Addition) -> Instance:
            with self._noting_new_materials(material) if material else contextlib.nullcontext():
                return self._new_instances([self._native.add(options, addition)])[0]

        return self._add_atomically(add)

    @_takes_placement
    def add_model(
        self,
        model: Model,
        *,
        bodies: Mapping[str, int] | None = None,
        label_per_part: bool = False,
        body: int | None = None,
        position: ArrayLike = (0, 0, 0),
        quat_wxyz: ArrayLike = (1, 0, 0, 0),
        scale: ArrayLike = 1,
        color: ArrayLike | None = None,
        label: int | None = None,
        material: Material | None = None,
        casts_shadow: bool = True,
    ) -> list[Instance]:
        """Adds an instance for each mesh of each node; or, if it fails, none.

        The other keywords place the whole. A `color` replaces the file's base colours, and a
        `material` its materials, with their colours and textures.

        Args:
            model: from `Session.load`.
            bodies: nodes, by name, that move with bodies of their own, and take their descendants
                along. Such a body's pose is the node's pose in the world.
            label_per_part: gives the nodes that have meshes, or a robot's links that do, `label`,
                `label + 1` and so on.
        """
        options = self._placement(locals())
        parts = _checks.instance("model", model, Model)._native

        def add(addition: _native.Addition) -> list[Instance]:
            with self._noting_new_materials(material):
                added = _native.add_model(self._native, parts, options, addition)
            return self._new_instances(added)

        return self._add_atomically(add)

    add_directional_light = _light.add_directional_light
    add_point_light = _light.add_point_light
    add_spot_light = _light.add_spot_light
    add_ambient_light = _light.add_ambient_light
    add_headlight = _light.add_headlight
    add_sky = _light.add_sky
    add_camera = _camera.add_camera
    add_lidar = _lidar.add_lidar
    add_ray_queries = _ray_queries.add_ray_queries

    def index_of(self, asset: Mesh | Material) -> int:
        """The number by which per-world buffers name it.

        That is its own until the next frame, and from then on while you hold it or this very int,
        an instance was added with it, or one of those buffers names it. After that the scene may
        let go of it: a copy of the number, as in an array, holds nothing.
        """
        if isinstance(asset, Mesh):
            return AssetIndex(self._native.index_of_mesh(asset._native), asset)
        if not isinstance(asset, Material):
            raise _checks.refusal("index_of", "a kiln.Mesh or a kiln.Material", asset)
        if asset in self._has_index:
            with self._noting_new_materials(asset):
                index = self._native.index_of_material(asset._native)
        else:
            index = self._native.index_of_material(asset._native)
            self._reads["material_parameters"].note_new_things([index])
        self._has_index[asset] = True
        self._note_addition()
        return AssetIndex(index, asset)

    @property
    def local_poses(self) -> WorldBuffer:
        """float32 `[worlds, instances, 7]`: each one's pose on its body."""
        return self._world_buffer("local_poses")

    @property
    def scales(self) -> WorldBuffer:
        """float32 `[worlds, instances, 3]`. A height field's includes its half extents."""
        return self._world_buffer("scales")

    @property
    def sizes(self) -> WorldBuffer:
        """float32 `[worlds, instances, 3]`: half extents or radii. A mesh has none.

        Those of a shape with a half length are its radius, its radius again and that.
        """
        return self._world_buffer("sizes")

    @property
    def colors(self) -> WorldBuffer:
        """float32 `[worlds, instances, 3]`."""
        return self._world_buffer("colors")

    @property
    def visible(self) -> WorldBuffer:
        """uint8 `[worlds, instances]`, which takes bools too."""
        return self._world_buffer("visible")

    @property
    def meshes(self) -> WorldBuffer:
        """int32 `[worlds, instances]`, from `index_of`. One that names no mesh hides it."""
        return self._world_buffer("meshes")

    @property
    def materials(self) -> WorldBuffer:
        """int32 `[worlds, instances]`, from `index_of`. One that names no material is matt."""
        return self._world_buffer("materials")

    @property
    def material_parameters(self) -> WorldBuffer:
        """float32 `[worlds, materials, 20]`, with `fields` named as a material's keywords.

        The field "maps" is the index of the material whose maps it shows: at first its own.
        """
        return self._world_buffer("material_parameters")

    @property
    def lights(self) -> WorldBuffer:
        """float32 `[worlds, lights, 20]`, with `fields` that are named as the lights' keywords."""
        return self._world_buffer("lights")

    @property
    def classic_surfaces(self) -> WorldBuffer:
        """float32 `[worlds, instances, 16]`, with `fields`: how classic cameras draw instances.

        Each value starts as `layouts.AS_ADDED`, and then follows the instance's material.
        """
        return self._world_buffer("classic_surfaces")

    @property
    def sparse_poses(self) -> WorldBuffer:
        """float32 `[worlds, 16, 8]`, to be viewed as `layouts.SPARSE_POSE`.

        Each names an instance by its index, or by -1 none, and takes the place of its local pose.
        Unlike `local_poses`, it costs the other instances nothing.
        """
        return self._world_buffer("sparse_poses")

    @property
    def world_buffers(self) -> Mapping[str, WorldBuffer]:
        """Those that have been made so far, by name. Looking here makes and widens none."""
        return dict(self._world_buffers)

    def world_buffer(self, name: str, columns: int) -> WorldBuffer:
        """One of those by its name, which need have only the first `columns` of the capacity.

        Things beyond its columns have the values that they were added with, and take no memory. If
        the scene has a wider one already, this gives that.
        """
        columns = _checks.integer("columns", columns, range(1, 2**32))
        return self._world_buffer(_checks.text("name", name), columns)

    def on_widen(self, method: Callable[[], object]) -> None:
        """Has a bound method called whenever a per-world buffer has widened.

        It is for an object whose graphs use one, and so must be captured again. This keeps no
        object alive.
        """
        self._on_widen.add("on_widen", method)

    @override
    def release(self) -> None:
        super().release()
        for buffer in self._world_buffers.values():
            buffer.release()
        if "poses" in vars(self):
            self.poses.release()


def scene(
    session: SessionBase,
    worlds: int = 1,
    bodies: int = 0,
    *,
    max_instances: int | None = None,
    max_materials: int | None = None,
    max_lights: int | None = None,
    defer_poses: bool = False,
    label: str = "",
) -> Scene:
    """Makes empty worlds.

    Each `max_` is a fixed capacity for those, and the second axis of their per-world buffers. By
    default the capacity grows: see `WorldBuffer`. With `defer_poses`, `poses` too is made when it
    is first used, and `Scene.world_buffer` can give it for only the first bodies.
    """
    return Scene(**locals())
