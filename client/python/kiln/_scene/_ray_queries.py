"""Ray queries."""

from collections.abc import Iterable, Sequence

from numpy.typing import ArrayLike

from kiln._core._buffer import Buffer
from kiln._scene import _sensor
from kiln._scene._scene_base import SceneBase
from kiln._scene._sensor import RangeNoise, Sensor


class RayQueries(Sensor):
    """A sensor that reads its rays from buffers. See `Scene.add_ray_queries`.

    A ray hits nothing if its direction is 0, if either vector is not finite, or if its origin has a
    coordinate beyond 1e12.
    """

    _noun = "ray queries"

    @property
    def origins(self) -> Buffer:
        """float32 `[worlds, *shape, 3]`, at first 0."""
        return self._settings["origins"]

    @property
    def directions(self) -> Buffer:
        """float32 `[worlds, *shape, 3]`, at first 0. They may have any length."""
        return self._settings["directions"]


def add_ray_queries(
    self: SceneBase,
    shape: int | Sequence[int],
    *,
    body: int | None = None,
    position: ArrayLike = (0, 0, 0),
    quat_wxyz: ArrayLike = (1, 0, 0, 0),
    near: float | None = None,
    far: float | None = None,
    outputs: str | Iterable[str] = ("range",),
    cull_backfaces: bool = False,
    ignore_body: bool = False,
    ignore_bodies: Iterable[int] = (),
    ignore_labels: Iterable[int] = (),
    noise: RangeNoise | None = None,
    label: str = "",
) -> RayQueries:
    """Adds a batch of rays for each world, which you write to its `origins` and `directions`.

    Each `render` traces what those then hold, each world's rays against that world.

    Args:
        shape: of one world's rays: how many, or rows and columns. They are fastest if neighbours
            are alike.
        body: whose frame the rays are in; by default they are in the world's.
        position: of their frame's origin, on the body.
        quat_wxyz: their frame's rotation on the body, as w, x, y, z.
        near: the least range that a ray sees, in metres; by default it sees from its origin on.
        far: the greatest; by default it has no limit.
        outputs: any of "range", the default, "points", "intensity", "normal", "instance" and
            "label". Points are in the rays' frame.
        cull_backfaces: they see only the fronts of surfaces; by default, both sides.
        ignore_body: they do not see the instances on their own body.
        ignore_bodies: nor those on these bodies.
        ignore_labels: nor those with these labels.
        noise: of `range` and `points`.
        label: what errors call it.
    """
    keywords = _sensor.options(locals())
    keywords["shape"] = shape if isinstance(shape, Iterable) else [shape]
    return RayQueries(self._session, self._native.add_ray_queries(keywords), label)
