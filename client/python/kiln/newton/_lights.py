"""The light of Newton's camera: some from all around, and perhaps a sun."""

import newton
import numpy as np
import warp as wp
from numpy.typing import ArrayLike, NDArray

import kiln
from kiln import extend

# SensorCamera's defaults.
_SKY, _GROUND = (0.2, 0.2, 0.225), (0.05, 0.05, 0.06)
_SUN_DIRECTION_IF_Z_IS_UP = (-1.0, 1.0, -1.0)
_SHADOW = 0.7

_BLACK, _WHITE = (0, 0, 0), (1, 1, 1)


class Lights:
    """It starts with the ambient light alone."""

    def __init__(self, scene: kiln.Scene, up_axis: int, *, has_ambient: bool) -> None:
        self._scene, self._has_ambient = scene, has_ambient
        self._up = newton.Axis.from_any(up_axis)
        self._sun: kiln.Light | None = None
        # Even black, this keeps a scene from lighting itself.
        self._ambient = [scene.add_ambient_light(_BLACK)]
        if has_ambient:
            up = np.array(self._up.to_vector())
            self._ambient += [scene.add_directional_light(way, color=_BLACK) for way in (-up, up)]
        self.set_ambient(_SKY, _GROUND)

    def set_ambient(self, sky_color: ArrayLike, ground_color: ArrayLike) -> None:
        """A surface takes their mean, plus half of their difference times its normal's height.

        That is a light from above, and its negative from below, which only a buffer can hold.
        """
        sky, ground = _color("sky_color", sky_color), _color("ground_color", ground_color)
        if not self._has_ambient:
            return
        lights = self._scene.lights
        values = lights.numpy()
        colors = np.array([sky + ground, sky - ground, ground - sky]) / 2
        for light, color in zip(self._ambient, colors, strict=True):
            values[:, light.index, lights.fields["color"]] = color
        lights.write(values)

    def set_sun(
        self, direction: ArrayLike | None, color: ArrayLike | None, *, has_shadow: bool
    ) -> None:
        if direction is None:
            turn = newton.Axis.Z.quat_between_axes(self._up)
            direction = list(wp.quat_rotate(turn, wp.vec3(*_SUN_DIRECTION_IF_Z_IS_UP)))
        color, shadow = _WHITE if color is None else color, _SHADOW if has_shadow else 0
        sun = self._scene.add_directional_light(direction, color=color, shadow=shadow)
        if self._sun is not None:
            self._sun.remove()
        self._sun = sun

    def release(self) -> None:
        """A light keeps its scene's memory."""
        self._ambient, self._sun = [], None


def _color(name: str, given: ArrayLike) -> NDArray[np.float64]:
    try:
        color = np.array(given, np.float64)
    except (TypeError, ValueError):
        color = np.empty(0)
    if color.shape != (len(_BLACK),) or not (np.isfinite(color) & (color >= 0)).all():
        raise extend.refusal(name, "3 finite numbers that are not negative", given)
    return color
