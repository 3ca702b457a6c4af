"""A renderer's scene, whose sensors follow MuJoCo's rules."""

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import _labels
from kiln.mujoco._bodies import Bodies
from kiln.mujoco._device import Device

# The renderer's options that every camera of its scene takes.
_OF_THE_LOOK = ("encoding", "cull_backfaces", "shadows", "mipmaps", "supersampling", "near", "far")


class ModelScene(kiln.Scene):
    """A `Scene` with a body for each of a model's geoms, cameras and lights.

    Its cameras have the renderer's look, and a sensor's `ignore_body` leaves out all of the MuJoCo
    body that the sensor is on, as `mj_ray`'s `bodyexclude` does. A shape's default `label` is the
    first that no geom or flex has.
    """

    look_options: kiln.CameraOptions
    """What its cameras are given, unless the renderer's options or their own say otherwise."""
    numbering: Bodies
    instances_of_geoms: dict[int, list[int]]

    def __init__(
        self,
        device: Device,
        model: mujoco.MjModel,
        worlds: int,
        fixed: NDArray[np.bool_],
        *,
        camera_options: kiln.CameraOptions,
        on_color: Callable[[], None],
        **capacities: Any,  # noqa: ANN401
    ) -> None:
        """It calls `on_color` for each camera that draws colour. `fixed` is for a subclass."""
        self.numbering = Bodies(model, fixed)
        options = {"label": "kiln.mujoco", "defer_poses": bool(fixed.any()), **capacities}
        super().__init__(device.session, worlds, self.numbering.count, **options)
        self.default_label = _labels.first(model, mujoco.mjtObj.mjOBJ_UNKNOWN)
        self.look_options = {
            "encoding": "linear",
            "cull_backfaces": True,
            "near": model.vis.map.znear * model.stat.extent,
            "far": model.vis.map.zfar * model.stat.extent,
        }
        self._options = {
            name: each for name, each in camera_options.items() if name in _OF_THE_LOOK
        }
        self._on_color = on_color
        self.instances_of_geoms = {}
        # Whether the data must have placed the model's cameras, and its lights.
        self.uses_cameras = self.uses_lights = False

    def release(self) -> None:
        super().release()
        self._on_color, self.look_options = lambda: None, {}  # Both keep the look's buffers.

    def narrow(self, name: str, columns: int) -> kiln.Buffer:
        """A per-world buffer for the renderer's own use, with at least that many columns."""
        buffer: kiln.Buffer = getattr(self, name)
        return buffer

    def own_poses(self) -> kiln.Buffer:
        """`poses`, for at least the bodies that stand for something."""
        return self.narrow("poses", self.numbering.given)

    def add_geom(self, geom: int, add: functools.partial[kiln.Instance]) -> kiln.Instance:
        """`add` takes a scene, and the keywords that place an instance."""
        return add(self, body=int(self.numbering.of_geoms[geom]))

    def bodies_of(self, geoms: Sequence[int]) -> list[int]:
        return [int(self.numbering.of_geoms[geom]) for geom in geoms]

    def settle(self) -> None:
        """Finishes what a fault has cut short."""

    def add_camera(self, width: int, height: int, **options: Any) -> kiln.Camera:  # noqa: ANN401
        """As `Scene.add_camera`, but the defaults are those of the renderer's own cameras."""
        chosen = self.look_options | self._options | self._ignoring(options)
        camera = super().add_camera(width, height, **chosen)
        has_color = "color" in camera.outputs
        self.use_body(options.get("body"), lights=has_color)
        if has_color:
            self._on_color()
        return camera

    def add_lidar(self, **options: Any) -> kiln.Lidar:  # noqa: ANN401
        """As `Scene.add_lidar`."""
        lidar = super().add_lidar(**self._ignoring(options))
        self.use_body(options.get("body"))
        return lidar

    def add_ray_queries(self, shape: int | Sequence[int], **options: Any) -> kiln.RayQueries:  # noqa: ANN401
        """As `Scene.add_ray_queries`."""
        queries = super().add_ray_queries(shape, **self._ignoring(options))
        self.use_body(options.get("body"))
        return queries

    def use_body(self, body: int | None, *, lights: bool = False) -> None:
        """Notes what data must place from now on. Raises if the data so far has not."""
        cameras = body in self.numbering.cameras
        lights |= body in self.numbering.lights
        if cameras and not self.uses_cameras:
            self._check_placed("cameras", self.numbering.cameras)
        if lights and not self.uses_lights:
            self._check_placed("lights", self.numbering.lights)
        self.uses_cameras |= cameras
        self.uses_lights |= lights

    def _check_placed(self, noun: str, bodies: range) -> None:
        """poses.slang gives a quaternion of zero to what the data did not place."""
        if (unplaced := ~self.own_poses().numpy()[:, bodies, 3:].any(axis=2)).any():
            raise kiln.InvalidArgumentError(
                f"this needs the model's {noun}, which the last data for world "
                f"{np.argwhere(unplaced)[0, 0]} had not placed: call mj_forward, or its like, and "
                "update first"
            )

    def _ignoring(self, options: dict[str, Any]) -> dict[str, Any]:
        """With the `ignore_bodies` that `ignore_body` stands for. The scene refuses bad values."""
        body, others = options.get("body"), options.get("ignore_bodies", ())
        is_body = isinstance(body, int | np.integer) and 0 <= body < self.bodies
        if not (options.get("ignore_body") and is_body and isinstance(others, Iterable)):
            return options
        geoms, rest = self.numbering.beside(options["body"])
        return options | {"ignore_bodies": [*others, *self.bodies_of(geoms), *rest]}
