"""A model's shapes as a scene's instances.

An instance has one type and one body in all worlds. So each stands for a column of shapes that
share those, and a kernel gives it all else that its shape has in each world.
"""

import contextlib
import reprlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import newton
import numpy as np
from newton import GeoType
from numpy.typing import NDArray

import kiln
from kiln import extend
from kiln.newton import _arrays, _columns
from kiln.newton._bodies import Bodies
from kiln.newton._columns import NONE, Indices
from kiln.newton._insides import Instances
from kiln.newton._meshes import Meshes
from kiln.newton._passes import Context, Pass
from kiln.newton._textures import Textures

_ONES = (1, 1, 1)
# Each type's call, and its arguments for a shape's scale.
_PRIMITIVES: dict[int, tuple[Callable[..., kiln.Instance], Callable[[Any], Iterable[object]]]] = {
    GeoType.PLANE: (kiln.Scene.add_plane, lambda _: ()),
    GeoType.SPHERE: (kiln.Scene.add_sphere, lambda scale: scale[:1]),
    GeoType.CAPSULE: (kiln.Scene.add_capsule, lambda scale: scale[:2]),
    GeoType.ELLIPSOID: (kiln.Scene.add_ellipsoid, lambda scale: [scale]),
    GeoType.CYLINDER: (kiln.Scene.add_cylinder, lambda scale: scale[:2]),
    GeoType.BOX: (kiln.Scene.add_box, lambda scale: [scale]),
    GeoType.CONE: (kiln.Scene.add_cone, lambda scale: scale[:2]),
}
_MESHES = (GeoType.MESH, GeoType.CONVEX_MESH, GeoType.HFIELD)
# No variant has a plane.
_OF_VARIANTS = [*(each for each in _PRIMITIVES if each != GeoType.PLANE), GeoType.MESH]
_OF_ALL_KERNELS = ("shape_flags", "shape_opacity", "shape_type", "shape_scale", "shape_source_ptr")
_ALL_TYPES = -1
_OF_LATER_VARIANTS = "the normals and textures of meshes that came with a body's later variant"
_CHANGED = (
    ", which fails if a shape that was hidden when the renderer was made is now visible, or has "
    "taken a type or a mesh that is new to it: make another renderer"
)


class Shapes:
    """They must be the scene's first instances. Each one's label is its index."""

    instances: Instances

    def __init__(
        self,
        context: Context,
        bodies: Bodies,
        *,
        flags: int,
        has_globals: bool,
        textures: Textures | None,
    ) -> None:
        """Those that have any of `flags` are drawn."""
        self._context, self._flags = context, flags
        model = context.model
        if not model.shape_count:
            table = np.zeros((model.world_count, 0), np.int32)
            self.instances = Instances(table, table[0], table[0])
            return
        world, body = _arrays.indices(model.shape_world), _arrays.indices(model.shape_body)
        types = _drawn_types(model)
        is_wanted = (world >= 0) | has_globals
        is_shown = is_wanted & (_arrays.indices(model.shape_flags) & flags != 0)
        is_known = np.isin(types, [*_PRIMITIVES, GeoType.MESH])
        has_variants = np.append(_arrays.indices(model.body_variant) >= 0, False)[body]
        may_vary = is_wanted & has_variants & np.isin(types, [GeoType.NONE, *_OF_VARIANTS])

        drawn, varying = np.flatnonzero(is_shown & is_known), np.flatnonzero(may_vary)
        self._meshes = Meshes(context, drawn[types[drawn] == GeoType.MESH], varying, textures)
        fixed = np.setdiff1d(drawn, varying)
        shapes, kinds = self._places(fixed, types, varying)
        carriers = bodies.in_scene(body[shapes])
        alike = (carriers + 1) * (max(GeoType) + 1) + kinds
        columns = _columns.arrange(world[shapes], model.world_count, alike)
        firsts = columns.first_item
        self.instances = Instances(columns.of(shapes), kinds[firsts], carriers[firsts])
        self._add_all(shapes[firsts])

        is_unknown = is_shown & ~is_known & (types != GeoType.NONE)
        self._allowed = np.where(is_wanted & ~is_unknown, 0, _ALL_TYPES).astype(np.int32)
        np.bitwise_or.at(self._allowed, shapes, 1 << kinds)
        for kind in np.unique(types[is_unknown]):
            shapes = np.flatnonzero(is_unknown & (types == kind))
            warn(model, f"shapes of the type {GeoType(kind).name}", shapes)
        warn(model, _OF_LATER_VARIANTS, self._meshes.without_source)
        if textures is not None:
            warn(
                model, "textures on shapes that are not meshes", _textured_primitives(model, fixed)
            )

    def _places(
        self, fixed: Indices, types: Indices, varying: Indices
    ) -> tuple[Indices, NDArray[np.int32]]:
        """Shapes in order, each with a type. One that varies comes with each that it may take."""
        choices = [each for each in _OF_VARIANTS if each != GeoType.MESH or self._meshes.made]
        shapes = np.concatenate([fixed, varying.repeat(len(choices))])
        kinds = np.concatenate([types[fixed], np.tile(choices, len(varying))])
        order = np.argsort(shapes, kind="stable")
        return shapes[order], kinds[order].astype(np.int32)

    def _add_all(self, shapes: Indices) -> None:
        """`shapes` has one for each instance.

        One with no body is added as that shape is, since the scene traces it faster in the worlds
        that leave it so. The kernel replaces whatever the others are added with.
        """
        model, scene = self._context.model, self._context.scene
        transforms, scales = model.shape_transform.numpy(), model.shape_scale.numpy()
        _, kinds, bodies = self.instances
        meshes = {scene.index_of(each): each for each in self._meshes.made.values()}

        def add(label: int, scale: Sequence[float], asset: int, **place: object) -> None:
            if kinds[label] == GeoType.MESH:
                mesh = meshes[self._meshes.assets["mesh"][asset]]
                scene.add_mesh(mesh, label=label, scale=scale, **place)  # type: ignore[arg-type]
            else:
                call, sizes = _PRIMITIVES[kinds[label]]
                call(scene, *sizes(scale), label=label, **place)

        for label, (shape, body) in enumerate(zip(shapes, bodies.tolist(), strict=True)):
            if body == NONE:
                position, quat = transforms[shape, :3], np.roll(transforms[shape, 3:], 1)
                asset = self._meshes.asset_of_shape[shape]
                # Newton takes more than a scene does, such as a size of 0.
                with contextlib.suppress(kiln.InvalidArgumentError):
                    add(label, scales[shape].tolist(), asset, position=position, quat_wxyz=quat)
                    continue
            add(label, _ONES, 0, body=None if body == NONE else body)

    def passes(self) -> list[Pass]:
        context, model = self._context, self._context.model
        if not model.shape_count:
            return []
        fixed = {"drawn_flags": self._flags} | context.upload(
            assets=self._meshes.assets, first_assets=self._meshes.asset_of_shape
        )
        check = Pass(
            context.kernel("shapes.slang", "check_shapes", _CHANGED),
            model.shape_count,
            fixed | context.upload(allowed_types=self._allowed, nowhere=np.empty(0, np.int32)),
            _arrays.inputs(model, *_OF_ALL_KERNELS),
        )
        table, types, _ = self.instances
        if not table.size:
            return [check]
        added_poses = context.scene.local_poses[:1].numpy()
        place = Pass(
            context.kernel("shapes.slang", "place_shapes"),
            table.size,
            fixed | context.upload(shapes=table, instance_types=types, added_poses=added_poses),
            _arrays.inputs(model, *_OF_ALL_KERNELS, "shape_transform", "shape_color"),
            ("local_poses", "sizes", "scales", "colors", "meshes", "materials"),
        )
        return [check, place]


def warn(model: newton.Model, what: str, shapes: Iterable[int]) -> None:
    """Says what is not drawn of these shapes, if there are any."""
    if names := list(dict.fromkeys(model.shape_label[each] for each in shapes)):
        extend.warn(f"kiln.newton does not draw {what}: {reprlib.repr(names)}")


def _drawn_types(model: newton.Model) -> NDArray[np.int32]:
    """Each shape's type, or `MESH` if it is drawn as one, as a cylinder that bulges is."""
    types = _arrays.indices(model.shape_type)
    is_barrel = (types == GeoType.CYLINDER) & (model.shape_scale.numpy()[:, 2] > 0)
    types[is_barrel | np.isin(types, _MESHES)] = GeoType.MESH
    return types


def _textured_primitives(model: newton.Model, shapes: Indices) -> list[int]:
    primitives = shapes[~np.isin(_arrays.indices(model.shape_type)[shapes], _MESHES)].tolist()
    sources = model.shape_source
    return [each for each in primitives if getattr(sources[each], "texture", None) is not None]
