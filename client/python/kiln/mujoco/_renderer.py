"""A MuJoCo model in many worlds, with its cameras."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Self, Unpack

import mujoco
import numpy as np

from kiln import _checks, _errors
from kiln._camera import Camera, CameraOptions
from kiln._errors import InvalidArgumentError
from kiln._frame import Frame
from kiln._keywords import takes
from kiln._scene import Scene
from kiln._session import Session
from kiln._sources import Data
from kiln.mujoco import _cameras, _fields, _geoms, _lights, _omissions, _poses, _textures
from kiln.mujoco._chosen import Chosen
from kiln.mujoco._fields import Holder
from kiln.mujoco._flexes import Flexes
from kiln.mujoco._materials import Materials

type Name = str | int

_MODEL_FIELDS = _geoms.FIELDS + _cameras.FIELDS + _lights.FIELDS + _poses.FIELDS
_LIKE_MUJOCO: CameraOptions = {"encoding": "linear", "cull_backfaces": True}
_SIDES = range(1, 2**32)


class Renderer:
    """Draws a MuJoCo model in many worlds, with the look of MuJoCo Warp's renderer.

    A geom's `label` is its id, and a flex's is its id plus `model.ngeom`. Each world starts at the
    model's `qpos0`. What the model has and it cannot draw is named in a `KilnWarning`. Call
    `update` from one thread at a time.
    """

    scene: Scene
    """To which more can be added, such as a lidar on the body that `geom_body` gives."""
    cameras: dict[Name, Camera]

    @takes(CameraOptions)
    def __init__(
        self,
        session: Session,
        model: mujoco.MjModel,
        *,
        worlds: int = 1,
        cameras: Mapping[str, tuple[int, int]] | Mapping[int, tuple[int, int]] | None = None,
        geom_groups: Iterable[int] = (0, 1, 2),
        shadows: bool = False,
        textures: bool = True,
        skybox: bool = False,
        max_instances: int | None = None,
        max_materials: int | None = None,
        max_lights: int | None = None,
        **options: Unpack[CameraOptions],
    ) -> None:
        """Loads the model into a new scene.

        Args:
            session: where it draws.
            model: which it keeps, and reads again when `update` is first given a model.
            worlds: how many.
            cameras: the width and height of each camera to draw, by its name or id.
            geom_groups: the groups of geoms and flexes to draw.
            shadows: whether lights with `castshadow` cast them.
            textures: whether materials show theirs.
            skybox: whether the model's skybox is the background, which is otherwise black.
            max_instances: as for `Session.scene`. Each geom and flex that is drawn takes one.
            max_materials: the same; and once looks differ, each texture takes one, plus one.
            max_lights: the same. The headlight, the ambient light and the sky take one each.
            **options: for all cameras, as for `Scene.add_camera`: such as `outputs`, `mipmaps`,
                `supersampling` and `noise`. But by default `encoding` is "linear",
                `cull_backfaces` is true, and `near` and `far` are the model's.
        """
        _checks.instance("session", session, Session)
        if not isinstance(model, mujoco.MjModel):
            raise _checks.refusal("model", "a mujoco.MjModel", model)
        if not isinstance(cameras, Mapping | None):
            raise _checks.refusal("cameras", "a width and a height by each name", cameras)
        if not isinstance(geom_groups, Iterable):
            raise _checks.refusal("geom_groups", "a list", geom_groups)
        groups = [_checks.integer("a geom group", group, _checks.INT32) for group in geom_groups]
        self._session = session
        self._model = model
        self._options = _LIKE_MUJOCO | options
        self._has_varied = False

        self.scene = session.scene(
            worlds,
            _poses.body_count(model),
            max_instances=max_instances,
            max_materials=max_materials,
            max_lights=max_lights,
            label="kiln.mujoco",
        )
        self._all_worlds = Chosen(session, self.scene.worlds)
        self._cameras = _cameras.Cameras(session, model, self.scene)
        self.cameras = {}
        for name, size in (cameras or {}).items():
            self.add_camera(name, size)

        geoms = np.flatnonzero(np.isin(model.geom_group, groups)).tolist()
        flexes = np.flatnonzero(np.isin(model.flex_group, groups) & (model.flex_dim > 1)).tolist()
        materials = Materials(session, model, textures)
        # Before the geoms, which may fix the scene's room by asking for a per-world buffer.
        self._lights = _lights.Lights(session, model, self.scene, shadows)
        if skybox and (faces := _textures.make_skybox(session, model)):
            self.scene.add_sky(map=faces)
        self._flexes = Flexes(session, model, self.scene, flexes, materials) if flexes else None
        self._geoms = _geoms.Geoms(session, model, self.scene, geoms, materials)
        self._poses = _poses.Poses(session, model, self.scene)
        self.update(_poses.at_rest(model))

        _errors.warn(_omissions.of_shape(model, geoms, groups))
        if any("color" in camera.outputs for camera in self.cameras.values()):
            _errors.warn(_omissions.of_color(model, geoms, flexes, shadows))

    @takes(CameraOptions)
    def add_camera(
        self, name: Name, size: tuple[int, int], **options: Unpack[CameraOptions]
    ) -> Camera:
        """Adds one of the model's cameras to `cameras`, with options of its own."""
        camera = self._id_of(mujoco.mjtObj.mjOBJ_CAMERA, "camera", name, self._model.ncam)
        if name in self.cameras:
            raise InvalidArgumentError(f"the renderer already draws the camera {name!r}")
        if not isinstance(size, Sequence) or len(size) != 2:  # noqa: PLR2004
            raise _checks.refusal(f"the camera {name!r}", "a width and a height", size)
        width, height = (_checks.integer(f"a side of the camera {name!r}", s, _SIDES) for s in size)
        self.cameras[name] = self._cameras.add(camera, (width, height), self._options | options)
        return self.cameras[name]

    def geom_body(self, name: Name) -> int:
        """The body of `scene` that has a geom's pose, whether or not the geom is drawn.

        Each geom has its own, so a sensor's `ignore_body` leaves out that one geom.
        """
        return self._id_of(mujoco.mjtObj.mjOBJ_GEOM, "geom", name, self._model.ngeom)

    def camera_body(self, name: Name) -> int:
        """The same for a camera."""
        camera = self._id_of(mujoco.mjtObj.mjOBJ_CAMERA, "camera", name, self._model.ncam)
        return _poses.camera_body(self._model, camera)

    def _id_of(self, kind: mujoco.mjtObj, noun: str, name: Name, count: int) -> int:
        if isinstance(name, str):
            found = int(mujoco.mj_name2id(self._model, kind, name))
        else:
            found = _checks.integer(f"a {noun}", name, _checks.INT32)
        if 0 <= found < count:
            return found
        known = [mujoco.mj_id2name(self._model, kind, each) or each for each in range(count)]
        raise InvalidArgumentError(f"the model has no {noun} {name!r}; it has {known}")

    def update(self, data: Holder, model: Holder = None, *, worlds: Data = None) -> None:
        """Takes the worlds' poses, and perhaps their looks. It has taken them when it returns.

        Each array has a first axis for the worlds; or it has none, or one of 1, and stands for all.
        Arrays on this process's GPU are copied there, after the work that made them.

        Args:
            data: an `MjData` for each world, or one for all; or MuJoCo Warp's or MJX's data; or a
                mapping of such arrays by name. Its kinematics must have been worked out.
            model: the same for models whose sizes, colours, materials, intrinsics or lights differ.
                What it lacks is as the renderer was made. The looks stay until the next is given.
            worlds: changes only these, as in `Camera.render`. If they are on the host, a list of
                `MjData` or `MjModel` may have one for each that is chosen.
        """
        chosen = self._all_worlds
        if worlds is not None:
            chosen = Chosen(self._session, self.scene.worlds, worlds)
            if chosen.is_empty:
                return
            data, model = chosen.spread(data), chosen.spread(model)
        if model is not None:
            self._check_batch(model)
            if not self._has_varied:
                _errors.warn(_omissions.of_batch(self._model, model))
            for part in (self._geoms, self._lights, self._cameras):
                part.vary(model, chosen)
            self._has_varied = True
        self._poses.update(data, model, chosen, has_cameras=bool(self.cameras))
        if self._flexes:
            self._flexes.update(data, chosen)

    @staticmethod
    def _check_batch(model: Holder) -> None:
        if isinstance(model, Mapping):
            if unknown := [name for name in model if name not in _MODEL_FIELDS]:
                raise InvalidArgumentError(
                    f"the renderer does not read {unknown} of a model, only {list(_MODEL_FIELDS)}"
                )
        elif not any(_fields.has(model, name) for name in _MODEL_FIELDS):
            raise _checks.refusal("model", "a model, a list of them, or arrays by name", model)

    def render(self, *, worlds: Data = None) -> dict[Name, Frame]:
        """Draws each camera, in all worlds or as in `Camera.render`. Does not wait."""
        return {name: camera.render(worlds=worlds) for name, camera in self.cameras.items()}

    def release(self) -> None:
        """Lets go of the scene and the cameras."""
        for camera in self.cameras.values():
            camera.release()
        self.scene.release()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()
