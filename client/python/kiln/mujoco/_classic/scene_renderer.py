"""Draws `MjvScene`s, as `mjr_render` does."""

import copy

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco._classic.drawing import Drawing, Recorder
from kiln.mujoco._classic.model_assets import ModelAssets
from kiln.mujoco._classic.session_cache import cache_of
from kiln.mujoco._classic.target import TargetKey
from kiln.mujoco._classic.view import Frustum

Pictures = tuple[NDArray[np.uint8] | None, NDArray[np.float32] | None]

_LEAST_GEOMS = 32


class SceneRenderer:
    """As an `mjrContext`: it takes what it needs of the model when it is made, and at each upload.

    It serves one thread at a time. A call that raised ABORTED can be made again.
    """

    def __init__(self, session: kiln.Session, model: mujoco.MjModel | None) -> None:
        self._model = mujoco.MjModel.from_xml_string("<mujoco/>") if model is None else model
        self._recorder = Recorder(self._model)
        self._load(session)

    def _load(self, session: kiln.Session) -> None:
        self._cache = cache_of(session)
        self._assets = ModelAssets(self._cache, self._model)

    def moved_to(self, session: kiln.Session) -> "SceneRenderer":
        """One for the same drawings, with the model's assets as they are now."""
        moved = copy.copy(self)
        moved._load(session)  # noqa: SLF001
        return moved

    def upload_mesh(self, model: mujoco.MjModel, mesh: int) -> None:
        _check_index("mesh", mesh, min(model.nmesh, self._model.nmesh))
        self._assets.upload_mesh(model, mesh)

    def upload_hfield(self, model: mujoco.MjModel, field: int) -> None:
        _check_index("height field", field, min(model.nhfield, self._model.nhfield))
        self._assets.upload_height_field(model, field)

    def upload_texture(self, model: mujoco.MjModel, texture: int) -> None:
        _check_index("texture", texture, min(model.ntex, self._model.ntex))
        self._assets.upload_texture(model, texture)

    def record(
        self, scene: mujoco.MjvScene, width: int, height: int, eye: int | None = None
    ) -> Drawing:
        """Copies the scene, for one eye or for their mean. It does not use the session."""
        return self._recorder.record(scene, width, height, eye)

    def draw(self, drawing: Drawing, *, color: bool, depth: bool) -> Pictures:
        """Gives those that are asked for, with row 0 at the bottom, until any renderer draws.

        Depth is as OpenGL stores it: 1 at the near plane, and 0 at the far one and for nothing.
        """
        if drawing.view is None or not (color or depth):
            nothing = np.zeros((drawing.height, drawing.width), np.float32)
            return _as_grey(nothing) if color else None, nothing if depth else None
        is_grey = color and "depth" in drawing.flags
        outputs = ("color",) * (color and not is_grey) + ("depth",) * (depth or is_grey)
        capacity = max(1 << (len(drawing.geoms) - 1).bit_length(), _LEAST_GEOMS)
        key = TargetKey(drawing.view.frustum, "cull_face" in drawing.flags, outputs, capacity)
        has_skybox = "skybox" in drawing.flags and "segment" not in drawing.flags
        skybox = self._assets.skybox if has_skybox else -1
        pictures = self._cache.target(key).draw(drawing, skybox, self._assets.resolve)
        colors = pictures.get("color")
        depths = _reversed_z(pictures["depth"], key.frustum) if "depth" in pictures else None
        if is_grey and depths is not None:
            colors = _as_grey(depths)
        return colors, depths if depth else None

    def release(self) -> None:
        del self._assets


def _check_index(noun: str, index: int, count: int) -> None:
    if not 0 <= index < count:
        raise mujoco.FatalError(f"Invalid {noun} index {index}: the model has {count}")


def _reversed_z(depths: NDArray[np.float32], frustum: Frustum) -> NDArray[np.float32]:
    """From metres, where 0 is nothing."""
    near, far = np.float32(frustum.near), np.float32(frustum.far)
    depths = np.where(depths > 0, depths, far)
    values = (far - depths) / (far - near)
    return values if frustum.is_orthographic else values * (near / depths)


def _as_grey(depths: NDArray[np.float32]) -> NDArray[np.uint8]:
    return np.rint(depths * 255).astype(np.uint8)[..., None].repeat(3, axis=2)
