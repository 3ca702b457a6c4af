"""Finds the shapes that a camera is inside.

Newton culls the backs of planes and meshes, but not those of other primitives. A scene's camera
culls all or none.
"""

from typing import Any, NamedTuple

import numpy as np
from newton import GeoType
from numpy.typing import NDArray

import kiln
from kiln.newton._columns import NONE, Indices

_IDENTITY = np.array([0, 0, 0, 1, 0, 0, 0], np.float32)
# Times a quaternion, this gives one for the opposite turn.
_INVERSE = np.array([-1, 1, 1, 1], np.float32)


class Instances(NamedTuple):
    """Those that stand for shapes, which are a scene's first."""

    shapes: NDArray[np.int32]
    """`[worlds, instances]`: the shape that each stands for, or `NONE`."""
    types: NDArray[np.int32]
    bodies: NDArray[np.int32]


def find(scene: kiln.Scene, instances: Instances, camera: kiln.Camera, body: int | None) -> Indices:
    """The shapes that it is in, in any world. `body` is the scene's that it is on."""
    shapes, types, bodies = instances
    if not shapes.size:
        return shapes.ravel()
    count, poses = len(types), scene.poses.numpy()
    # The last is for `NONE`.
    poses = np.concatenate([poses, np.tile(_IDENTITY, (scene.worlds, 1, 1))], axis=1)
    carrier = poses[:, [NONE if body is None else body]]
    eye = carrier[..., :3] + _turned(carrier[..., 3:], camera.mounts.numpy()[:, np.newaxis, :3])
    with np.errstate(all="ignore"):  # What is hidden has NaN for its place, and a plane no depth.
        eye = _seen_from(scene.local_poses.numpy()[:, :count], _seen_from(poses[:, bodies], eye))
        radius, _, half_length = np.moveaxis(sizes := scene.sizes.numpy()[:, :count], -1, 0)
        unit = eye / sizes
        out, up = np.hypot(unit[..., 0], unit[..., 1]), unit[..., 2]
        past_end = np.maximum(np.abs(eye[..., 2]) - half_length, 0)
        is_inside = {
            GeoType.SPHERE: np.hypot(out, up) < 1,
            GeoType.ELLIPSOID: np.hypot(out, up) < 1,
            GeoType.BOX: np.abs(unit).max(axis=-1) < 1,
            GeoType.CYLINDER: (out < 1) & (np.abs(up) < 1),
            GeoType.CAPSULE: np.hypot(out, past_end / radius) < 1,
            GeoType.CONE: (out < (1 - up) / 2) & (up > -1),
        }
    by_type = np.select([types == kind for kind in is_inside], [*is_inside.values()], False)
    return np.extract(by_type, shapes)


def _turned(quat_wxyz: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
    w, axis = quat_wxyz[..., :1], quat_wxyz[..., 1:]
    turned: NDArray[Any] = points + 2 * np.cross(axis, np.cross(axis, points) + w * points)
    return turned


def _seen_from(poses: NDArray[Any], points: NDArray[Any]) -> NDArray[Any]:
    return _turned(poses[..., 3:] * _INVERSE, points - poses[..., :3])
