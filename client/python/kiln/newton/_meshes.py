"""The meshes and materials of a model's shapes, each of which is made once for all worlds."""

from typing import Any

import numpy as np
from newton import GeoType, Mesh
from numpy.typing import NDArray

import kiln
from kiln.newton import _arrays, _geometry, _warp_meshes
from kiln.newton._columns import NONE, Indices
from kiln.newton._geometry import Geometry
from kiln.newton._passes import Context
from kiln.newton._textures import Textures

# A path may be longer than the 256 bytes that a label can have.
_LABEL_LENGTH = 64
# As in shapes.slang.
_ASSET = np.dtype(
    [("source", "u8"), ("type", "i4"), ("barrel", "f4", 3), ("mesh", "i4"), ("material", "i4")]
)


class Meshes:
    """An asset is a mesh and a material, with the type and the source that they were made for."""

    assets: NDArray[np.void]
    asset_of_shape: NDArray[np.int32]
    """`NONE` for a shape that was given none."""
    made: dict[bytes, kiln.Mesh]
    without_source: list[int]
    """A shape of each asset whose normals and texture Newton does not tell."""

    def __init__(
        self, context: Context, shapes: Indices, may_vary: Indices, textures: Textures | None
    ) -> None:
        """`shapes` are drawn as meshes. `may_vary` are on bodies with variants."""
        self._context, self._textures = context, textures
        self._corners: dict[int, NDArray[np.float32]] = {}
        self.made, self.without_source = {}, []
        model = context.model
        self.asset_of_shape = np.full(model.shape_count, NONE, np.int32)

        wanted = np.zeros(len(shapes), _ASSET)
        wanted["type"] = _arrays.indices(model.shape_type)[shapes]
        wanted["source"] = model.shape_source_ptr.numpy()[shapes]
        scales = model.shape_scale.numpy()[shapes]
        is_barrel = wanted["type"] == GeoType.CYLINDER
        wanted["barrel"][is_barrel] = scales[is_barrel]

        # Copies of a world hold the same objects. Sources with one pointer may differ in their UVs.
        sources = [model.shape_source[shape] for shape in shapes.tolist()]
        is_hull = wanted["type"] == GeoType.CONVEX_MESH
        needs_scale = is_barrel | self._are_projected(sources, is_hull)
        keys = np.column_stack(
            [
                np.fromiter(map(id, sources), np.int64, len(sources)),
                wanted["source"].view(np.int64),
                wanted["type"],
                (scales * needs_scale[:, np.newaxis]).view(np.int32),
            ]
        )
        _, firsts, inverse = np.unique(keys, axis=0, return_index=True, return_inverse=True)
        self.asset_of_shape[shapes] = inverse.ravel()
        self.assets = wanted[firsts]
        varies = np.isin(shapes[firsts], may_vary)
        first_variants = (model.shape_source[shape] for shape in may_vary.tolist())
        self._of_variants = {id(each): each for each in first_variants if isinstance(each, Mesh)}
        for asset, first, may_be_stale in zip(self.assets, firsts, varies, strict=True):
            self._make(asset, int(shapes[first]), scales[first], may_be_stale=may_be_stale)

    def _are_projected(self, sources: list[Any], is_hull: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Whether each has a texture but no UVs."""
        if self._textures is None:
            return np.zeros_like(is_hull)
        has_texture = [isinstance(each, Mesh) and each.texture is not None for each in sources]
        lacks_uvs = [getattr(each, "uvs", None) is None for each in sources]
        return np.array(has_texture, np.bool_) & (np.array(lacks_uvs, np.bool_) | is_hull)

    def _make(
        self, asset: np.void, shape: int, scale: NDArray[np.float32], *, may_be_stale: bool
    ) -> None:
        context, model = self._context, self._context.model
        source, pointer, material = model.shape_source[shape], int(asset["source"]), None
        is_hull = asset["type"] == GeoType.CONVEX_MESH
        if asset["type"] == GeoType.CYLINDER:
            geometry = _geometry.of_barrel(*scale.tolist())
        elif asset["type"] == GeoType.HFIELD:
            field = next(each for each in model.heightfield_meshes if each.id == pointer)
            geometry = Geometry(field.points.numpy(), field.indices.numpy().reshape(-1, 3))
        elif may_be_stale and (source := self._source_of(pointer, source)) is None:
            geometry = Geometry.of_corners(self._corners_of(pointer))
            if not is_hull or self._textures is not None:
                self.without_source.append(shape)
        else:
            if self._textures is not None and source.texture is not None:
                material = self._textures.material(source.texture)
            geometry = _geometry.of_mesh(source, is_hull=is_hull, is_textured=material is not None)
            if material is not None and geometry.uvs is None:
                geometry = _geometry.with_projected_uvs(geometry, scale)

        key = kiln.digest("kiln.newton", *geometry)
        if key not in self.made:
            keywords = geometry._asdict() | {"label": model.shape_label[shape][-_LABEL_LENGTH:]}
            self.made[key] = context.session.shared_mesh(key, lambda: keywords)
        asset["mesh"] = context.index_of(self.made[key])
        asset["material"] = NONE if material is None else context.index_of(material)

    def _corners_of(self, pointer: int) -> NDArray[np.float32]:
        if pointer not in self._corners:
            self._corners[pointer] = _warp_meshes.corners_of(self._context.model, pointer)
        return self._corners[pointer]

    def _source_of(self, pointer: int, own: Mesh | None) -> Mesh | None:
        """The model keeps only those of the variants that its bodies started with."""
        corners = self._corners_of(pointer)
        for each in (own, *self._of_variants.values()):
            is_alike = isinstance(each, Mesh) and len(each.indices) == len(corners)
            if is_alike and np.array_equal(each.vertices[each.indices], corners):
                return each
        return None
