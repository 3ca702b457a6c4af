"""Kiln's side of a row: a scene with one sensor."""

import statistics
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import Renderer
from tests.bench.renderer import agreement, caster
from tests.bench.renderer.run import WARM_FRAMES, median_ms
from tests.bench.renderer.scenes import CAMERA, GROUPS, Poses

# As in the peer's rows, colour comes with depth.
OUTPUTS = {
    "depth": ("depth",),
    "color": ("color", "depth"),
    "shadows": ("color", "depth"),
    "lidar": ("range",),
}


class Rig:
    """Draws with the renderer's default look, which is MuJoCo Warp's."""

    sensor: kiln.Camera | kiln.Lidar

    def __init__(
        self, session: kiln.Session, poses: Poses, worlds: int, size: int, mode: str
    ) -> None:
        self.session = session
        self.worlds = worlds
        self._poses = poses
        self._size = size
        self._mode = mode
        self._frame = 0
        self.renderer = Renderer(
            session,
            poses.model,
            worlds=worlds,
            geom_groups=GROUPS,
            shadows=mode == "shadows",
            textures="color" in OUTPUTS[mode],
        )
        if mode == "lidar":
            self.sensor = self._add_lidar()
        else:
            self.sensor = self.renderer.add_camera(CAMERA, (size, size), outputs=OUTPUTS[mode])

    def _add_lidar(self) -> kiln.Lidar:
        """It stands where the camera does, along the world's axes."""
        level = np.empty(4)
        mujoco.mju_negQuat(level, self._poses.model.cam(CAMERA).quat)
        return self.renderer.scene.add_lidar(
            elevations_degrees=caster.LIDAR_ELEVATIONS_DEGREES,
            columns=caster.LIDAR_COLUMNS,
            body=self.renderer.camera_body(CAMERA),
            quat_wxyz=level,
            cull_backfaces=True,
        )

    def pose(self, frame: int) -> None:
        """Puts a frame's poses on the device, and waits."""
        self._frame = frame
        self.renderer.update(self._poses.of_frame(frame, self.worlds))
        self.session.wait()

    def wall_ms(self, frames: int) -> float:
        """Leaves the last of its frames in the outputs."""
        return median_ms(frames, self.pose, lambda: self.sensor.render().wait())

    def device_ms(self, frames: int) -> dict[str, float]:
        """Of a whole frame, and of each step that the daemon names."""
        times: dict[str, list[int]] = {}
        for frame in range(WARM_FRAMES + frames):
            self.pose(frame)
            done = self.sensor.render(timed=True).wait()
            for label, device_ns in [("frame", done.device_ns or 0), *done.steps]:
                times.setdefault(label, []).append(device_ns)
        return {label: statistics.median(each[WARM_FRAMES:]) / 1e6 for label, each in times.items()}

    def pictures(self, worlds: slice = slice(None)) -> dict[str, NDArray[Any]]:
        return {name: buffer[worlds].numpy() for name, buffer in self.sensor.outputs.items()}

    def check(self) -> None:
        """Compares the last world of the last frame with MuJoCo's caster."""
        model, data = self._poses.model, self._poses.data(self._frame + self.worlds - 1)
        last = self.pictures(slice(-1, None))
        if self._mode == "lidar":
            agreement.check_depth(model, data, caster.lidar_directions(), last["range"])
        else:
            directions = caster.camera_directions(model, data, self._size, self._size)
            agreement.check_depth(model, data, directions, last["depth"])
