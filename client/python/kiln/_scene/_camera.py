"""Cameras."""

from collections.abc import Iterable
from typing import Any, Literal, TypeAlias

from numpy.typing import ArrayLike

from kiln import _checks
from kiln._core._buffer import Buffer
from kiln._scene import _classic_look, _sensor
from kiln._scene._classic_look import ClassicLook
from kiln._scene._scene_base import SceneBase
from kiln._scene._sensor import RangeNoise, Sensor

Lens: TypeAlias = Literal["pinhole", "radial_tangential", "fisheye", "orthographic"]
Encoding: TypeAlias = Literal["srgb", "linear"]
CameraOptions = dict[str, Any]  # Some of `add_camera`'s keywords.


class Camera(Sensor):
    """Its outputs are `[worlds, height, width, ...]`. See `Scene.add_camera`."""

    @property
    def intrinsics(self) -> Buffer:
        """float32 `[worlds, 4]`: fx, fy, cx and cy, as in OpenCV, which each frame reads."""
        return self._settings["intrinsics"]

    @property
    def distortion(self) -> Buffer:
        """float32 `[worlds, 8]`: the lens's coefficients, of which a fisheye reads four."""
        return self._setting("distortion", ': give it lens="radial_tangential" or "fisheye"')


def add_camera(
    self: SceneBase,
    width: int,
    height: int,
    *,
    fov_y_degrees: float | None = None,
    intrinsics: ArrayLike | None = None,
    height_metres: float | None = None,
    lens: Lens | None = None,
    distortion: ArrayLike | None = None,
    body: int | None = None,
    position: ArrayLike = (0, 0, 0),
    look_at: ArrayLike | None = None,
    quat_wxyz: ArrayLike | None = None,
    near: float | None = None,
    far: float | None = None,
    outputs: str | Iterable[str] = ("color",),
    channels: int = 3,
    encoding: Encoding | None = None,
    supersampling: int = 1,
    mipmaps: bool = True,
    shadows: bool = True,
    cull_backfaces: bool = False,
    ignore_body: bool = False,
    ignore_bodies: Iterable[int] = (),
    ignore_labels: Iterable[int] = (),
    noise: RangeNoise | None = None,
    classic: ClassicLook | None = None,
    label: str = "",
) -> Camera:
    """Adds a camera. It looks along its -Z with +Y up, and row 0 is the top.

    Args:
        width: in pixels.
        height: in pixels.
        fov_y_degrees: before distortion; 60, unless this or one of the next two is given.
        intrinsics: fx, fy, cx and cy in pixels, or OpenCV's 3 x 3 matrix of them. An orthographic
            fx and fy are pixels a metre.
        height_metres: of an orthographic picture; by default 1.
        lens: by default "pinhole", or with a `distortion`, "radial_tangential".
        distortion: OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, or a fisheye's k1 to k4. Those left out
            are 0.
        body: what it moves with; by default it is fixed in the world.
        position: on the body.
        look_at: a point to turn to, keeping Z up. Give this or `quat_wxyz`.
        quat_wxyz: its rotation on the body, as w, x, y, z.
        near: the least depth that it sees, or for a fisheye the least range; by default 0.01 m.
        far: the greatest; by default it has no limit.
        outputs: any of "color", the default, "albedo", "depth", "range", "normal", "instance" and
            "label".
        channels: of `color` and `albedo`: 3; or 4, with an alpha of 255.
        encoding: of `color` and `albedo`; by default "srgb", or for a classic camera "linear".
        supersampling: `color` is the mean of this many rays squared. The rest come from the pixel's
            centre.
        mipmaps: whether a texture's level follows the ray's footprint, as by default, or is its
            first.
        shadows: whether `color` shows the shadows that lights cast, as by default.
        cull_backfaces: it sees only the fronts of surfaces; by default, both sides.
        ignore_body: it does not see the instances on its own body, which still cast shadows.
        ignore_bodies: nor those on these bodies.
        ignore_labels: nor those with these labels.
        noise: of `depth` and `range`.
        classic: has it draw as MuJoCo's OpenGL renderer does. It then takes no distortion and no
            `supersampling`, and by default sees 50 m.
        label: what errors call it.
    """
    keywords = _sensor.options(locals()) | {
        "intrinsics": None if intrinsics is None else _intrinsics(intrinsics),
        "distortion": None if distortion is None else _coefficients(distortion),
        "classic": None if classic is None else _classic_look.options(classic),
    }
    return Camera(self._session, self._native.add_camera(keywords), label)


def _intrinsics(given: ArrayLike) -> dict[str, float]:
    match _checks.floats(given).tolist():
        case [float(fx), float(fy), float(cx), float(cy)] | [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]:
            return {"fx": fx, "fy": fy, "cx": cx, "cy": cy}
    raise _checks.refusal("intrinsics", "4 numbers or [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]", given)


def _coefficients(distortion: ArrayLike) -> list[float]:
    """OpenCV's calibrations give one row, or for a fisheye one column."""
    match (array := _checks.floats(distortion)).shape:
        case (_,) | (1, _) | (_, 1):
            return list(map(float, array.flat))
    raise _checks.refusal("distortion", "a list of numbers", distortion)
