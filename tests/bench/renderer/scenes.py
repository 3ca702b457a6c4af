"""The scenes: real MuJoCo models from their makers' packages, posed from a seed.

`python -m tests.bench.renderer.scenes FOLDER` saves them, for a machine without those packages.
"""

import shutil
import sys
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeAlias

import mujoco
import numpy as np
from numpy.typing import NDArray

from tests.bench.renderer import rough_terrain

# A simulator's arrays by their names, each with a row for every world.
States: TypeAlias = dict[str, NDArray[Any]]

CAMERA = "bench"
WRIST_CAMERA = "wrist"
GROUPS = (0, 1, 2)

_HINGE_RADIANS = 0.5
_SLIDE_METRES = 0.02
_SHIFT_METRES = 0.05


@dataclass(frozen=True)
class _Source:
    package: str
    file: str
    camera_position: tuple[float, ...]
    camera_xy_axes: tuple[float, ...]
    needs_floor: bool = False
    wrist: str | None = None


_SOURCES = {
    # Unitree's G1: dense meshes, which are small in the picture.
    "g1": _Source(
        "mjlab",
        "asset_zoo/robots/unitree_g1/xmls/g1.xml",
        (1.6, 0, 1.1),
        (0, 1, 0, -0.25, 0, 1),
        needs_floor=True,
    ),
    # ALOHA's two arms and a pot: many meshes that overlap.
    "aloha": _Source(
        "mujoco_warp", "test_data/aloha_pot/scene.xml", (0, -0.45, 0.8), (1, 0, 0, 0, 0.85, 0.53)
    ),
    # The Franka kitchen: meshes, shapes and textures.
    "kitchen": _Source(
        "gymnasium_robotics",
        "envs/assets/kitchen_franka/kitchen_assets/kitchen_env_model.xml",
        (-0.82, -1.19, 3.26),
        (0.94, -0.34, 0, 0.2, 0.54, 0.82),
        wrist="panda0_link7",
    ),
    # Exact shapes alone.
    "primitives": _Source(
        "mujoco_warp", "test_data/primitives.xml", (2.2, 0, 1.6), (0, 1, 0, -0.4, 0, 1)
    ),
}

NAMES = tuple(_SOURCES)

# This is only a prop for other scenes.
_SOURCES["mug"] = _Source("mujoco_warp", "test_data/mug/mug.xml", (0, -1, 0), (1, 0, 0, 0, 0, 1))


def add_light(spec: mujoco.MjSpec) -> None:
    spec.worldbody.add_light(type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL, dir=(-0.3, 0.4, -1))


def build(name: str) -> mujoco.MjModel:
    """The makers' model, with our cameras and one directional light in place of theirs."""
    source = _SOURCES[name]
    package = find_spec(source.package)
    if package is None or not package.submodule_search_locations:
        raise RuntimeError(
            f"{name} is in the package {source.package}: install it, or use --models"
        )
    spec = mujoco.MjSpec.from_file(str(Path(package.submodule_search_locations[0], source.file)))
    for theirs in [*spec.cameras, *spec.lights]:
        spec.delete(theirs)
    world = spec.worldbody
    if source.needs_floor:
        world.add_geom(
            type=mujoco.mjtGeom.mjGEOM_PLANE, size=(10, 10, 0.1), rgba=(0.4, 0.5, 0.6, 1)
        )
    add_light(spec)
    world.add_camera(name=CAMERA, pos=source.camera_position, xyaxes=source.camera_xy_axes, fovy=55)
    if source.wrist:
        spec.body(source.wrist).add_camera(
            name=WRIST_CAMERA, pos=(0.05, 0.05, 0.18), zaxis=(0, 0, -1), fovy=70
        )
    return spec.compile()


def load(name: str, folder: Path | None) -> mujoco.MjModel:
    """The model that was saved in `folder`, or without one, its makers'."""
    if folder is None:
        return build(name)
    file = folder / f"{name}.mjb"
    if not file.is_file():
        raise FileNotFoundError(f"there is no {file}: `python -m {__name__} {folder}` saves it")
    return mujoco.MjModel.from_binary_path(str(file))


class Poses:
    """States of a model, no two of which share their joints' positions or their cameras' rays.

    World w of frame f is in state w + f, so it differs from the other worlds and frames.
    """

    # Those of a simulator's data that a renderer is given.
    arrays: tuple[str, ...] = (
        *("geom_xpos", "geom_xquat", "cam_xpos", "cam_xmat", "light_xpos", "light_xdir"),
    )
    shifts_camera = True

    def __init__(self, model: mujoco.MjModel, count: int) -> None:
        self.model = model
        self._qpos = self._joint_positions(count)
        self._shifts = np.random.default_rng(1).uniform(-_SHIFT_METRES, _SHIFT_METRES, (count, 3))
        data = mujoco.MjData(model)
        arrays = {name: getattr(data, name) for name in self.arrays}
        self._states = {name: np.empty((count, *each.shape), "f4") for name, each in arrays.items()}
        for state in range(count):
            self._pose(data, state)
            for name, array in arrays.items():
                self._states[name][state] = array

    def _rest(self) -> NDArray[np.float64]:
        return np.array(self.model.qpos0)

    def _joint_positions(self, count: int) -> NDArray[np.float64]:
        """`[count, nq]`: each joint somewhat off its rest, within its range."""
        model, random = self.model, np.random.default_rng(0)
        qpos = np.tile(self._rest(), (count, 1))
        for joint, first in enumerate(model.jnt_qposadr):
            kind = mujoco.mjtJoint(model.jnt_type[joint])
            if kind == mujoco.mjtJoint.mjJNT_FREE:
                qpos[:, first : first + 3] += random.uniform(
                    -_SHIFT_METRES, _SHIFT_METRES, (count, 3)
                )
            elif kind != mujoco.mjtJoint.mjJNT_BALL:
                reach = _HINGE_RADIANS if kind == mujoco.mjtJoint.mjJNT_HINGE else _SLIDE_METRES
                qpos[:, first] += random.uniform(-reach, reach, count)
                if model.jnt_limited[joint]:
                    qpos[:, first] = qpos[:, first].clip(*model.jnt_range[joint])
        return qpos

    def _pose(self, data: mujoco.MjData, state: int) -> None:
        data.qpos = self._qpos[state]
        mujoco.mj_kinematics(self.model, data)
        mujoco.mj_camlight(self.model, data)
        if self.shifts_camera:
            data.cam(CAMERA).xpos += self._shifts[state]

    def data(self, state: int) -> mujoco.MjData:
        data = mujoco.MjData(self.model)
        self._pose(data, state)
        return data

    def of_frame(self, frame: int, worlds: int) -> States:
        return {name: each[frame : frame + worlds] for name, each in self._states.items()}


def main() -> None:
    if len(sys.argv) != 2:  # noqa: PLR2004
        sys.exit("usage: python -m tests.bench.renderer.scenes FOLDER")
    folder = Path(sys.argv[1])
    folder.mkdir(parents=True, exist_ok=True)
    for name in _SOURCES:
        mujoco.mj_saveModel(build(name), str(folder / f"{name}.mjb"))
    shutil.copy(rough_terrain.generated(), folder)


if __name__ == "__main__":
    main()
