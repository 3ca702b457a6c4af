"""The contents of a model's meshes, height fields and textures, as values that never change."""

import ctypes
import hashlib
import itertools
from collections.abc import Container, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from kiln.mujoco import _versions

if TYPE_CHECKING:
    from typing_extensions import Self

Arrays = Mapping[str, NDArray[Any]]

FIELDS = (
    "mesh_vert",
    "mesh_normal",
    "mesh_texcoord",
    "mesh_face",
    "mesh_facenormal",
    "mesh_facetexcoord",
    "hfield_size",
    "hfield_data",
    "tex_data",
)

# NumPy has no comparison that makes no array and stops at the first difference.
_memcmp = ctypes.CDLL(None).memcmp
_memcmp.argtypes = (ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t)


@dataclass(frozen=True, eq=False)
class Asset:
    """One version of one of them. What is made from it is cached under the object itself."""

    index: int
    spans: Mapping[str, slice]
    """Where it lies in each of the model's arrays."""
    arrays: dict[str, NDArray[Any]]

    def changed(self, given: Arrays, versions: "_Versions") -> "Asset":
        """Itself, if the model's arrays that are `given` agree with it."""
        parts = {name: given[name][span] for name, span in self.spans.items() if name in given}
        new = {name: p for name, p in parts.items() if not _same_bytes(p, self.arrays[name])}
        if not new:
            return self
        key = (self, *((name, hashlib.sha256(part).digest()) for name, part in new.items()))
        if key not in versions:
            copies = {name: part.copy() for name, part in new.items()}
            versions[key] = replace(self, arrays={**self.arrays, **copies})
        return versions[key]


# By the old version and the digests of what is new, so that worlds which change alike still share.
_Versions = dict[tuple[object, ...], Asset]


class Assets(NamedTuple):
    """All that one world has."""

    meshes: tuple[Asset, ...]
    height_fields: tuple[Asset, ...]
    textures: tuple[Asset, ...]

    @classmethod
    def of(cls, model: mujoco.MjModel, arrays: Arrays, textures: Container[int]) -> "Self":
        """They are views of `arrays`, which has the model's `FIELDS`, until `detach`.

        Only `textures` can ever be drawn, so the others have no contents to compare.
        """

        def assets(all_spans: Sequence[Mapping[str, slice]]) -> tuple[Asset, ...]:
            return tuple(
                Asset(index, spans, {name: arrays[name][span] for name, span in spans.items()})
                for index, spans in enumerate(all_spans)
            )

        return cls(
            assets([_mesh_spans(model, each) for each in range(model.nmesh)]),
            assets([_height_field_spans(model, each) for each in range(model.nhfield)]),
            assets([_texture_spans(model, t) if t in textures else {} for t in range(model.ntex)]),
        )

    def detach(self) -> None:
        """Copies their contents, after which the model may change. They can be read meanwhile."""
        for asset in itertools.chain(*self):
            asset.arrays.update({name: array.copy() for name, array in asset.arrays.items()})


def mesh_of(model: mujoco.MjModel, mesh: int) -> Asset:
    """This and the next two are views of the model's arrays."""
    return _view(model, mesh, _mesh_spans(model, mesh))


def height_field_of(model: mujoco.MjModel, field: int) -> Asset:
    return _view(model, field, _height_field_spans(model, field))


def texture_of(model: mujoco.MjModel, texture: int) -> Asset:
    return _view(model, texture, _texture_spans(model, texture))


def _view(model: mujoco.MjModel, index: int, spans: Mapping[str, slice]) -> Asset:
    return Asset(
        index, spans, {name: _versions.field(model, name)[span] for name, span in spans.items()}
    )


def changed(before: Sequence[Assets], given: Sequence[Arrays | None]) -> tuple[Assets, ...]:
    """Both have an item for each world, or one for all, and so has the result.

    A world that is given None stays as it is.
    """
    versions: _Versions = {}
    compared: dict[tuple[object, ...], Asset] = {}

    def follow(asset: Asset, arrays: Arrays) -> Asset:
        """Worlds that differ in one asset share the others, each of which is compared once."""
        key = (asset, *(id(arrays.get(name)) for name in asset.spans))
        if key not in compared:
            compared[key] = asset.changed(arrays, versions)
        return compared[key]

    results: dict[tuple[int, int], Assets] = {}
    after = []
    for world in range(max(len(before), len(given))):
        old, arrays = before[world % len(before)], given[world % len(given)]
        if (key := (id(old), id(arrays))) not in results:
            new = (
                Assets(*(tuple(follow(a, arrays) for a in kind) for kind in old)) if arrays else old
            )
            results[key] = old if new == old else new
        after.append(results[key])
    return tuple(after[:1] if len(set(results.values())) == 1 else after)


def _same_bytes(a: NDArray[Any], b: NDArray[Any]) -> bool:
    a, b = np.ascontiguousarray(a), np.ascontiguousarray(b)
    return a.nbytes == b.nbytes and not _memcmp(a.ctypes.data, b.ctypes.data, a.nbytes)


def _span(start: int, count: int) -> slice:
    return slice(int(start), int(start) + int(count))


def _mesh_spans(model: mujoco.MjModel, mesh: int) -> dict[str, slice]:
    faces = _span(model.mesh_faceadr[mesh], model.mesh_facenum[mesh])
    spans = {
        "mesh_vert": _span(model.mesh_vertadr[mesh], model.mesh_vertnum[mesh]),
        "mesh_normal": _span(model.mesh_normaladr[mesh], model.mesh_normalnum[mesh]),
        "mesh_face": faces,
        "mesh_facenormal": faces,
    }
    if model.mesh_texcoordadr[mesh] >= 0:
        spans["mesh_texcoord"] = _span(model.mesh_texcoordadr[mesh], model.mesh_texcoordnum[mesh])
        spans["mesh_facetexcoord"] = faces
    return spans


def _height_field_spans(model: mujoco.MjModel, field: int) -> dict[str, slice]:
    count = model.hfield_nrow[field] * model.hfield_ncol[field]
    return {"hfield_size": _span(field, 1), "hfield_data": _span(model.hfield_adr[field], count)}


def _texture_spans(model: mujoco.MjModel, texture: int) -> dict[str, slice]:
    if model.tex_adr[texture] < 0:  # The model only names its file.
        return {}
    channels = _versions.field(model, "tex_nchannel")[texture]
    sizes = model.tex_height[texture], model.tex_width[texture], channels
    return {"tex_data": _span(model.tex_adr[texture], np.prod(sizes, dtype=int))}
