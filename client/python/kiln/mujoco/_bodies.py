"""The scene's bodies: one for each of the model's geoms, then each camera, then each light."""

from collections.abc import Callable

import mujoco
import numpy as np
from numpy.typing import NDArray

Stage = Callable[[mujoco.MjModel, mujoco.MjData], None]

_STAGES = (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_flex)


def of_camera(model: mujoco.MjModel, camera: int) -> int:
    return int(model.ngeom) + camera


def of_light(model: mujoco.MjModel, light: int) -> int:
    return of_camera(model, model.ncam) + light


def count(model: mujoco.MjModel) -> int:
    return of_light(model, model.nlight)


def carriers(model: mujoco.MjModel) -> NDArray[np.int32]:
    """The MuJoCo body that each is on."""
    return np.concatenate([model.geom_bodyid, model.cam_bodyid, model.light_bodyid])


def at_rest(model: mujoco.MjModel, *later_stages: Stage) -> mujoco.MjData:
    data = mujoco.MjData(model)
    for stage in (*_STAGES, *later_stages):
        stage(model, data)
    return data
