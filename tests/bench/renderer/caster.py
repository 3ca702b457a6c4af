"""What a sensor should see, by MuJoCo's own ray caster."""

from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

from tests.bench.renderer.scenes import CAMERA, GROUPS

_GROUP_FLAGS = np.isin(np.arange(6), GROUPS).astype(np.uint8)
_PAST_METRES = 1e-7

LIDAR_ELEVATIONS_DEGREES = np.linspace(-45, 15, 64)
LIDAR_COLUMNS = 1024


def lidar_directions() -> NDArray[np.float64]:
    """`[rays, 3]`, in the world's axes."""
    up = np.radians(LIDAR_ELEVATIONS_DEGREES)[:, None]
    around = np.linspace(0, 2 * np.pi, LIDAR_COLUMNS, endpoint=False)
    parts = np.cos(up) * np.cos(around), np.cos(up) * np.sin(around), np.sin(up)
    return np.stack(np.broadcast_arrays(*parts), axis=-1).reshape(-1, 3)


def camera_directions(
    model: mujoco.MjModel, data: mujoco.MjData, width: int, height: int
) -> NDArray[np.float64]:
    """`[pixels, 3]`, in the world's axes. Each is a metre deep, so its distances are depths."""
    pixel = 2 * np.tan(np.radians(model.cam(CAMERA).fovy[0]) / 2) / height
    rows, columns = np.indices((height, width)).reshape(2, -1)
    local = (columns - (width - 1) / 2) * pixel, ((height - 1) / 2 - rows) * pixel, -1
    turn: NDArray[np.float64] = data.cam(CAMERA).xmat.reshape(3, 3)
    return np.stack(np.broadcast_arrays(*local), axis=-1) @ turn.T


def cast(
    model: mujoco.MjModel,
    data: mujoco.MjData,
    directions: NDArray[Any],
    origins: NDArray[Any] | None = None,
    *,
    cull: bool,
) -> tuple[NDArray[np.float64], NDArray[np.int32]]:
    """Each ray's distance, or 0, and its geom, or -1. Without `origins`, they are the camera's."""
    near, far = 0, np.inf
    if origins is None:
        origins = np.broadcast_to(data.cam(CAMERA).xpos, directions.shape)
        near, far = np.multiply((model.vis.map.znear, model.vis.map.zfar), model.stat.extent)
    distances, geoms = np.zeros(len(directions)), np.full(len(directions), -1, np.int32)
    geom, normal = np.zeros(1, np.int32), np.zeros(3)
    for ray, (origin, direction) in enumerate(np.stack([origins, directions], 1, dtype=float)):
        gone = near
        while True:
            start = origin + gone * direction
            further = mujoco.mj_ray(
                model, data, start, direction, _GROUP_FLAGS, True, -1, geom, normal
            )
            if further < 0 or gone + further > far:
                break
            gone += further
            if not cull or normal @ direction < 0:
                distances[ray], geoms[ray] = gone, geom[0]
                break
            gone += _PAST_METRES
    return distances, geoms


def cast_at_flexes(
    model: mujoco.MjModel, data: mujoco.MjData, directions: NDArray[np.float64]
) -> NDArray[np.float64]:
    """From the camera, or infinity. `mj_ray` leaves them out. They are taken to be thin sheets."""
    origin = data.cam(CAMERA).xpos
    distances = np.full((model.nflex + 1, len(directions)), np.inf)
    parts = {"flg_vert": False, "flg_edge": False, "flg_face": True, "flg_skin": False}
    for flex, ray in np.ndindex(model.nflex, len(directions)):
        distance = mujoco.mj_rayFlex(
            model, data, flex_layer=0, **parts, flexid=flex, pnt=origin, vec=directions[ray]
        )
        if distance >= 0:
            distances[flex, ray] = distance
    nearest: NDArray[np.float64] = distances.min(axis=0)
    return nearest
