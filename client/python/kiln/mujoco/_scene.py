"""A renderer's scene, whose sensors follow MuJoCo's rules."""

from collections.abc import Iterable
from typing import Any, Unpack, cast

import mujoco
import numpy as np

from kiln import _errors
from kiln._camera import Camera, CameraOptions
from kiln._keywords import takes
from kiln._lidar import Lidar, LidarOptions
from kiln._scene import Scene
from kiln.mujoco import _bodies

# The renderer's options that every camera of its scene takes.
_OF_THE_LOOK = ("encoding", "cull_backfaces", "shadows", "mipmaps", "supersampling", "near", "far")


class ModelScene(Scene):
    """A `Scene` with a body for each of a model's geoms, cameras and lights.

    Its cameras have the renderer's look, and a sensor's `ignore_body` leaves out all of the MuJoCo
    body that the sensor is on, as `mj_ray`'s `bodyexclude` does.
    """

    def __init__(self, empty: Scene, model: mujoco.MjModel, options: CameraOptions) -> None:
        """Takes the place of `empty`. `options` are the renderer's."""
        super().__init__(empty._session, empty._native, empty.worlds, empty.bodies, "kiln.mujoco")
        self._look: dict[str, Any] = {
            "encoding": "linear",
            "cull_backfaces": True,
            "shadows": False,
            "mipmaps": False,
            "near": model.vis.map.znear * model.stat.extent,
            "far": model.vis.map.zfar * model.stat.extent,
        } | {name: value for name, value in options.items() if name in _OF_THE_LOOK}
        self._carriers = _bodies.carriers(model)
        self._camera_bodies = range(_bodies.of_camera(model, 0), _bodies.of_light(model, 0))
        # What the first camera that draws colour warns of.
        self._color_omissions: list[str] = []
        # Whether the data must have placed the model's cameras, and its lights.
        self._uses_cameras = False
        self._uses_lights = False

    @takes(CameraOptions)
    def add_camera(self, width: int, height: int, **options: Unpack[CameraOptions]) -> Camera:
        """As `Scene.add_camera`, but the defaults are those of the renderer's own cameras."""
        chosen = cast("CameraOptions", self._look | options | self._ignoring(options))
        camera = super().add_camera(width, height, **chosen)
        self._uses_cameras |= options.get("body") in self._camera_bodies
        if "color" in camera.outputs:
            self._uses_lights = True
            _errors.warn(self._color_omissions)
            self._color_omissions = []
        return camera

    @takes(LidarOptions)
    def add_lidar(self, **options: Unpack[LidarOptions]) -> Lidar:
        """As `Scene.add_lidar`."""
        lidar = super().add_lidar(**cast("LidarOptions", options | self._ignoring(options)))
        self._uses_cameras |= options.get("body") in self._camera_bodies
        return lidar

    def _ignoring(self, options: CameraOptions | LidarOptions) -> dict[str, Any]:
        """The `ignore_bodies` that `ignore_body` stands for. The scene refuses wrong values."""
        body, others = options.get("body"), options.get("ignore_bodies", ())
        is_body = isinstance(body, int | np.integer) and 0 <= body < self.bodies
        if not (options.get("ignore_body") and is_body and isinstance(others, Iterable)):
            return {}
        siblings = np.flatnonzero(self._carriers == self._carriers[body])
        return {"ignore_bodies": [*others, *siblings.tolist()]}
