"""An `MjvScene`'s camera and lights."""

from typing import NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

from kiln import layouts
from kiln.layouts import ClassicLightKind
from kiln.mujoco import _versions
from kiln.mujoco._classic import structs
from kiln.mujoco._classic.structs import Records

MAX_LIGHTS = 8
"""OpenGL's."""
AMBIENT_WITHOUT_LIGHTS = 0.3

_OTHER = (
    ClassicLightKind.HEADLIGHT if _versions.POINT_LIGHTS_ARE_HEADLIGHTS else ClassicLightKind.NONE
)
LIGHT_KINDS = np.array(
    [ClassicLightKind.SPOT, ClassicLightKind.DIRECTIONAL, _OTHER, _OTHER], np.uint32
)
"""By `_versions.LightType`."""
_LIGHT_FIELDS = {
    "position": "pos",
    "direction": "dir",
    "cutoff_degrees": "cutoff",
    **{name: name for name in ("ambient", "diffuse", "specular", "attenuation", "exponent")},
}


class Frustum(NamedTuple):
    """What a Kiln camera cannot change once it is made."""

    width: int
    height: int
    is_orthographic: bool
    near: float
    far: float


class View(NamedTuple):
    """In the model's space."""

    frustum: Frustum
    pose: NDArray[np.float64]
    intrinsics: tuple[float, float, float, float]
    scale: float
    """From the model to the room, in which OpenGL measures distances."""


def view_of(scene: mujoco.MjvScene, width: int, height: int, eye: int | None) -> View:
    """Of one eye, or of their mean. The frustum's near distance is over 0."""
    eyes = scene.camera
    camera = mujoco.mjv_averageCamera(*eyes) if eye is None else eyes[eye]
    fx, fy, fz = camera.forward.tolist()
    ux, uy, uz = camera.up.tolist()
    right = fy * uz - fz * uy, fz * ux - fx * uz, fx * uy - fy * ux
    up = right[1] * fz - right[2] * fy, right[2] * fx - right[0] * fz, right[0] * fy - right[1] * fx
    # Past a `fovy` of 180 degrees, the frustum's top is below its bottom, which turns the picture.
    sign = -1 if camera.frustum_top < camera.frustum_bottom else 1
    axes = np.array([right, up, (-fx, -fy, -fz)])
    axes[:2] *= sign
    axes /= np.sqrt((axes * axes).sum(axis=1, keepdims=True)) + mujoco.mjMINVAL
    pose, scale = np.empty(7), 1.0
    pose[:3] = camera.pos
    mujoco.mju_mat2Quat(pose[3:], axes.T.ravel())
    if scene.enabletransform:
        in_room, scale = pose.copy(), scene.scale
        mujoco.mjv_room2model(pose[:3], pose[3:], in_room[:3], in_room[3:], scene)

    near, top = camera.frustum_near, camera.frustum_top
    span_y = (top - camera.frustum_bottom) or np.nan
    span_x = 2 * camera.frustum_width or span_y * width / height
    is_orthographic = _versions.is_orthographic(camera)
    distance = scale if is_orthographic else near
    intrinsics = (
        sign * width / span_x * distance,
        sign * height / span_y * distance,
        (0.5 - camera.frustum_center / span_x) * width - 0.5,
        top / span_y * height - 0.5,
    )
    frustum = Frustum(width, height, is_orthographic, near / scale, camera.frustum_far / scale)
    return View(frustum, pose, intrinsics, scale)


def lights_of(scene: mujoco.MjvScene, *, shadows: bool) -> tuple[Records, float]:
    """`[MAX_LIGHTS]` of `CLASSIC_LIGHT`, and the ambient light that there is beside theirs."""
    given = structs.lights(scene)
    kinds = LIGHT_KINDS.take(_versions.scene_light_types(given), mode="clip")
    has_light = kinds.any()
    if len(given) > MAX_LIGHTS:
        kept = np.flatnonzero(kinds | (not _versions.LIGHTS_ARE_PACKED))[:MAX_LIGHTS]
        given, kinds = given[kept], kinds[kept]
    lights = np.zeros(MAX_LIGHTS, layouts.CLASSIC_LIGHT)
    used = lights[: len(given)]
    used["kind"] = kinds
    for name, mujoco_name in _LIGHT_FIELDS.items():
        used[name] = given[mujoco_name]
    if shadows:
        used["casts_shadow"] = given["castshadow"]
    return lights, 0 if has_light else AMBIENT_WITHOUT_LIGHTS
