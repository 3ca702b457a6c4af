"""A model's geoms, as instances with a material each."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import _meshes, _versions
from kiln.mujoco._assets import Asset
from kiln.mujoco._batch import Batch
from kiln.mujoco._part import SPECK, Columns, Context, Part, Preview
from kiln.mujoco._world_mask import WorldMask

_Geom = mujoco.mjtGeom

# What the host reads, and what the kernel does.
_OF_VARIANTS = ("geom_type", "geom_group", "geom_castshadow", "geom_dataid")
OF_KERNEL = (
    *("geom_size", "geom_rgba", "geom_matid", "mat_rgba", "mat_texid", "mat_texrepeat"),
    *("mat_texuniform", "mat_emission", "mat_specular", "mat_shininess"),
)

# As numbers, since `in` never matches MuJoCo's enums with NumPy's integers.
_HEIGHT_FIELD = int(_Geom.mjGEOM_HFIELD)
_MESH_TYPES = (int(_Geom.mjGEOM_MESH), int(_Geom.mjGEOM_SDF))
_TYPES = int(_Geom.mjNGEOMTYPES)


class Variant(NamedTuple):
    """A geom with what an instance cannot change: its type, and whether it casts a shadow."""

    key: int
    geom: int
    type: int
    casts_shadow: bool
    shape: Asset | None
    """The mesh or height field that it starts with."""


class Variants:
    """The instances that a batch needs: one for each variant. A world shows at most one a geom."""

    keys: NDArray[np.int64]
    """`[worlds or 1, geoms]`, with -1 for those that are not drawn."""
    shapes: list[Asset]
    """The meshes and height fields that are drawn."""
    shape_of_geoms: NDArray[np.intp]
    """As `keys`: an index into `shapes`, or -1."""

    def __init__(self, batch: Batch, context: Context) -> None:
        worlds = np.arange(len(batch.assets))[:, None]
        types, group, casts, ids, worlds = np.broadcast_arrays(
            *map(batch.on_host, _OF_VARIANTS), worlds
        )
        meshes, fields = len(batch.assets[0].meshes), len(batch.assets[0].height_fields)
        is_field = types == _HEIGHT_FIELD
        has_shape = is_field | np.isin(types, _MESH_TYPES)
        _refuse("geom_type", types, (types < 0) | (types >= _TYPES), "is no type of geom")
        is_beyond = has_shape & (ids >= np.where(is_field, fields, meshes))
        _refuse("geom_dataid", ids, is_beyond, "names no mesh or height field")

        is_drawn = context.draws(group) & ~(has_shape & (ids < 0))
        keys = (np.arange(types.shape[1]) * _TYPES + types) * 2 + casts
        self.keys = np.where(is_drawn, keys, -1)

        has_shape &= is_drawn
        places = (worlds * (meshes + fields) + ids + is_field * meshes)[has_shape]
        used, which = np.unique(places, return_inverse=True)
        all_shapes = [each.meshes + each.height_fields for each in batch.assets]
        self.shapes = [all_shapes[p // (meshes + fields)][p % (meshes + fields)] for p in used]
        self.shape_of_geoms = np.full(types.shape, -1)
        self.shape_of_geoms[has_shape] = which

    def other_than(self, known: Mapping[int, object]) -> list[Variant]:
        """In the order to add them: of two surfaces that coincide, MuJoCo shows the highest id."""
        keys, places = np.unique(self.keys, return_index=True)
        shapes = [*self.shapes, None]
        return [
            Variant(key, key // 2 // _TYPES, key // 2 % _TYPES, bool(key % 2), shapes[at])
            for key, at in zip(keys.tolist(), self.shape_of_geoms.flat[places], strict=True)
            if key >= 0 and key not in known
        ][::-1]


def _refuse(name: str, values: NDArray[np.int32], faulty: NDArray[np.bool_], problem: str) -> None:
    if faulty.any():
        world, geom = np.argwhere(faulty)[0]
        raise kiln.InvalidArgumentError(
            f"{name}[{geom}] holds {values[world, geom]} in world {world}, which {problem}"
        )


class Added(NamedTuple):
    variant: Variant
    instance: int
    """Its index."""
    material: kiln.Material


class Extent(NamedTuple):
    """What the kernel writes."""

    instances: int
    columns: Columns
    shaped: int
    """The columns of sizes and meshes."""


class Geoms(Part):
    """Adds the geoms to a scene, and can then make them differ between worlds."""

    fields: tuple[str, ...] = _OF_VARIANTS + OF_KERNEL
    reads_assets = True

    def __init__(self, context: Context, batch: Batch) -> None:
        super().__init__(context)
        self._added: dict[int, Added] = {}
        self._swaps_meshes = False
        # The kernel's arguments that follow from a batch's variants and assets.
        self._tables: dict[str, kiln.Buffer] = {}
        self._tables_batch: Batch | None = None
        self._extent = Extent(0, Columns(0, 0), 0)

        variants = Variants(batch, context)
        context.shapes.load(variants.shapes)
        # Until the scene is first changed, what it shows.
        self._untouched: Batch | None = batch
        if first := variants.other_than({}):
            self._add_first(batch, first)

    def _add_first(self, batch: Batch, variants: Sequence[Variant]) -> None:
        context, device, count = self._context, self._context.device, len(variants)
        preview, sizes = Preview(context, count), device.session.buffer(shape=(count, 3))
        instances = [(each.geom, each.type, i, i) for i, each in enumerate(variants)]
        states = [(True, self._repeats_as_given(each.shape), -1) for each in variants]
        tables = device.upload(
            instances=np.array(instances, np.int32),
            states=np.array(states, np.int32),
            maps=np.arange(context.model.ntex + 1, dtype=np.float32),
        )
        args = preview.args | tables | {"sizes": sizes, "meshes": device.empty, "shaped": count}
        self._dispatch(batch, count, args)
        looks = zip(variants, sizes.numpy(), preview.materials(batch), strict=True)
        added = [self._add(*each) for each in looks]
        context.visibility.hide([added[each].instance for each in preview.hidden()])
        if preview.needs_buffers:
            self._apply_first(batch)
        else:
            self._untouched = batch

    def _apply_first(self, batch: Batch) -> None:
        Geoms.apply(self, batch, self._context.all_worlds)  # A subclass is not ready for its own.

    def _repeats_as_given(self, shape: Asset | None, /) -> bool:
        """Whether its material's `uv_scale` is just `mat_texrepeat`."""
        return _meshes.has_uvs(shape)

    def _add(self, variant: Variant, size: NDArray[np.floating], material: kiln.Material) -> Added:
        """`size` is as in `scene.sizes`."""
        options = {"label": variant.geom, "material": material}
        call = self._call_to_add(variant, np.maximum(size, SPECK))
        add = functools.partial(call, casts_shadow=variant.casts_shadow, **options)
        self._untouched = None
        instance = self._context.scene.add_geom(variant.geom, add)
        self._context.scene.instances_of_geoms.setdefault(variant.geom, []).append(instance.index)
        self._added[variant.key] = Added(variant, instance.index, material)
        return self._added[variant.key]

    def _call_to_add(self, variant: Variant, size: NDArray[Any]) -> Callable[..., kiln.Instance]:
        scene, rod = kiln.Scene, {"radius": size[0], "half_length": size[2]}
        if variant.shape is not None:
            return functools.partial(scene.add_mesh, mesh=self._context.shapes[variant.shape])
        calls: dict[int, tuple[Callable[..., kiln.Instance], Mapping[str, object]]] = {
            int(_Geom.mjGEOM_PLANE): (scene.add_plane, {"half_extents": size[:2]}),
            int(_Geom.mjGEOM_SPHERE): (scene.add_sphere, {"radius": size[0]}),
            int(_Geom.mjGEOM_CAPSULE): (scene.add_capsule, rod),
            int(_Geom.mjGEOM_CYLINDER): (scene.add_cylinder, rod),
            int(_Geom.mjGEOM_ELLIPSOID): (scene.add_ellipsoid, {"radii": size}),
        }
        call, keywords = calls.get(variant.type, (scene.add_box, {"half_extents": size}))
        return functools.partial(call, **keywords)

    def _followed(self) -> list[Added]:
        """Those whose looks the kernel writes."""
        return list(self._added.values())

    def _shaped(self) -> list[Added]:
        """Those among them whose sizes and meshes it writes."""
        return self._followed()

    def _extent_of(self, followed: Sequence[Added], shaped: Sequence[Added]) -> Extent:
        index_of = self._context.scene.index_of
        columns = Columns.holding([(each.instance, index_of(each.material)) for each in followed])
        return Extent(
            len(followed), columns, max((each.instance for each in shaped), default=-1) + 1
        )

    def apply(self, batch: Batch, worlds: WorldMask) -> None:
        context = self._context
        if self._untouched and not self.differs(self._untouched, batch):
            return  # So a first change that found no capacity for its buffers can be undone.
        known = self._tables_batch
        if known is None or known.differs(batch, _OF_VARIANTS) or known.assets is not batch.assets:
            self._tables_batch = None
            variants = Variants(batch, context)
            context.shapes.load(variants.shapes)
            if self._follow_variants(batch, variants):
                worlds = context.all_worlds
            self._tables = self._make_tables(batch, variants)
            self._extent = self._extent_of(self._followed(), self._shaped())
        self._tables_batch = batch
        if self._extent.instances:
            args = self._buffers(self._extent, worlds) | self._tables
            self._untouched = None
            self._dispatch(batch, context.scene.worlds * self._extent.instances, args)

    def _follow_variants(self, _batch: Batch, variants: Variants, /) -> bool:
        """Adds those that are new, and says whether the kernel has more to write than it had."""
        new = variants.other_than(self._added)
        for variant in new:
            self._add(variant, np.zeros(3), self._context.materials.make_plain())
        return bool(new)

    def _buffers(self, extent: Extent, worlds: WorldMask) -> dict[str, object]:
        """The kernel's arguments for the scene's, which this may widen."""
        context, scene, shaped = self._context, self._context.scene, extent.shaped
        meshes = scene.narrow("meshes", shaped) if self._swaps_meshes else context.device.empty
        args = {"sizes": scene.narrow("sizes", shaped), "meshes": meshes, "shaped": shaped}
        return context.surface_args(worlds, extent.columns) | args

    def _dispatch(self, batch: Batch, threads: int, args: Mapping[str, object]) -> None:
        model = self._context.model
        counts = {"geoms": model.ngeom, "materials": model.nmat, "textures": model.ntex}
        counts |= {"roles": _versions.TEXTURE_ROLES, "rgb_role": _versions.RGB_ROLE}
        args = {**args, **counts, **batch.on_device(OF_KERNEL)}
        self._context.device.dispatch("geoms.slang", "apply_geoms", threads, args)

    def _instances(self) -> NDArray[np.int32]:
        """As geoms.slang has them."""
        scene, added = self._context.scene, self._followed()
        return np.array([(v.geom, v.type, i, scene.index_of(m)) for v, i, m in added], "i4")

    def _make_tables(self, batch: Batch, variants: Variants) -> dict[str, kiln.Buffer]:
        scene, added = self._context.scene, self._followed()
        geoms = [each.variant.geom for each in added]
        is_shown = variants.keys[:, geoms] == [each.variant.key for each in added]
        which = variants.shape_of_geoms[:, geoms]
        # In each of these, an index of -1 finds the last item, which is for no shape.
        shapes = np.array([*variants.shapes, None], object)
        own_shapes = np.array([each.variant.shape for each in added], object)
        self._swaps_meshes |= bool((is_shown & (shapes[which] != own_shapes)).any())
        as_given = np.array([self._repeats_as_given(shape) for shape in shapes])
        used = set(variants.shapes) if self._swaps_meshes else set()
        index_of = {shape: scene.index_of(self._context.shapes[shape]) for shape in used}
        meshes = np.array([index_of.get(shape, -1) for shape in shapes])
        return self._context.device.upload(
            instances=self._instances(),
            states=np.stack([is_shown, as_given[which], meshes[which]], axis=-1, dtype=np.int32),
            maps=self._context.materials.maps(batch),
        )
