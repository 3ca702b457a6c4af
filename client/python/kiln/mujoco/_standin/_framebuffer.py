"""The offscreen buffer, whose row 0 is at the bottom.

A scene is drawn only when its pixels are needed, since only then is it known whether colour or
depth is. Mostly just what was rendered is read, and then no pixel is kept here at all.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kiln.mujoco._standin._client import RenderClient

if TYPE_CHECKING:
    from kiln.mujoco._classic import Drawing

# Each holds a copy of its scene.
_MOST_PENDING = 16

Pixels = NDArray[Any]


class Rect(NamedTuple):
    left: int
    bottom: int
    width: int
    height: int

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    def covers(self, other: Rect) -> bool:
        left, bottom, width, height = other
        return (
            0 <= left - self.left <= self.width - width
            and 0 <= bottom - self.bottom <= self.height - height
        )

    def clipped_to(self, other: Rect) -> Rect:
        left, bottom = max(self.left, other.left), max(self.bottom, other.bottom)
        right = min(self.left + self.width, other.left + other.width)
        top = min(self.bottom + self.height, other.bottom + other.height)
        return Rect(left, bottom, max(right - left, 0), max(top - bottom, 0))

    def within(self, outer: Rect) -> tuple[slice, slice]:
        """Its rows and columns in an array of `outer`, to which it has been clipped."""
        row, column = self.bottom - outer.bottom, self.left - outer.left
        return slice(row, row + self.height), slice(column, column + self.width)


class Framebuffer:
    """Colours, and depths as reversed Z. Whatever lies beyond its bounds is left out."""

    def __init__(self, client: RenderClient, width: int, height: int) -> None:
        self.client = client
        self.resize(width, height)
        # What the last call has left of OpenGL's state, which `mjr_text` and `mjr_drawPixels` use.
        self.viewport = self.bounds
        self.tests_depth = False

    def resize(self, width: int, height: int) -> None:
        """Loses the contents."""
        self.bounds = Rect(0, 0, width, height)
        self._planes: tuple[Pixels, Pixels] | None = None
        # These lie over the planes, the last on top.
        self._pending: list[tuple[Rect, Drawing]] = []

    def add(self, rect: Rect, drawing: Drawing) -> None:
        """Has a drawing of that size replace what is in `rect`."""
        self._pending = [each for each in self._pending if not rect.covers(each[0])]
        self._pending.append((rect, drawing))
        if len(self._pending) > _MOST_PENDING:
            self.flush()

    def read(self, rect: Rect, color: bool, depth: bool) -> tuple[Pixels | None, Pixels | None]:
        """At least the planes asked for, within the bounds. They are valid until the next call."""
        if self._pending and self._pending[-1][0] == rect:
            return self._draw(self._pending[-1][1], color, depth)
        colors, depths = self.flush()
        part = rect.within(self.bounds)
        return colors[part], depths[part]

    def flush(self) -> tuple[Pixels, Pixels]:
        """Draws what is pending, and gives the whole of both planes."""
        if self._planes is None:
            shape = self.bounds.height, self.bounds.width
            self._planes = np.zeros((*shape, 3), np.uint8), np.zeros(shape, np.float32)
        while self._pending:
            rect, drawing = self._pending[0]
            seen = rect.clipped_to(self.bounds)
            for plane, drawn in zip(self._planes, self._draw(drawing, True, True), strict=True):
                assert drawn is not None
                plane[seen.within(self.bounds)] = drawn[seen.within(rect)]
            del self._pending[0]
        return self._planes

    def clear(self, rect: Rect) -> None:
        for plane in self.flush():
            plane[rect.clipped_to(self.bounds).within(self.bounds)] = 0

    def blend(self, rect: Rect, rgb: Sequence[float], alpha: float = 1) -> None:
        """Lays a colour, of values from 0 to 1, over `rect`."""
        colors = self.flush()[0][rect.clipped_to(self.bounds).within(self.bounds)]
        alpha = min(max(alpha, 0), 1)
        colors[...] = np.rint(colors * (1 - alpha) + np.clip(rgb, 0, 1) * (255 * alpha))

    def stamp(self, rect: Rect, mask: Pixels, rgb: Sequence[float]) -> None:
        """Paints those pixels of `rect` that are true in `mask`."""
        seen = rect.clipped_to(self.bounds)
        colors = self.flush()[0][seen.within(self.bounds)]
        colors[mask[seen.within(rect)]] = np.rint(np.clip(rgb, 0, 1) * 255)

    def paste(self, rect: Rect, image: Pixels) -> None:
        """As `glDrawPixels` does at the far plane: under a depth test, only where nothing is."""
        seen = rect.clipped_to(self.bounds)
        colors, depths = (plane[seen.within(self.bounds)] for plane in self.flush())
        shows = depths[..., None] == 0 if self.tests_depth else True
        np.copyto(colors, image[seen.within(rect)], where=shows)

    def _draw(
        self, drawing: Drawing, color: bool, depth: bool
    ) -> tuple[Pixels | None, Pixels | None]:
        return self.client.run(lambda renderer: renderer.draw(drawing, color=color, depth=depth))
