"""An `MjvScene`'s geoms, as `CLASSIC_GEOM`s."""

import functools

import mujoco
import numpy as np
from numpy.typing import NDArray

from kiln import layouts
from kiln.layouts import ClassicShape
from kiln.mujoco import _versions
from kiln.mujoco._classic import structs
from kiln.mujoco._classic.structs import Records

_Geom = mujoco.mjtGeom
_PLANE, _HEIGHT_FIELD = int(_Geom.mjGEOM_PLANE), int(_Geom.mjGEOM_HFIELD)
_CAPSULE = int(_Geom.mjGEOM_CAPSULE)
_DECOR, _OF_MODEL = int(mujoco.mjtCatBit.mjCAT_DECOR), int(mujoco.mjtObj.mjOBJ_GEOM)

SHAPES = np.array(
    [
        *(ClassicShape.PLANE, ClassicShape.MESH, ClassicShape.ELLIPSOID, ClassicShape.CAPSULE),
        *(ClassicShape.ELLIPSOID, ClassicShape.CYLINDER, ClassicShape.BOX, ClassicShape.MESH),
        *(ClassicShape.MESH, ClassicShape.NONE),
    ],
    np.uint32,
)
"""By `mjtGeom`. The last is for all the types that only scenes have."""

_COPIED = ("rgba", "emission", "specular", "shininess", "reflectance", "size")
_TEXTURING = np.dtype([("texid", np.int32), ("texuniform", np.int32), ("texrepeat", np.float32, 2)])


class GeomConverter:
    """Keeps what `mjr_makeContext` copies of a model's materials and planes.

    In what it gives, `mesh` is a number in `ModelAssets`, and `texture` is a texture's id. Both are
    -1 for none.
    """

    def __init__(self, model: mujoco.MjModel) -> None:
        self._meshes, self._height_fields = 2 * model.nmesh, model.nhfield
        self._textures = model.ntex
        # In each of these tables, the last row is for an id of -1.
        self._texturing = np.zeros(model.nmat + 1, _TEXTURING)
        self._texturing["texid"] = [*_versions.color_textures(model), -1]
        self._texturing["texuniform"][:-1] = model.mat_texuniform
        self._texturing["texrepeat"][:-1] = model.mat_texrepeat
        planes = np.flatnonzero(model.geom_type == _PLANE)
        self._plane_sizes = model.geom_size[planes].astype(np.float32)
        self._plane_repeats = self._texturing["texrepeat"][model.geom_matid[planes]]
        # The last geoms without their poses, and what they were converted to.
        self._last = b"", b""

    def convert(self, given: Records) -> Records:
        """Those of the types that only scenes have get all but a shape."""
        # From one frame to the next, most scenes' geoms only move.
        if (key := structs.without_poses(given)) != self._last[0]:
            self._last = key, self._convert_without_poses(given).tobytes()
        geoms = np.frombuffer(bytearray(self._last[1]), layouts.CLASSIC_GEOM)
        geoms["position"], geoms["matrix"] = given["pos"], given["mat"]
        return geoms

    def _convert_without_poses(self, given: Records) -> Records:
        geoms = np.zeros(len(given), layouts.CLASSIC_GEOM)
        surfaces, types, ids = geoms["surface"], given["type"], given["dataid"]
        geoms["shape"] = SHAPES.take(types.view(np.uint32), mode="clip")
        # MuJoCo divides by a capsule's length, so a connector between equal points does not show.
        geoms["shape"][(types == _CAPSULE) & (given["size"][:, 2] == 0)] = ClassicShape.NONE
        geoms["casts_shadow"] = (given["category"] != _DECOR) & _versions.scene_casts_shadow(given)
        is_field = types == _HEIGHT_FIELD
        exists = (ids >= 0) & (ids < np.where(is_field, self._height_fields, self._meshes))
        geoms["mesh"].view(np.int32)[:] = np.where(exists, ids + is_field * self._meshes, -1)
        for name in _COPIED:
            surfaces[name] = given[name]
        surfaces["bounding_radius"] = given["modelrbound"]
        blended = np.flatnonzero((given["objtype"] != _OF_MODEL) & (given["rgba"][:, 3] < 1))
        if blended.size:
            surfaces["bounding_radius"][blended] = _bounding_radii(given[blended])

        texturing = _versions.scene_texturing(given, self._texturing)
        textures = texturing["texid"]
        surfaces["texture"] = np.where((textures >= 0) & (textures < self._textures), textures, -1)
        surfaces["texture_repeat"] = texturing["texrepeat"]
        surfaces["is_texture_uniform"] = texturing["texuniform"]
        for plane in np.flatnonzero(types == _PLANE).tolist():
            self._size_plane(surfaces[plane], ids[plane])
        return geoms

    def _size_plane(self, surface: np.void, plane: int) -> None:
        """A model's planes keep the cells that they had when the context was made."""
        if not 0 <= plane < len(self._plane_sizes):
            # It is never endless, and is divided as a box's face is.
            surface["size"] = (*np.maximum(np.abs(surface["size"][:2]), mujoco.mjMINVAL), 0)
            return
        now, then = (
            np.where(s[:2] > 0, s[:2], 1) for s in (surface["size"], self._plane_sizes[plane])
        )
        surface["size"] = self._plane_sizes[plane]
        # The size that it has now still scales its texture.
        repeat = surface["texture_repeat"]
        if surface["texture"] < 0:
            repeat[:] = self._plane_repeats[plane]
        elif not (_versions.SHAPES_HAVE_UVS or surface["is_texture_uniform"]):
            repeat *= then / now
        elif _versions.SHAPES_HAVE_UVS and surface["is_texture_uniform"] and (now != then).any():
            repeat[:] = np.where(repeat > 0, repeat, 1) * now / then

    def hulls_of(self, geoms: Records) -> list[int]:
        """The numbers of the convex hulls among their meshes."""
        numbers = geoms["mesh"][geoms["shape"] == ClassicShape.MESH]
        return numbers[(numbers & 1).astype(bool) & (numbers < self._meshes)].tolist()  # type: ignore[no-any-return]


def _bounding_radii(given: Records) -> NDArray[np.float32]:
    """As `mjv_rbound`, for those that are not the model's geoms."""
    types, (x, y, z) = given["type"], given["size"].T
    by_type = {
        _Geom.mjGEOM_SPHERE: x,
        _Geom.mjGEOM_CAPSULE: x + z,
        _Geom.mjGEOM_CYLINDER: np.hypot(x, z),
        _Geom.mjGEOM_BOX: np.sqrt(x * x + y * y + z * z),
    }
    conditions = [types == int(each) for each in by_type]
    return np.select(conditions, list(by_type.values()), given["size"].max(axis=1))


def paint_segments(geoms: Records, segments: NDArray[np.int32], *, by_id: bool) -> None:
    """Has each glow in the colour of its `segid`, or of a hash of that."""
    surfaces = geoms["surface"]
    if by_id:
        colors = ((segments[:, None] + 1) >> (0, 8, 16) & 255) / 255
    else:
        colors = np.reshape([_hashed_color(each) for each in segments.tolist()], (-1, 3))
    surfaces["rgba"][:, :3] = colors
    surfaces["emission"], surfaces["reflectance"], surfaces["texture"] = 1, 0, -1


@functools.lru_cache(maxsize=1 << 16)
def _hashed_color(segment: int) -> tuple[float, ...]:
    return tuple(0.1 + 0.8 * mujoco.mju_Halton(segment + 10, base) for base in (2, 3, 5))
