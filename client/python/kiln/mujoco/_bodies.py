"""The scene's bodies: one for each of the model's geoms, cameras and lights."""

from collections.abc import Callable, Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

Stage = Callable[[mujoco.MjModel, mujoco.MjData], None]

NONE = -1

_STAGES = (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_flex)


class Bodies:
    """Numbers them. The geoms come first, by their ids; then the cameras, and then the lights.

    But where some geoms are `fixed`, all geoms come last, in the order in which they are given one.
    """

    count: int
    cameras: range
    lights: range
    first_geom: int
    geoms: list[int]
    """Those of the bodies from `first_geom` on."""
    of_geoms: NDArray[np.int32]
    """Each one's body, or `NONE`."""

    def __init__(self, model: mujoco.MjModel, fixed: NDArray[np.bool_]) -> None:
        self._model = model
        self.count = int(model.ngeom + model.ncam + model.nlight)
        first_camera = 0 if fixed.any() else int(model.ngeom)
        self.cameras = range(first_camera, first_camera + model.ncam)
        self.lights = range(self.cameras.stop, self.cameras.stop + model.nlight)
        self.first_geom = self.lights.stop if fixed.any() else 0
        self.geoms, self.of_geoms = [], np.full(model.ngeom, NONE, np.int32)
        self.give(np.flatnonzero(~fixed).tolist())

    @property
    def given(self) -> int:
        """How many stand for something. They are the first."""
        return len(self.geoms) + len(self.cameras) + len(self.lights)

    def give(self, geoms: Sequence[int]) -> None:
        """Gives the next bodies to geoms that have none."""
        self.of_geoms[list(geoms)] = self.first_geom + len(self.geoms) + np.arange(len(geoms))
        self.geoms += geoms

    def beside(self, body: int) -> tuple[list[int], list[int]]:
        """What is on its MuJoCo body: the geoms by their ids, and the rest by their bodies."""
        model = self._model
        others = np.concatenate([model.cam_bodyid, model.light_bodyid])
        if 0 <= body - self.cameras.start < len(others):
            carrier = others[body - self.cameras.start]
        elif 0 <= body - self.first_geom < len(self.geoms):
            carrier = model.geom_bodyid[self.geoms[body - self.first_geom]]
        else:
            return [], []
        geoms, rest = (np.flatnonzero(each == carrier) for each in (model.geom_bodyid, others))
        return geoms.tolist(), (self.cameras.start + rest).tolist()


def are_welded(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """Whether each geom is welded to the world, under no mocap body."""
    moves = (model.body_weldid != 0) | (model.body_mocapid[model.body_rootid] >= 0)
    welded: NDArray[np.bool_] = ~moves[model.geom_bodyid]
    return welded


def at_rest(model: mujoco.MjModel, *later_stages: Stage) -> mujoco.MjData:
    data = mujoco.MjData(model)
    for stage in (*_STAGES, *later_stages):
        stage(model, data)
    return data
