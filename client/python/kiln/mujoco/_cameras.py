"""A model's cameras."""

from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import extend
from kiln.mujoco._batch import Batch
from kiln.mujoco._part import Context, Part
from kiln.mujoco._versions import INTRINSIC_SIGNS, Projection
from kiln.mujoco._world_mask import WorldMask

_OF_VIEW = ("cam_fovy", "cam_sensorsize", "cam_intrinsic")
_VIEW_OPTIONS: tuple[str, ...] = ("intrinsics", "fov_y_degrees", "height_metres")
_HALF_TURN_DEGREES = 180
_COEFFICIENTS = {"radial_tangential": 8, "fisheye": 4}


class _Added(NamedTuple):
    id: int
    size: tuple[int, int]
    lens: kiln.Lens
    # Whether these come from the model, and not from the camera's options.
    follows_view: bool
    follows_distortion: bool
    # By each field that an option replaces: that option, and the values that the field had then.
    replaced: dict[str, tuple[str, NDArray[np.float32]]]


class Optics(NamedTuple):
    """How a look reads a camera's fields."""

    distorts: bool
    """If not, it ignores `cam_distortion`, and takes a fisheye for a pinhole."""
    crops: bool
    """Whether a sensor of another shape than the picture is cropped, or else stretched."""


def _lens(optics: Optics, batch: Batch, camera: int) -> kiln.Lens:
    match Projection(batch.first["cam_projection"][camera]):
        case Projection.ORTHOGRAPHIC:
            return "orthographic"
        case Projection.FISHEYE if optics.distorts:
            return "fisheye"
    distorts = optics.distorts and batch.on_host("cam_distortion")[:, camera].any()
    return "radial_tangential" if distorts else "pinhole"


def _intrinsics(
    optics: Optics, batch: Batch, camera: int, size: tuple[int, int]
) -> NDArray[np.float64]:
    """`[worlds or 1, 4]`."""
    fovy, sensor, lens = (batch.on_host(name)[:, camera].astype(float) for name in _OF_VIEW)
    is_flat = batch.first["cam_projection"][camera] == Projection.ORTHOGRAPHIC
    with np.errstate(divide="ignore", invalid="ignore"):
        focal = size[1] / (fovy if is_flat else 2 * np.tan(np.radians(fovy) / 2))
        by_angle = focal[:, None] * (1, 1, 0, 0)
        scale = (
            (size / sensor).max(axis=1, keepdims=True)
            if optics.crops
            else np.tile(size / sensor, 2)
        )
        by_sensor = lens * INTRINSIC_SIGNS * scale
    pixels = np.where(is_flat | (sensor[:, 1:] == 0), by_angle, by_sensor)
    is_sound = np.isfinite(pixels).all(axis=1) & (pixels[:, :2] > 0).all(axis=1)
    if not is_sound.all():
        raise kiln.InvalidArgumentError(
            f"cam_fovy, cam_sensorsize and cam_intrinsic give camera {camera} focal lengths of "
            f"{pixels[is_sound.argmin(), :2]} pixels in world {is_sound.argmin()}, not over 0"
        )
    is_beyond = (sensor[:, 1] == 0) & (np.abs(fovy) >= _HALF_TURN_DEGREES)
    if not is_flat and is_beyond.any():
        world = is_beyond.argmax()
        raise kiln.InvalidArgumentError(
            f"cam_fovy[{camera}] holds {fovy[world % len(fovy)]:g} in world {world}, but takes "
            f"over 0 and under {_HALF_TURN_DEGREES}"
        )
    return pixels + np.pad(np.subtract(size, 1) / 2, (2, 0))


def own_noise(shared: kiln.RangeNoise, camera: int) -> kiln.RangeNoise:
    """With a seed for this camera alone, so that neither cameras nor nearby seeds draw alike."""
    extend.instance("noise", shared, kiln.RangeNoise)
    if shared.seed is None:
        return shared
    seed = extend.integer("seed", shared.seed, range(2**64))
    (own,) = np.random.SeedSequence(seed, spawn_key=(camera,)).generate_state(1, np.uint64)
    return replace(shared, seed=int(own))


class Cameras(Part):
    """Adds a model's cameras to a scene, and gives them each world's lens."""

    fields = (*_OF_VIEW, "cam_distortion")

    def __init__(self, context: Context, optics: Optics) -> None:
        super().__init__(context)
        self._optics = optics
        self._added: WeakKeyDictionary[kiln.Camera, _Added] = WeakKeyDictionary()

    def add(
        self, batch: Batch, camera: int, size: tuple[int, int], options: kiln.CameraOptions
    ) -> kiln.Camera:
        """`size` is a width and a height. `options` win over what the model says."""
        model = self._context.model
        own = {
            "body": self._context.scene.numbering.cameras[camera],
            "label": model.camera(camera).name,
        }
        chosen = {**own, **options}
        has_distortion = options.get("distortion") is not None
        lens = options.get("lens") or _lens(self._optics, batch, camera)
        if has_distortion and lens == "pinhole" and not options.get("lens"):
            lens = "radial_tangential"
        chosen["lens"] = lens
        follows_distortion = not has_distortion and (
            lens in _COEFFICIENTS or (lens == "pinhole" and not options.get("lens"))
        )
        if follows_view := all(options.get(name) is None for name in _VIEW_OPTIONS):
            chosen["intrinsics"] = _intrinsics(self._optics, batch, camera, size)[0]
        if follows_distortion and lens in _COEFFICIENTS:
            chosen["distortion"] = batch.on_host("cam_distortion")[0, camera, : _COEFFICIENTS[lens]]

        made = self._context.scene.add_camera(*size, **chosen)
        replacing = dict.fromkeys(_OF_VIEW, _VIEW_OPTIONS)
        if not follows_distortion:
            replacing["cam_distortion"] = ("lens", "distortion")
        replaced = {
            field: (option, batch.on_host(field)[:, camera])
            for field, names in replacing.items()
            for option in names
            if options.get(option) is not None
        }
        added = _Added(camera, size, lens, follows_view, follows_distortion, replaced)
        if any(len(batch.on_host(name)) > 1 for name in self.fields):
            self._write(made, added, batch, None)
            batch.checks.wait()  # The camera may be drawn on another stream.
        self._added[made] = added
        return made

    def apply(self, batch: Batch, worlds: WorldMask) -> None:
        for camera, added in list(self._added.items()):
            if camera.released:
                del self._added[camera]
            else:
                self._write(camera, added, batch, None if worlds.is_all else worlds.flags)

    def _write(
        self, camera: kiln.Camera, added: _Added, batch: Batch, mask: NDArray[np.bool_] | None
    ) -> None:
        for field, (option, then) in added.replaced.items():
            if (batch.on_host(field)[:, added.id] != then).any():
                raise kiln.InvalidArgumentError(
                    f"{field}[{added.id}] has changed, but that camera was given {option}=, which "
                    "takes its place: leave out that option, or this change"
                )
        distortion = batch.on_host("cam_distortion")[:, added.id]
        rows = []
        if added.follows_view:
            rows.append((camera.intrinsics, _intrinsics(self._optics, batch, added.id, added.size)))
        if added.follows_distortion and added.lens != "pinhole":
            rows.append((camera.distortion, distortion))
        elif added.follows_distortion and self._optics.distorts and distortion.any():
            raise kiln.InvalidArgumentError(
                f"cam_distortion[{added.id}] is not zero, but that camera was added as a pinhole, "
                'which is quicker and cannot distort: add it with lens="radial_tangential"'
            )
        for buffer, values in rows:
            buffer.write(np.broadcast_to(values, buffer.shape).astype(np.float32), mask=mask)
