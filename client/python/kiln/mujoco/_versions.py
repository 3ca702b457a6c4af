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
