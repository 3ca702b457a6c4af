"""All that differs between MuJoCo's versions. The rest of the package speaks as the newest does."""

import enum
import re
from collections.abc import Callable
from typing import Any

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
    "geom_castshadow": lambda model: np.ones(model.ngeom, bool),  # 4.0
    "cam_distortion": lambda model: np.zeros((model.ncam, 8), np.float32),  # 4.1
}

FLAGS = ("geom_castshadow", "light_active", "light_castshadow", "light_type", "mat_texuniform")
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
    return value.astype(np.int32, copy=False) if name == "light_type" else value


def color_textures(model: mujoco.MjModel) -> NDArray[np.int32]:
    """For each material, the id of the texture that colours it, or -1."""
    ids: NDArray[np.int32] = model.mat_texid.reshape(-1, TEXTURE_ROLES)
    return ids[:, RGB_ROLE]


def flexes_with_materials(model: mujoco.MjModel) -> NDArray[np.intp]:
    """Their ids, some perhaps repeated. Since 4.0 each element has a material of its own."""
    owners = np.arange(model.nflex)
    if VERSION >= (4, 0):
        owners = np.repeat(owners, model.flex_elemnum)
    return owners[np.flatnonzero(model.flex_matid >= 0)]


# How the classic renderer draws.
BACKS_CAST_SHADOWS = VERSION < (3, 3)
TRIANGLES_ARE_TWO_SIDED = VERSION >= (3, 3, 5)
SHAPES_HAVE_UVS = VERSION >= (3, 12)
ONLY_SHINING_LIGHTS_COUNT = VERSION >= (3, 12)
"""Whether a scene with only point and image lights has the ambient light of one with none."""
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
