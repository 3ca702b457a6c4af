"""Text, on the pixels where MuJoCo puts it."""

import math
from collections.abc import Sequence

import mujoco
import numpy as np

from kiln.mujoco import _versions
from kiln.mujoco._standin import _fonts
from kiln.mujoco._standin._framebuffer import Framebuffer, Rect

_BIG = int(mujoco.mjtFont.mjFONT_BIG)
_SHADOW = int(mujoco.mjtFont.mjFONT_SHADOW)
_BLACK, _GREY, _WHITE = (0, 0, 0), (0.7, 0.7, 0.7), (1, 1, 1)
_PADDING = 5
# A position that is whole but for rounding counts as whole.
_SLACK = 1e-4


class Pen:
    """Writes in one of `mjtFont`'s styles. Any other number is the normal one."""

    def __init__(self, framebuffer: Framebuffer, scale: int, style: int) -> None:
        self._framebuffer = framebuffer
        self._font = _fonts.font(scale, is_big=int(style) == _BIG)
        self._shadow = _fonts.font(scale, is_shadow=True) if int(style) == _SHADOW else None

    def write(self, text: str | bytes, x: float, y: float, rgb: Sequence[float] = _WHITE) -> None:
        """One line, with its lower left corner at that pixel."""
        for font, color in (self._shadow, _BLACK), (self._font, rgb):
            if font is not None:
                mask = font.mask(_encoded(text))
                rect = Rect(math.floor(x + _SLACK), math.floor(y + _SLACK), *mask.shape[::-1])
                self._framebuffer.stamp(rect, mask, color)

    def write_within(
        self, rect: Rect, text: str | bytes, x: float, y: float, rgb: Sequence[float] = _WHITE
    ) -> None:
        """At fractions of `rect`. Text may run out of it, but none shows that starts outside."""
        if 0 <= x <= 1 and 0 <= y <= 1:
            self.write(text, rect.left + x * rect.width, rect.bottom + y * rect.height, rgb)

    def write_centered(self, rect: Rect, text: str | bytes, rgb: Sequence[float]) -> None:
        height, width = self._font.mask(_encoded(text)).shape
        x, y = max(rect.width - width, 0) // 2, int((rect.height - height) / 2)
        self.write_within(rect, text, x / rect.width, y / rect.height, rgb)

    def overlay(self, rect: Rect, place: int, first: str | bytes, second: str | bytes) -> None:
        """One or two columns on a dark ground, at one of `mjtGridPos`'s places in `rect`."""
        side = mujoco.mjtGridPos(int(place)).name.removeprefix("mjGRID_")
        columns = [(first, _GREY), (second, _WHITE)] if _encoded(second) else [(first, _WHITE)]
        skip = 0
        for text, rgb in columns if side in ("TOPLEFT", "BOTTOMLEFT") else reversed(columns):
            lines = _encoded(text)[: mujoco.mjMAXOVERLAY].split(b"\n")
            width = max(self._font.mask(line).shape[1] for line in lines) + _PADDING + 8
            pitch = self._font.height + _PADDING
            box = _place_box(rect, side, skip, width, pitch * len(lines))
            self._framebuffer.blend(box, _BLACK, 0.5)
            for row, line in enumerate(reversed(lines)):
                x, y = 3 / (box.width - 1), (row * pitch + _PADDING) / (box.height - 1)
                self.write_within(box, line, x, y, rgb)
            self._framebuffer.viewport, skip = box, width - 2


def _encoded(text: str | bytes) -> bytes:
    return (text.encode() if isinstance(text, str) else text).partition(b"\0")[0]


def _place_box(rect: Rect, side: str, skip: int, width: int, height: int) -> Rect:
    spare_x, spare_y = rect.width - skip - width, rect.height - height
    x = (spare_x if "RIGHT" in side else int(spare_x / 2)) - 1 - _PADDING
    y = (spare_y if "TOP" in side else int(spare_y / 2)) - 1 - _PADDING
    return Rect(
        rect.left + (skip + _PADDING if "LEFT" in side else x),
        rect.bottom + (_PADDING if "BOTTOM" in side else y),
        width,
        height,
    )


def write_labels(
    pen: Pen, rect: Rect, scene: mujoco.MjvScene, eye: int | None, geoms: Sequence[int]
) -> None:
    """Those geoms' labels, each from its geom's centre, and in front of everything."""
    camera = mujoco.mjv_averageCamera(*scene.camera) if eye is None else scene.camera[eye]
    forward = camera.forward / np.linalg.norm(camera.forward)
    right = np.cross(forward, camera.up)
    right /= np.linalg.norm(right)
    axes = np.array([right, np.cross(right, forward), forward])
    height = camera.frustum_top - camera.frustum_bottom
    width = 2 * camera.frustum_width or height * rect.width / rect.height
    for geom in map(scene.geoms.__getitem__, geoms):
        position = np.zeros(3)
        mujoco.mjv_model2room(position, np.zeros(4), geom.pos, np.array([1.0, 0, 0, 0]), scene)
        x, y, z = axes @ (position - camera.pos)
        if camera.frustum_near <= z <= camera.frustum_far:
            zoom = 1 if _versions.is_orthographic(camera) else camera.frustum_near / z
            x = (x * zoom - camera.frustum_center) / width + 0.5
            pen.write_within(rect, geom.label, x, (y * zoom - camera.frustum_bottom) / height)
