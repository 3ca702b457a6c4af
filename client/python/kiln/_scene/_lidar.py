"""Lidars."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from kiln._core._buffer import Buffer
from kiln._errors import InvalidArgumentError
from kiln._interop import _client_capture, _sources
from kiln._interop._sources import Data
from kiln._scene import _sensor
from kiln._scene._scene_base import SceneBase
from kiln._scene._sensor import RangeNoise, Sensor


class Lidar(Sensor):
    """Its outputs are `[worlds, n]` or `[worlds, rows, columns]` rays. See `Scene.add_lidar`."""

    @property
    def velocities(self) -> Buffer:
        """float32 `[worlds, 6]`: m/s and then rad/s, in the world's axes, during a sweep."""
        return self._setting("velocities", ", since its sweep_seconds is 0")


def add_lidar(
    self: SceneBase,
    *,
    elevations_degrees: ArrayLike | None = None,
    columns: int | None = None,
    first_azimuth_degrees: float | None = None,
    end_azimuth_degrees: float | None = None,
    directions: Data = None,
    origins: Data = None,
    times: Data = None,
    body: int | None = None,
    position: ArrayLike = (0, 0, 0),
    quat_wxyz: ArrayLike = (1, 0, 0, 0),
    near: float | None = None,
    far: float | None = None,
    outputs: str | Iterable[str] = ("range",),
    sweep_seconds: float = 0,
    cull_backfaces: bool = False,
    ignore_body: bool = False,
    ignore_bodies: Iterable[int] = (),
    ignore_labels: Iterable[int] = (),
    noise: RangeNoise | None = None,
    label: str = "",
) -> Lidar:
    """Adds a spinning lidar, or one with any table of rays. Its X is forward and its Z up.

    Give elevations and columns, or else directions.

    Args:
        elevations_degrees: of a spinning lidar's beams, each of which is a row.
        columns: they fire one after another, anticlockwise from above unless the azimuths fall.
        first_azimuth_degrees: of column 0, from X; by default 0.
        end_azimuth_degrees: where the column after the last would be; by default a whole turn on.
        directions: any rays: `[n, 3]` or `[rows, columns, 3]`. They are fastest if neighbours point
            alike.
        origins: of those rays, in the same shape; by default the lidar's.
        times: of those rays, as fractions of the sweep from 0 to 1; by default 0.
        body: what it moves with; by default it is fixed in the world.
        position: on the body.
        quat_wxyz: its rotation on the body, as w, x, y, z.
        near: the least range that it sees; by default 0.01 m.
        far: the greatest; by default it has no limit.
        outputs: any of "range", the default, "points", "intensity", "normal", "instance" and
            "label".
        sweep_seconds: unless this is 0, it moves at its `velocities` during a sweep. The scene
            stands still.
        cull_backfaces: it sees only the fronts of surfaces; by default, both sides.
        ignore_body: it does not see the instances on its own body.
        ignore_bodies: nor those on these bodies.
        ignore_labels: nor those with these labels.
        noise: of `range` and `points`.
        label: what errors call it.
    """
    keywords = _sensor.options(locals())
    spinning = (elevations_degrees, columns, first_azimuth_degrees, end_azimuth_degrees)
    has_table = any(each is not None for each in (directions, origins, times))
    if directions is not None and all(each is None for each in spinning):
        _client_capture.refuse("a write")
        keywords |= _ray_table(directions, origins, times)
    elif elevations_degrees is not None and columns is not None and not has_table:
        first = 0 if first_azimuth_degrees is None else first_azimuth_degrees
        keywords |= {"pattern": "spinning_pattern", "first_azimuth_degrees": first}
    else:
        raise InvalidArgumentError(
            "a lidar takes either elevations_degrees and columns, and perhaps azimuths; or "
            "directions, and perhaps origins and times"
        )
    return Lidar(self._session, self._native.add_lidar(keywords), label)


def _ray_table(directions: Data, origins: Data, times: Data) -> dict[str, object]:
    rays = _sources.host_array(
        "a lidar's directions", directions, np.float32, ("n", 3), ("rows", "columns", 3)
    )
    return {
        "pattern": "ray_table",
        "directions": rays,
        "origins": _sources.optional_floats("a lidar's origins", origins, rays.shape),
        "times": _sources.optional_floats("a lidar's times", times, rays.shape[:-1]),
        "rows": len(rays) if rays.shape[2:] else 0,
    }
