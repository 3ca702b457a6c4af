"""What a drawing is drawn into."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import layouts
from kiln.mujoco._classic import view
from kiln.mujoco._classic.drawing import Drawing
from kiln.mujoco._classic.structs import Records
from kiln.mujoco._classic.view import Frustum


class TargetKey(NamedTuple):
    frustum: Frustum
    cull_backfaces: bool
    outputs: tuple[str, ...]
    geom_capacity: int

    @property
    def pixels(self) -> int:
        return self.frustum.width * self.frustum.height


class Target:
    """A camera, and one graph that takes a drawing to it from the host, and its pictures back."""

    def __init__(self, session: kiln.Session, scene: kiln.Scene, key: TargetKey) -> None:
        self._settings = session.buffer(shape=1, dtype=layouts.CLASSIC_SETTINGS)
        self._last_settings: tuple[object, int] = None, -1
        lights = session.buffer(shape=(1, view.MAX_LIGHTS), dtype=layouts.CLASSIC_LIGHT)
        geoms = session.buffer(shape=(1, key.geom_capacity), dtype=layouts.CLASSIC_GEOM)
        self._camera = camera = scene.add_camera(
            key.frustum.width,
            key.frustum.height,
            lens="orthographic" if key.frustum.is_orthographic else "pinhole",
            near=key.frustum.near,
            far=key.frustum.far,
            outputs=key.outputs,
            cull_backfaces=key.cull_backfaces,
            classic=kiln.ClassicLook(settings=self._settings, lights=lights, geoms=geoms),
        )

        def on_host(buffer: kiln.Buffer) -> kiln.HostBuffer:
            return session.host_buffer(shape=buffer.shape, dtype=buffer.dtype)

        inputs = {on_host(each): each for each in (camera.mounts, camera.intrinsics, lights, geoms)}
        outputs = {name: on_host(each) for name, each in camera.outputs.items()}
        with session.capture(label="mjr_render") as self._graph:
            for source, destination in inputs.items():
                session.copy(source, destination)
            camera.render()
            for name, destination in outputs.items():
                session.copy(camera.outputs[name], destination)
        self._pose, self._intrinsics, self._lights, self._geoms = (each.array[0] for each in inputs)
        self._pictures = {name: each.array[0, ::-1] for name, each in outputs.items()}
        self._buffers = [*inputs, *outputs.values()]

    def draw(
        self, drawing: Drawing, skybox: int, resolve: Callable[[Drawing, Records], None]
    ) -> dict[str, NDArray[Any]]:
        """`resolve` gives a copy of the drawing's geoms their assets' indices. Rows go up."""
        assert drawing.view is not None
        if self._last_settings[0] is not drawing.settings or self._last_settings[1] != skybox:
            settings = drawing.settings.copy()
            settings["skybox"] = skybox
            self._settings.write(settings)
        # It is not known to be there until the frame is.
        self._last_settings = None, -1

        self._pose[:], self._intrinsics[:] = drawing.view.pose, drawing.view.intrinsics
        # As bytes, since NumPy copies records field by field.
        self._lights.view(np.uint8)[:] = drawing.lights.view(np.uint8)
        geoms = self._geoms[: len(drawing.geoms)]
        geoms.view(np.uint8)[:] = drawing.geoms.view(np.uint8)
        self._geoms["shape"][len(geoms) :] = layouts.ClassicShape.NONE
        resolve(drawing, geoms)

        self._graph.launch().wait()
        self._last_settings = drawing.settings, skybox
        return self._pictures
