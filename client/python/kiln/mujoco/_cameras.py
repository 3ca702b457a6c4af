"""A model's cameras."""

import math

import mujoco

from kiln._camera import Camera, CameraOptions
from kiln._kernel import Kernel
from kiln._scene import Scene
from kiln._session import Session
from kiln.mujoco import _fields, _poses
from kiln.mujoco._chosen import Chosen
from kiln.mujoco._fields import Holder, Staging

_Projection = mujoco.mjtProjection

FIELDS = ("cam_fovy", "cam_sensorsize", "cam_intrinsic")

_FISHEYE_COEFFICIENTS = 4
_FIELDS_OF_VIEW = ("intrinsics", "fov_y_degrees", "height_metres")


def _is_orthographic(model: mujoco.MjModel, camera: int) -> bool:
    return bool(model.cam_projection[camera] == _Projection.mjPROJ_ORTHOGRAPHIC)


def _lens(model: mujoco.MjModel, camera: int) -> CameraOptions:
    distortion = model.cam_distortion[camera]
    if _is_orthographic(model, camera):
        return {"lens": "orthographic"}
    if model.cam_projection[camera] == _Projection.mjPROJ_FISHEYE:
        return {"lens": "fisheye", "distortion": distortion[:_FISHEYE_COEFFICIENTS]}
    return {"lens": "radial_tangential", "distortion": distortion} if distortion.any() else {}


def _intrinsics(model: mujoco.MjModel, camera: int, width: int, height: int) -> list[float]:
    """cameras.slang has the same."""
    fovy = model.cam_fovy[camera]
    sensor_width, sensor_height = model.cam_sensorsize[camera]
    cx, cy = (width - 1) / 2, (height - 1) / 2
    if _is_orthographic(model, camera):
        return [height / fovy, height / fovy, cx, cy]
    if sensor_height == 0:
        focal = height / 2 / math.tan(math.radians(fovy) / 2)
        return [focal, focal, cx, cy]
    # A sensor of another shape than the picture is cropped.
    pixels_a_metre = max(width / sensor_width, height / sensor_height)
    fx, fy, shift_x, shift_y = model.cam_intrinsic[camera] * pixels_a_metre
    return [fx, fy, cx - shift_x, cy - shift_y]


class Cameras:
    """Adds cameras to a scene, and can then make their intrinsics differ between worlds."""

    def __init__(self, session: Session, model: mujoco.MjModel, scene: Scene) -> None:
        self._session = session
        self._model = model
        self._scene = scene
        self._staging = Staging(session, scene.worlds, _fields.model_fields(model, FIELDS), model)
        self._added: list[tuple[int, tuple[int, int], Camera]] = []
        self._kernel: Kernel | None = None

    def add(self, camera: int, size: tuple[int, int], options: CameraOptions) -> Camera:
        """`size` is a width and a height. `options` win over what the model says."""
        model = self._model
        own: CameraOptions = {
            "body": _poses.camera_body(model, camera),
            "near": model.vis.map.znear * model.stat.extent,
            "far": model.vis.map.zfar * model.stat.extent,
            "label": model.camera(camera).name,
        }
        follows_model = all(options.get(name) is None for name in _FIELDS_OF_VIEW)
        chosen = own | _lens(model, camera) | options
        if follows_model:
            chosen["intrinsics"] = _intrinsics(model, camera, *size)
        added = self._scene.add_camera(*size, **chosen)
        if follows_model:
            self._added.append((camera, size, added))
        return added

    def vary(self, model: Holder, worlds: Chosen) -> None:
        """Takes each world's intrinsics from a batched model."""
        if not self._added:
            return
        if self._kernel is None:
            self._kernel = _fields.compile_kernel(self._session, "cameras.slang", "vary_camera")
        arrays = self._staging.load(model)
        for camera, size, added in self._added:
            args = {
                "worlds": worlds.argument,
                "cameras": self._model.ncam,
                "index": camera,
                "size": size,
                "is_orthographic": _is_orthographic(self._model, camera),
                "intrinsics": added.intrinsics,
            }
            self._session.dispatch(self._kernel, self._scene.worlds, args | arrays)
