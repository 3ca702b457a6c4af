"""Cameras that follow a model's cameras, sites or bodies, or an array of transforms."""

import contextlib
import dataclasses
from typing import Any, NamedTuple

import newton
import numpy as np
import warp as wp
from numpy.typing import NDArray

import kiln
from kiln import extend
from kiln.newton import _arrays, _patterns
from kiln.newton._arrays import Input
from kiln.newton._bodies import Bodies
from kiln.newton._columns import NONE
from kiln.newton._passes import Context, Pass
from kiln.newton._patterns import Pattern

# Kiln's keywords for where a camera is, and for what takes the place of a model camera's lens.
PLACEMENT = ("position", "look_at", "quat_wxyz")
_OPTICS = ("fov_y_degrees", "intrinsics", "height_metres")
_OF_LENSES = (
    "camera_focal_length",
    "camera_aperture",
    "camera_aperture_offset",
    "camera_pixel_aspect_ratio",
)
_IDENTITY = (0, 0, 0, 0, 0, 0, 1)
# In metres. Newton's cameras may clip at 0, and a scene's may not.
_NEAREST = 1e-6
_FLOAT = np.dtype(np.float32)


@dataclasses.dataclass(eq=False)
class _Held:
    """The owner of an `Input` that is the user's own array."""

    xform: kiln.Data


class Mount(NamedTuple):
    """Where a camera is in each world."""

    rows: NDArray[np.int32]
    """Of `transforms`; or `NONE`, where it sees nothing."""
    transforms: Input | NDArray[np.float32]
    """On `bodies`."""
    bodies: NDArray[np.int32]
    """The model's, or `NONE` for the world itself."""
    is_model_camera: bool = False


def of_camera(model: newton.Model, pattern: Pattern) -> Mount:
    world = _arrays.indices(model.camera_world)
    rows = _patterns.one_in_each_world(
        "camera", pattern, model.camera_label, world, model.world_count
    )
    (transforms,) = _arrays.inputs(model, "camera_transform").values()
    return Mount(rows, transforms, _arrays.indices(model.camera_body)[rows], is_model_camera=True)


def of_site(model: newton.Model, pattern: Pattern) -> Mount:
    world = _arrays.indices(model.shape_world)
    sites = np.flatnonzero(_arrays.indices(model.shape_flags) & newton.ShapeFlags.SITE)
    rows = _patterns.one_in_each_world(
        "site", pattern, model.shape_label, world, model.world_count, among=sites
    )
    (transforms,) = _arrays.inputs(model, "shape_transform").values()
    return Mount(rows, transforms, _arrays.indices(model.shape_body)[rows])


def of_xform(worlds: int, xform: kiln.Data, bodies: NDArray[np.int32] | None) -> Mount:
    """On each world's body, which it may lack; or without `bodies`, in the world."""
    transforms: Input | NDArray[np.float32]
    if isinstance(xform, wp.array):
        transforms = Input("xform", (worlds, len(_IDENTITY)), _FLOAT, _Held(xform))
        transforms.read(None)
    else:
        transforms = _fixed_transforms(worlds, _IDENTITY if xform is None else xform)
    rows = np.arange(worlds, dtype=np.int32)
    if bodies is None:
        return Mount(rows, transforms, np.full_like(rows, NONE))
    rows[bodies == NONE] = NONE
    return Mount(rows, transforms, bodies)


def _fixed_transforms(worlds: int, xform: kiln.Data) -> NDArray[np.float32]:
    shape = (worlds, len(_IDENTITY))
    with contextlib.suppress(TypeError, ValueError):
        given = np.array(xform, _FLOAT)
        has_rotations = given.shape in (shape, shape[1:]) and given[..., 3:].any(axis=-1).all()
        if has_rotations and np.isfinite(given).all():
            return np.broadcast_to(given, shape)
    raise extend.refusal("xform", f"a transform, or one for each of {worlds} worlds", xform)


def add(
    context: Context,
    bodies: Bodies,
    mount: Mount,
    size: tuple[int, int],
    *,
    defaults: kiln.CameraOptions,
    options: kiln.CameraOptions,
) -> tuple[kiln.Camera, list[Pass]]:
    """`options` are the user's. A model camera's own come between them and `defaults`."""
    model, scene, options = context.model, context.scene, dict(options)
    is_there = mount.rows != NONE
    if mount.is_model_camera:
        defaults = defaults | _clipping(model, mount.rows[is_there], defaults["far"], options)
    # Its body may differ between worlds, so to the scene it has none.
    if options.pop("ignore_body", False):
        own = bodies.only("ignore_body", mount.bodies[is_there])
        options["ignore_bodies"] = [*options.get("ignore_bodies", ()), *[own] * (own != NONE)]
    camera = scene.add_camera(*size, **defaults | options)

    rows = context.upload(rows=mount.rows)
    fixed = rows | context.upload(bodies=bodies.in_scene(mount.bodies))
    fixed |= {"poses": scene.poses, "mounts": camera.mounts}
    reads = {}
    if isinstance(mount.transforms, Input):
        reads["transforms"] = mount.transforms
    else:
        fixed |= context.upload(transforms=mount.transforms)
    passes = [Pass(context.kernel("cameras.slang", "place_camera"), scene.worlds, fixed, reads)]
    has_own_optics = options.get("lens") == "orthographic" or any(
        options.get(name) is not None for name in _OPTICS
    )
    if mount.is_model_camera and not has_own_optics:
        kernel = context.kernel("cameras.slang", "focus_camera")
        fixed = rows | {"size": size, "intrinsics": camera.intrinsics}
        passes.append(Pass(kernel, scene.worlds, fixed, _arrays.inputs(model, *_OF_LENSES)))
    return camera, passes


def upright(up_axis: int, options: kiln.CameraOptions) -> kiln.CameraOptions:
    """Has `look_at` keep the model's up axis up, where the scene would keep Z.

    What is wrong, or looks along that axis, is left to the scene.
    """
    if options.get("look_at") is None or options.get("quat_wxyz") is not None:
        return options
    with contextlib.suppress(TypeError, ValueError, FloatingPointError), np.errstate(all="raise"):
        back = np.subtract(options.get("position", (0, 0, 0)), options["look_at"]).reshape(3)
        right = np.cross(np.eye(3)[up_axis], back)
        axes = np.column_stack([right, np.cross(back, right), back])
        x, y, z, w = wp.quat_from_matrix(wp.mat33(axes / np.linalg.norm(axes, axis=0)))
        return options | {"look_at": None, "quat_wxyz": (w, x, y, z)}
    return options


def _clipping(
    model: newton.Model, cameras: NDArray[np.int32], farthest: float, options: dict[str, Any]
) -> dict[str, float]:
    """Those of `near` and `far` that the options leave to the model."""
    ranges = model.camera_clipping_range.numpy()[cameras].clip(_NEAREST, farthest)
    found = {}
    for name, values in zip(("near", "far"), ranges.T, strict=True):
        if name in options:
            continue
        if values.min() != values.max():
            raise kiln.InvalidArgumentError(
                f"the camera {model.camera_label[cameras[0]]!r} has a {name} clip from "
                f"{values.min():g} to {values.max():g} m, but all worlds share one: give {name}="
            )
        found[name] = float(values[0])
    return found
