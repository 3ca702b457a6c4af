"""Scenes as robots learn in them: large ones, cameras that ride or stand still, and cloth."""

from collections.abc import Callable, Sequence
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray

from tests.bench.renderer import props, rough_terrain, scenes
from tests.bench.renderer.props import Prop
from tests.bench.renderer.scenes import CAMERA, GROUPS, WRIST_CAMERA, Poses

_Geom = mujoco.mjtGeom

# It sets `near` to 3 cm and `far` to 150 m, which would otherwise grow with the scene.
_EXTENT_METRES = 3
# Where the G1 has its depth camera, on its torso.
_HEAD_POSITION = (0.0576, 0.0175, 0.42)
_HEAD_FOV_DEGREES = 58
_HEAD_PITCH_DEGREES = 47.6
# Indoors that would show only the floor.
_INDOOR_PITCH_DEGREES = 5
# The name of the rectangles in which a robot may stand: each a least and a greatest corner.
_WALKWAYS = "walkways"
_SKY_METRES = 100

# The interior is a grid of bays. Each has a kitchen, and across an aisle a table with two arms.
_BAYS = (4, 3)
_BAY_METRES = (4, 6)
_WALL_HEIGHT_METRES = 3
_TABLE_METRES = 0.75
_MUGS_ON_A_TABLE = 8

_ARM_RADIANS = (0.15, -1.77, 1.84, -2.48, 0.26, 0.71, 1.6)

_CLOTH_POINTS = 30
_CLOTH_WAVES = 6
# Its folds are not simulated, so all points but one are pinned. MuJoCo Warp needs that one.
_CLOTH_XML = f"""<mujoco><worldbody>
  <geom type="plane" size="5 5 0.1" rgba="0.4 0.5 0.6 1"/>
  <geom type="box" size="0.6 0.6 0.02" pos="0 0 0.68" rgba="0.6 0.45 0.3 1"/>
  <geom type="cylinder" size="0.08 0.33" pos="0 0 0.33" rgba="0.3 0.3 0.3 1"/>
  <flexcomp name="cloth" type="grid" dim="2" count="{_CLOTH_POINTS} {_CLOTH_POINTS} 1"
            spacing="0.03 0.03 0.03" pos="0 0 0.8" radius="0.0002"
            rgba="0.8 0.2 0.2 1">
    <pin range="1 {_CLOTH_POINTS**2 - 1}"/>
    <contact contype="0" conaffinity="0"/>
  </flexcomp>
  <camera name="{CAMERA}" pos="0.75 0 1.45" xyaxes="0 1 0 -0.7 0 0.7" fovy="55"/>
</worldbody></mujoco>"""


class _Steady(Poses):
    """Only its joints move the camera."""

    shifts_camera = False


class _Reaching(_Steady):
    """The kitchen's arm is about where its tasks start, since at rest it points at the sky."""

    def _rest(self) -> NDArray[np.float64]:
        return np.concatenate([_ARM_RADIANS, self.model.qpos0[len(_ARM_RADIANS) :]])


class _Spread(_Steady):
    """The robot stands anywhere on the model's walkways, and faces any way."""

    def _joint_positions(self, count: int) -> NDArray[np.float64]:
        model, random = self.model, np.random.default_rng(2)
        qpos = super()._joint_positions(count)
        walkways = random.choice(model.numeric(_WALKWAYS).data.reshape(-1, 2, 2), count)
        qpos[:, :2] = random.uniform(walkways[:, 0], walkways[:, 1])
        data = mujoco.MjData(model)
        data.qpos[2] = 2 * _SKY_METRES  # Out of the rays' way.
        mujoco.mj_kinematics(model, data)
        for row in qpos:
            sky = (*row[:2], _SKY_METRES)
            row[2] += _SKY_METRES - mujoco.mj_ray(
                model, data, sky, (0, 0, -1), None, True, -1, None
            )
        half_yaws = random.uniform(0, np.pi, count)
        qpos[:, 3], qpos[:, 6] = np.cos(half_yaws), np.sin(half_yaws)
        return qpos


class _Crumpled(Poses):
    """The cloth has folds of its own in each state: a sum of waves, which also gather it."""

    arrays = (*Poses.arrays, "flexvert_xpos")

    def _pose(self, data: mujoco.MjData, state: int) -> None:
        super()._pose(data, state)
        mujoco.mj_flex(self.model, data)
        random = np.random.default_rng([3, state])
        waves = random.normal(0, 12, (_CLOTH_WAVES, 2))  # Radians a metre.
        phases = data.flexvert_xpos[:, :2] @ waves.T + random.uniform(0, 2 * np.pi, _CLOTH_WAVES)
        directions = waves / np.linalg.norm(waves, axis=1, keepdims=True)
        data.flexvert_xpos[:, :2] += 0.012 * np.cos(phases) @ directions
        data.flexvert_xpos[:, 2] += 0.016 * np.sin(phases).sum(axis=1)


def new_spec() -> mujoco.MjSpec:
    """With the light that all scenes have."""
    spec = mujoco.MjSpec()
    spec.compiler.degree = False
    spec.stat.extent = _EXTENT_METRES
    scenes.add_light(spec)
    return spec


def prop_of(spec: mujoco.MjSpec, name: str, model: mujoco.MjModel) -> Prop:
    """All that is drawn of it, but its floor."""
    is_drawn = np.isin(model.geom_group, GROUPS) & (model.geom_type != int(_Geom.mjGEOM_PLANE))
    return Prop(spec, name, props.arrays_of(model), is_drawn)


def _add_walker(
    spec: mujoco.MjSpec, folder: Path | None, walkways: Sequence[object], pitch_degrees: float
) -> None:
    g1 = scenes.load("g1", folder)
    torso = prop_of(spec, "g1", g1).articulate()[g1.body("torso_link").id]
    pitch = np.radians(pitch_degrees)
    axes = (0, -1, 0, np.sin(pitch), 0, np.cos(pitch))
    torso.add_camera(name=CAMERA, pos=_HEAD_POSITION, xyaxes=axes, fovy=_HEAD_FOV_DEGREES)
    corners = np.ravel(np.array(walkways))
    spec.add_numeric(name=_WALKWAYS, data=corners, size=len(corners))


def _terrain(folder: Path | None) -> mujoco.MjModel:
    spec, arrays = new_spec(), rough_terrain.load(folder)
    Prop(spec, "terrain", arrays, np.isin(arrays["geom_group"], GROUPS)).weld()
    _add_walker(
        spec, folder, [-arrays["half_extents"], arrays["half_extents"]], _HEAD_PITCH_DEGREES
    )
    return spec.compile()


def _interior(folder: Path | None) -> mujoco.MjModel:
    spec, random = new_spec(), np.random.default_rng(0)
    kitchen, table, mug = (
        prop_of(spec, name, scenes.load(name, folder)) for name in ("kitchen", "aloha", "mug")
    )
    half = np.multiply(_BAYS, _BAY_METRES) / 2
    # It has no roof, so that the light comes in.
    spec.worldbody.add_geom(type=_Geom.mjGEOM_PLANE, size=(*half, 1), rgba=(0.6, 0.55, 0.5, 1))
    for outward in np.array([(1, 0), (-1, 0), (0, 1), (0, -1)]):
        size = (*np.where(outward, 0.1, half), _WALL_HEIGHT_METRES / 2)
        position = (*outward * half, _WALL_HEIGHT_METRES / 2)
        spec.worldbody.add_geom(type=_Geom.mjGEOM_BOX, size=size, pos=position, rgba=(0.8,) * 4)
    walkways = []
    for bay in np.ndindex(_BAYS):
        x, y = (np.array(bay) + 0.5) * _BAY_METRES - half
        kitchen.weld((x, y + 1.4, 0))
        table.weld((x, y - 1.6, _TABLE_METRES))
        for place in random.uniform((-0.3, -0.3), (0.3, 0.3), (_MUGS_ON_A_TABLE, 2)):
            mug.weld((x + place[0], y - 1.6 + place[1], _TABLE_METRES), random.uniform(0, 360))
        walkways.append([(x - 1.2, y - 0.8), (x + 1.2, y + 0.2)])
    _add_walker(spec, folder, walkways, _INDOOR_PITCH_DEGREES)
    return spec.compile()


def _wrist(folder: Path | None) -> mujoco.MjModel:
    model = scenes.load("kitchen", folder)
    for name in ("bodyid", "pos", "quat", "fovy"):
        getattr(model.cam(CAMERA), name)[:] = getattr(model.cam(WRIST_CAMERA), name)
    return model


def _cloth(_folder: Path | None) -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_string(_CLOTH_XML)
    scenes.add_light(spec)
    return spec.compile()


_SCENES: dict[str, tuple[Callable[[Path | None], mujoco.MjModel], type[Poses]]] = {
    "terrain": (_terrain, _Spread),
    "wrist": (_wrist, _Reaching),
    "still": (lambda folder: scenes.load("aloha", folder), _Steady),
    "cloth": (_cloth, _Crumpled),
    "interior": (_interior, _Spread),
}

NAMES = tuple(_SCENES)
# MuJoCo Warp takes long to set these up.
LARGE = ("terrain", "cloth", "interior")


def poses_of(name: str, folder: Path | None, count: int) -> Poses:
    """Of any scene, these or the first four. `folder` is as for `scenes.load`."""
    if name not in _SCENES:
        return Poses(scenes.load(name, folder), count)
    build, kind = _SCENES[name]
    return kind(build(folder), count)
