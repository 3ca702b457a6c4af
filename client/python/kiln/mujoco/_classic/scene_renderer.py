"""Draws `MjvScene`s, as `mjr_render` does."""

import copy
from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import layouts
from kiln.mujoco._classic import view
from kiln.mujoco._classic.drawing import Drawing, Recorder
from kiln.mujoco._classic.library import Library
from kiln.mujoco._classic.view import Frustum

Pictures = tuple[NDArray[np.uint8] | None, NDArray[np.float32] | None]

_MOST_TARGETS = 8
_LEAST_GEOMS = 32


class _TargetKey(NamedTuple):
    frustum: Frustum
    cull_backfaces: bool
    outputs: tuple[str, ...]
    geom_capacity: int


class _Target:
    """A camera, and one graph that takes a drawing to it from the host, and its pictures back."""

    def __init__(self, session: kiln.Session, scene: kiln.Scene, key: _TargetKey) -> None:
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

    def draw(self, drawing: Drawing, library: Library) -> dict[str, NDArray[Any]]:
        """The pictures' rows go up."""
        assert drawing.view is not None
        has_skybox = "skybox" in drawing.flags and "segment" not in drawing.flags
        skybox = library.skybox if has_skybox else -1
        if self._last_settings[0] is not drawing.settings or self._last_settings[1] != skybox:
            settings = drawing.settings.copy()
            settings["skybox"] = skybox
            self._settings.write(settings)
        # It is not known to be there until the frame is.
        self._last_settings = None, -1

        self._pose[:], self._intrinsics[:] = drawing.view.pose, drawing.view.intrinsics
        self._lights.view(np.uint8)[:] = drawing.lights.view(np.uint8)
        given, geoms = drawing.geoms, self._geoms[: len(drawing.geoms)]
        geoms.view(np.uint8)[:] = given.view(np.uint8)
        self._geoms["shape"][len(given) :] = layouts.ClassicShape.NONE
        library.load_hulls(drawing.hulls)
        geoms["mesh"] = library.mesh_indices[given["mesh"].view(np.int32)]
        textures = given["surface"]["texture"].astype(np.intp)
        geoms["surface"]["texture"] = library.texture_indices[textures]
        if drawing.figures:
            runs, figures = zip(*drawing.figures, strict=True)
            for run, index in zip(runs, library.load_figures(figures), strict=True):
                geoms["mesh"][run] = index

        self._graph.launch().wait()
        self._last_settings = drawing.settings, skybox
        return self._pictures


class SceneRenderer:
    """As an `mjrContext`: it takes what it needs of the model when it is made, and at each upload.

    It serves one thread at a time. A call that raised ABORTED can be made again.
    """

    def __init__(self, session: kiln.Session, model: mujoco.MjModel | None) -> None:
        self._model = mujoco.MjModel.from_xml_string("<mujoco/>") if model is None else model
        self._recorder = Recorder(self._model)
        self._load(session)

    def _load(self, session: kiln.Session) -> None:
        self._session = session
        self._library = Library(session, self._model)
        # The one that was used longest ago comes first.
        self._targets: dict[_TargetKey, _Target] = {}

    def moved_to(self, session: kiln.Session) -> "SceneRenderer":
        """One for the same drawings, with the model's assets as they are now."""
        moved = copy.copy(self)
        moved._load(session)  # noqa: SLF001
        return moved

    def upload_mesh(self, model: mujoco.MjModel, mesh: int) -> None:
        _check_index("mesh", mesh, min(model.nmesh, self._model.nmesh))
        self._library.upload_mesh(model, mesh)

    def upload_hfield(self, model: mujoco.MjModel, field: int) -> None:
        _check_index("height field", field, min(model.nhfield, self._model.nhfield))
        self._library.upload_height_field(model, field)

    def upload_texture(self, model: mujoco.MjModel, texture: int) -> None:
        _check_index("texture", texture, min(model.ntex, self._model.ntex))
        self._library.upload_texture(model, texture)

    def record(
        self, scene: mujoco.MjvScene, width: int, height: int, eye: int | None = None
    ) -> Drawing:
        """Copies the scene, for one eye or for their mean. It does not use the session."""
        return self._recorder.record(scene, width, height, eye)

    def draw(self, drawing: Drawing, *, color: bool, depth: bool) -> Pictures:
        """Gives those that are asked for, with row 0 at the bottom, until the next call.

        Depth is as OpenGL stores it: 1 at the near plane, and 0 at the far one and for nothing.
        """
        shape = drawing.height, drawing.width
        if drawing.view is None or not (color or depth):
            return np.zeros((*shape, 3), np.uint8) if color else None, np.zeros(
                shape, np.float32
            ) if depth else None
        is_grey = color and "depth" in drawing.flags
        outputs = ("color",) * (color and not is_grey) + ("depth",) * (depth or is_grey)
        capacity = max(1 << (len(drawing.geoms) - 1).bit_length(), _LEAST_GEOMS)
        key = _TargetKey(drawing.view.frustum, "cull_face" in drawing.flags, outputs, capacity)
        target = self._targets.pop(key, None) or _Target(self._session, self._library.scene, key)
        self._targets[key] = target
        if len(self._targets) > _MOST_TARGETS:
            del self._targets[next(iter(self._targets))]

        pictures = target.draw(drawing, self._library)
        colors = pictures.get("color")
        depths = _reversed_z(pictures["depth"], key.frustum) if "depth" in pictures else None
        if is_grey and depths is not None:
            colors = np.rint(depths * 255).astype(np.uint8)[..., None].repeat(3, axis=2)
        return colors, depths if depth else None

    def release(self) -> None:
        self._targets.clear()
        self._library.scene.release()
        del self._library


def _check_index(noun: str, index: int, count: int) -> None:
    if not 0 <= index < count:
        raise mujoco.FatalError(f"Invalid {noun} index {index}: the model has {count}")


def _reversed_z(depths: NDArray[np.float32], frustum: Frustum) -> NDArray[np.float32]:
    """From metres, where 0 is nothing."""
    near, far = np.float32(frustum.near), np.float32(frustum.far)
    depths = np.where(depths > 0, depths, far)
    values = (far - depths) / (far - near)
    return values if frustum.is_orthographic else values * (near / depths)
