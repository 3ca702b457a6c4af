"""All that differs between MuJoCo's versions. The rest of the package speaks as the newest does."""

import enum
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

VERSION = tuple(map(int, re.findall(r"\d+", mujoco.__version__)[:3]))
"""The installed one, such as (3, 3, 7)."""

if VERSION < (3, 1):
    raise ImportError(f"Kiln needs MuJoCo 3.1 or later, but this Python has {mujoco.__version__}")


class LightType(enum.IntEnum):
    """`mjtLightType`, which came in 3.3.3."""

    SPOT = 0
    DIRECTIONAL = 1
    POINT = 2
    IMAGE = 3


class Projection(enum.IntEnum):
    """`mjtProjection`, which came in 3.5, and its fisheye in 4.1."""

    PERSPECTIVE = 0
    ORTHOGRAPHIC = 1
    FISHEYE = 2


# A material has this many ids in `mat_texid`, of which this one is for its colour.
if VERSION >= (3, 2, 1):
    TEXTURE_ROLES = int(mujoco.mjtTextureRole.mjNTEXROLE)
    RGB_ROLE = int(mujoco.mjtTextureRole.mjTEXROLE_RGB)
else:
    TEXTURE_ROLES, RGB_ROLE = 6 if VERSION >= (3, 2) else 1, 0

INTRINSIC_SIGNS = (1, 1, -1, -1 if VERSION >= (3, 6) else 1)
"""They turn `cam_intrinsic` into a picture's axes: right and down."""

# The model's fields that had other names. A former flag's 0 and 1 mean the same in today's enum.
_FORMER_NAMES = {
    name: former
    for name, former in {
        "tex_data": "tex_rgb",  # Until 3.2.0.
        "light_type": "light_directional",  # Until 3.3.2.
        "cam_projection": "cam_orthographic",  # From 3.2.0 to 3.4.
    }.items()
    if hasattr(mujoco.MjModel, former) and not hasattr(mujoco.MjModel, name)
}

# What a model from before each of these fields behaves as if it had.
_DEFAULTS: dict[str, Callable[[mujoco.MjModel], NDArray[Any]]] = {
    "cam_projection": lambda model: np.zeros(model.ncam, np.int32),  # 3.2.0
    "tex_nchannel": lambda model: np.full(model.ntex, 3, np.int32),  # 3.2.1
    "tendon_stiffnesspoly": lambda model: np.zeros((model.ntendon, 2)),  # 3.7
    "tendon_dampingpoly": lambda model: np.zeros((model.ntendon, 2)),  # 3.7
    "site_dataid": lambda model: np.full(model.nsite, -1, np.int32),  # 3.13
    "geom_castshadow": lambda model: np.ones(model.ngeom, bool),  # 4.0
    "cam_distortion": lambda model: np.zeros((model.ncam, 8), np.float32),  # 4.1
}

# Those that some keep as int32 too.
_WIDE_FLAGS = ("light_type", "tendon_limited")
FLAGS = ("geom_castshadow", "light_active", "light_castshadow", "mat_texuniform", *_WIDE_FLAGS)
"""The fields that some versions, or their simulators, keep as bool and others as uint8."""


def installed_name(name: str) -> str:
    """What the installed version, and so its user, calls a model's field."""
    return _FORMER_NAMES.get(name, name)


def field(model: mujoco.MjModel, name: str) -> Any:  # noqa: ANN401
    """A model's field by its newest name, in any version. It may be a path: "vis.map.znear"."""
    if name in _DEFAULTS and not hasattr(model, installed_name(name)):
        return _DEFAULTS[name](model)
    value = model
    for step in installed_name(name).split("."):
        value = getattr(value, step)
    return value.astype(np.int32, copy=False) if name in _WIDE_FLAGS else value


def color_textures(model: mujoco.MjModel) -> NDArray[np.int32]:
    """For each material, the id of the texture that colours it, or -1."""
    ids: NDArray[np.int32] = model.mat_texid.reshape(-1, TEXTURE_ROLES)
    return ids[:, RGB_ROLE]


def flex_matid_indices(model: mujoco.MjModel, flex: int) -> NDArray[np.intp]:
    """Where `flex_matid` has the material of each of a flex's elements."""
    count = model.flex_elemnum[flex]
    return (
        np.arange(count) + int(model.flex_elemadr[flex])
        if VERSION >= (4, 0)
        else np.full(count, flex)
    )


# How the classic renderer draws.
BACKS_CAST_SHADOWS = VERSION < (3, 3)
FRAME_HOLDS_BOTH_EYES = VERSION >= (4, 0)
"""If not, a stereo scene's frame goes round the right eye's view."""
TRIANGLES_ARE_TWO_SIDED = VERSION >= (3, 3, 5)
SHAPES_HAVE_UVS = VERSION >= (3, 12)
POINT_LIGHTS_ARE_HEADLIGHTS = VERSION < (3, 12)
"""Whether point and image lights get their colours but no place, and so shine along the view."""
LIGHTS_ARE_PACKED = VERSION >= (4, 0)
"""Whether those leave their places among OpenGL's lights to others."""


def is_srgb(model: mujoco.MjModel, texture: int) -> bool:
    """Whether the classic renderer decodes a 2D texture before it lights it."""
    return VERSION >= (3, 3, 3) and bool(
        model.tex_colorspace[texture] == mujoco.mjtColorSpace.mjCOLORSPACE_SRGB
    )


def shows_skybox(model: mujoco.MjModel) -> bool:
    """If not, the classic renderer draws the model's skybox white."""
    return bool(model.nmat) or not (3, 2) <= VERSION < (3, 3, 6)


def is_orthographic(camera: mujoco.MjvGLCamera) -> bool:
    return VERSION >= (3, 2) and bool(camera.orthographic)


# The next four take records that have the fields of the installed mjvLight or mjvGeom.


def scene_light_types(lights: NDArray[np.void]) -> NDArray[np.integer[Any]]:
    """Each one's `LightType`."""
    return lights["type" if VERSION >= (3, 3, 3) else "directional"]


def scene_casts_shadow(geoms: NDArray[np.void]) -> NDArray[np.bool_] | bool:
    return geoms["castshadow"].astype(bool) if VERSION >= (4, 0) else True


def scene_texturing(geoms: NDArray[np.void], of_materials: NDArray[np.void]) -> NDArray[np.void]:
    """Each one's `texid`, `texuniform` and `texrepeat`. The last material is for none."""
    if VERSION < (3, 2):
        return geoms
    materials = geoms["matid"]
    texturing = of_materials.take(np.minimum(materials.view(np.uint32), len(of_materials) - 1))
    if VERSION >= (3, 11):
        has_own = (materials >= 0) & (geoms["texid"] >= 0)
        for name in ("texid", "texuniform", "texrepeat"):
            np.copyto(texturing[name].T, geoms[name].T, where=has_own)
    return texturing


def flex_parts(scene: mujoco.MjvScene, geom: np.void) -> tuple[range, bool, bool]:
    """Which of its flex's faces a geom draws, and whether it draws the vertices, and the edges."""
    faces = range(scene.flexfaceused[geom["objid"]])
    has_only_faces = bool(scene.flexskinopt and faces)
    if VERSION >= (4, 0) and geom["dataid"] >= 0:  # It is the part that has one material.
        first, count = map(int, geom["size"][1:])
        faces, has_only_faces = faces[first : first + count], has_only_faces or geom["dataid"] > 0
    if has_only_faces:
        return faces, False, False
    is_rope = VERSION >= (4, 2) and bool(scene.flexskinopt)
    return faces, is_rope or bool(scene.flexvertopt), is_rope or bool(scene.flexedgeopt)


# What `mjv_updateScene` makes of a model, by default.
DRAWS_CABLES = VERSION >= (3, 2, 6)
CABLES_ARE_ROUND = VERSION >= (4, 2)
"""Whether a ball joins each two of a cable's cylinders."""
FLEX_CORNER_TEXCOORDS = "flex_elemtexcoord" if VERSION >= (3, 3, 1) else "flex_elem"
"""The field that has an index into a sheet's `flex_texcoord` for each corner of an element."""
DRIVEN_TENDONS_HANG = VERSION < (3, 2, 7)
DAMPS_ONLY_TAUT_TENDONS = VERSION >= (4, 1)
"""Whether one whose `springlength` starts at 0 hangs in spite of its damping."""
TENDONS_WRAP_IN_ARCS = VERSION >= (3, 15)
TENDONS_SHOW_LIMITS = VERSION >= (3, 3, 7)
"""Whether one that has no colour of its own changes it at its limits."""


def tendon_division(model: mujoco.MjModel) -> tuple[int, float]:
    """A hanging tendon's pieces, and the share of its span that each but the last has."""
    pieces = max(model.vis.quality.numslices, 1) if VERSION >= (3, 2, 3) else 30
    if VERSION >= (3, 3, 7):
        pieces = min(pieces, 63 if VERSION >= (3, 15) else 99)
    return pieces, 1 / (pieces if VERSION >= (4, 2) else pieces + 1)


def site_mesh_frame(model: mujoco.MjModel, mesh: int) -> tuple[NDArray[Any], NDArray[Any]]:
    """The position and the rotation, row by row, of a site's mesh in that site's frame."""
    position, rotation = np.zeros(3), np.eye(3).ravel()
    if mesh >= 0 and VERSION >= (3, 14):
        position = model.mesh_pos[mesh]
        mujoco.mju_quat2Mat(rotation, model.mesh_quat[mesh])
    return position, rotation


class RaySensors(NamedTuple):
    """A flag for each sensor."""

    of_sites: NDArray[np.bool_]
    """Rangefinders whose first value is a distance from a site."""
    between_geoms: NDArray[np.bool_]
    """Those whose values are the two ends of a line."""
    with_more: NDArray[np.bool_]
    """Rangefinders of which MuJoCo draws something else."""


def ray_sensors(model: mujoco.MjModel) -> RaySensors:
    kinds = mujoco.mjtSensor
    are_rangefinders = model.sensor_type == int(kinds.mjSENS_RANGEFINDER)
    between_geoms = model.sensor_type == int(getattr(kinds, "mjSENS_GEOMFROMTO", -1))
    if VERSION < (3, 5):
        return RaySensors(are_rangefinders, between_geoms, np.zeros_like(are_rangefinders))

    def gives(name: str) -> NDArray[np.bool_]:
        bit = int(getattr(mujoco.mjtRayDataField, f"mjRAYDATA_{name}"))
        return np.asarray(model.sensor_intprm[:, 0] >> bit & 1, bool)

    are_on_sites = model.sensor_objtype == int(mujoco.mjtObj.mjOBJ_SITE)
    have_more = ~are_on_sites | gives("POINT") | gives("NORMAL")
    of_sites = are_rangefinders & are_on_sites & gives("DIST")
    return RaySensors(of_sites, between_geoms, are_rangefinders & have_more)
