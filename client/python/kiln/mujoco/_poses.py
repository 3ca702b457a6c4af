"""The scene's bodies: one for each of the model's geoms, then each camera, then each light."""

import functools

import mujoco
import numpy as np

from kiln._buffer import Buffer
from kiln._errors import InvalidArgumentError
from kiln._scene import Scene
from kiln._session import Session
from kiln.mujoco import _fields
from kiln.mujoco._chosen import Chosen
from kiln.mujoco._fields import Field, Holder, Staging

# Where a model has its lights. Only a simulator that does not place them leaves these to be read.
FIELDS = ("light_pos", "light_dir", "light_pos0", "light_poscom0", "light_dir0")


def camera_body(model: mujoco.MjModel, camera: int) -> int:
    return int(model.ngeom) + camera


def light_body(model: mujoco.MjModel, light: int) -> int:
    return camera_body(model, model.ncam) + light


def body_count(model: mujoco.MjModel) -> int:
    return light_body(model, model.nlight)


def at_rest(model: mujoco.MjModel) -> mujoco.MjData:
    data = mujoco.MjData(model)
    for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight, mujoco.mj_flex):
        stage(model, data)
    return data


class Poses:
    """Writes `scene.poses` from a simulator's data."""

    def __init__(self, session: Session, model: mujoco.MjModel, scene: Scene) -> None:
        self._session = session
        self._model = model
        self._scene = scene
        self._threads = scene.worlds * body_count(model)
        self._kernel = _fields.compile_kernel(session, "poses.slang", "pose")
        self._args = {
            "geoms": model.ngeom,
            "cameras": model.ncam,
            "lights": model.nlight,
            "poses": scene.poses,
        }
        self._staging = functools.cache(functools.partial(_staging, session, model, scene.worlds))
        self._lights: _LightPlacer | None = None

    def update(self, data: Holder, model: Holder, worlds: Chosen, *, has_cameras: bool) -> None:
        """Unless the renderer `has_cameras`, the data need not have placed them."""
        if not self._threads:
            return
        has_lights = not self._model.nlight or _fields.has(data, "light_xpos")
        staging = self._staging(_fields.has(data, "geom_xquat"), has_lights)
        args = staging.load(data)
        for name in ("geom_xquat", "geom_xmat", *(["cam_xmat"] if has_cameras else [])):
            _check_worked_out(staging, name, worlds)
        if not has_lights:
            if self._lights is None:
                self._lights = _LightPlacer(self._session, self._model, self._scene.worlds)
            args = args | self._lights.place(data, model, worlds)
        self._session.dispatch(
            self._kernel, self._threads, self._args | args | {"worlds": worlds.argument}
        )


def _check_worked_out(staging: Staging, name: str, worlds: Chosen) -> None:
    """New data has zeros for rotations. One stage fills them all, so the last stands for all."""
    rotations = staging.on_host(name)
    if rotations is not None and (fault := worlds.first_fault(~rotations[:, -1].any(axis=1))):
        raise InvalidArgumentError(
            f"{name} is zero in world {fault[0]}, so the data's kinematics have not been worked "
            "out: call mj_forward or mj_step first"
        )


def _staging(
    session: Session, model: mujoco.MjModel, worlds: int, has_quats: bool, has_lights: bool
) -> Staging:
    """The arrays that a simulator lacks are empty."""
    fields = {
        "geom_xpos": Field((model.ngeom, 3)),
        "geom_xquat": Field((model.ngeom if has_quats else 0, 4)),
        "geom_xmat": Field((0 if has_quats else model.ngeom, 9)),
        "cam_xpos": Field((model.ncam, 3)),
        "cam_xmat": Field((model.ncam, 9)),
        "light_xpos": Field((model.nlight if has_lights else 0, 3)),
        "light_xdir": Field((model.nlight if has_lights else 0, 3)),
    }
    return Staging(session, worlds, fields)


class _LightPlacer:
    """Works out `light_xpos` and `light_xdir`, which MJX's own physics leaves out."""

    def __init__(self, session: Session, model: mujoco.MjModel, worlds: int) -> None:
        self._session = session
        self._threads = worlds * model.nlight
        self._kernel = _fields.compile_kernel(session, "poses.slang", "place_lights")
        point, rotation = Field((model.nbody, 3)), Field((model.nbody, 9))
        self._bodies = Staging(
            session, worlds, {"xpos": point, "xmat": rotation, "subtree_com": point}
        )
        self._mounts = Staging(session, worlds, _fields.model_fields(model, FIELDS), model)
        self._placed = {
            name: session.buffer(shape=(worlds, model.nlight, 3), label=name)
            for name in ("light_xpos", "light_xdir")
        }
        self._args: dict[str, object] = {"bodies": model.nbody, **self._placed}
        for name in ("light_mode", "light_bodyid", "light_targetbodyid"):
            self._args[name] = session.buffer(getattr(model, name), label=name)
        # A masked update leaves the other worlds' mounts, so these outlive what is staged.
        self._keep = _fields.compile_kernel(session, "poses.slang", "keep_mounts")
        self._lights = model.nlight
        for name in FIELDS:
            mounts = np.broadcast_to(getattr(model, name), (worlds, model.nlight, 3))
            self._args[name] = session.buffer(mounts, dtype=np.float32, label=name)

    def place(self, data: Holder, model: Holder, worlds: Chosen) -> dict[str, Buffer]:
        if model is not None:
            common = {"worlds": worlds.argument, "lights": self._lights}
            for name, given in self._mounts.load(model).items():
                arrays = {"given": given, "kept": self._args[name]}
                self._session.dispatch(self._keep, self._threads, common | arrays)
        args = self._args | self._bodies.load(data) | {"worlds": worlds.argument}
        self._session.dispatch(self._kernel, self._threads, args)
        return self._placed
