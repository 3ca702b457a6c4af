"""Cameras."""

from collections.abc import Iterable
from typing import Literal, TypedDict

from numpy.typing import ArrayLike

from kiln import _checks, _native, _sensor
from kiln._buffer import Buffer
from kiln._sensor import RangeNoise, Sensor

type Lens = Literal["pinhole", "radial_tangential", "fisheye", "orthographic"]
type Encoding = Literal["srgb", "linear"]


class CameraOptions(TypedDict, total=False):
    """The keywords of `Scene.add_camera`."""

    fov_y_degrees: float | None
    """Before distortion; 60, unless this or one of the next two is given."""
    intrinsics: ArrayLike | None
    """fx, fy, cx and cy in pixels, as in OpenCV. An orthographic fx and fy are pixels a metre."""
    height_metres: float | None
    """Of an orthographic picture; by default 1."""
    lens: Lens | None
    """By default "pinhole", or with a `distortion`, "radial_tangential"."""
    distortion: ArrayLike | None
    """OpenCV's k1, k2, p1, p2, k3, k4, k5, k6, or a fisheye's k1 to k4. Those left out are 0."""
    body: int | None
    """What it moves with; by default it is fixed in the world."""
    position: ArrayLike
    """On the body."""
    look_at: ArrayLike | None
    """A point to turn to, keeping Z up. Give this or `quat_wxyz`."""
    quat_wxyz: ArrayLike | None
    near: float | None
    """The least depth that it sees, or for a fisheye the least range; by default 0.01 m."""
    far: float | None
    outputs: str | Iterable[str]
    """Any of "color", the default, "albedo", "depth", "range", "normal", "instance" and "label"."""
    channels: int
    """Of `color` and `albedo`: 3; or 4, with an alpha of 255."""
    encoding: Encoding
    """Of `color` and `albedo`; by default "srgb"."""
    supersampling: int
    """`color` is the mean of this many rays squared. The rest come from the pixel's centre."""
    mipmaps: bool
    """Whether a texture's level follows the ray's footprint, as by default, or is its first."""
    cull_backfaces: bool
    ignore_body: bool
    """It does not see the instances on its own body, which still cast shadows."""
    noise: RangeNoise | None
    label: str
    """What errors call it."""


class Camera(Sensor):
    """Its outputs are `[worlds, height, width, ...]`. See `Scene.add_camera`."""

    @property
    def intrinsics(self) -> Buffer:
        """float32 `[worlds, 4]`: fx, fy, cx and cy, as in OpenCV, which each frame reads."""
        return self._settings["intrinsics"]


def native_options(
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
    encoding: Encoding = "srgb",
    supersampling: int = 1,
    mipmaps: bool = True,
    cull_backfaces: bool = False,
    ignore_body: bool = False,
    noise: RangeNoise | None = None,
    label: str = "",
) -> _native.CameraOptions:
    focal = _checks.optional_vector("intrinsics", intrinsics, 4)
    return _native.CameraOptions(
        width=_checks.integer("width", width),
        height=_checks.integer("height", height),
        fov_y_degrees=_checks.optional_number("fov_y_degrees", fov_y_degrees),
        intrinsics=None if focal is None else _native.Intrinsics(*focal),
        height_metres=_checks.optional_number("height_metres", height_metres),
        lens=None if lens is None else _checks.choice("lens", lens, _native.Lens.__members__),
        distortion=[] if distortion is None else _checks.numbers("distortion", distortion),
        body=_checks.optional_integer("body", body),
        position=_checks.vector("position", position, 3),
        look_at=_checks.optional_vector("look_at", look_at, 3),
        quat_wxyz=_checks.optional_vector("quat_wxyz", quat_wxyz, 4),
        near=_checks.optional_number("near", near),
        far=_checks.optional_number("far", far),
        outputs=_sensor.output_names(outputs),
        channels=_checks.integer("channels", channels),
        encoding=_checks.choice("encoding", encoding, _native.Encoding.__members__),
        supersampling=_checks.integer("supersampling", supersampling),
        mipmaps=bool(mipmaps),
        cull_backfaces=bool(cull_backfaces),
        ignore_body=bool(ignore_body),
        noise=_sensor.native_noise(noise),
        label=_checks.text("label", label),
    )
