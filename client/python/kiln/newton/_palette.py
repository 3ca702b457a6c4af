"""A colour for each triangle of a mesh in each world.

A mesh's own colours are the same in all worlds, and cannot change. So each triangle looks at one
texel of a texture, in which each world has a square of its own.
"""

import functools
import math

import numpy as np
from numpy.typing import NDArray

from kiln.newton import _arrays, _textures
from kiln.newton._passes import Context, Pass

_RGBA = 4


class Palette:
    uvs: NDArray[np.float64]
    """Of each corner of each triangle, in the first world."""

    def __init__(self, context: Context, triangles: int) -> None:
        self._context = context
        session, worlds = context.session, context.scene.worlds
        self._side, self._across = math.ceil(math.sqrt(triangles)), math.ceil(math.sqrt(worlds))
        self._size = self._side * np.array([self._across, math.ceil(worlds / self._across)])
        shape = (int(self._size[1]), int(self._size[0]), _RGBA)
        self._texels = session.buffer(shape=shape, dtype=np.uint8, label="kiln.newton palette")
        self._texture = session.texture(shape=shape, channel_type="srgb8")
        self.material = _textures.matt(session, self._texture.view(filter="nearest"))
        self.uvs = ((_grid(triangles, self._side) + 0.5) / self._size).repeat(3, axis=0)

    def paint(self, triangles: object, count: int) -> Pass:
        """`triangles` is a kernel's table of the model's, with `count` in each world."""
        context, scene = self._context, self._context.scene
        column, parameters = scene.index_of(self.material), scene.material_parameters
        values = parameters.numpy()
        offsets = _grid(scene.worlds, self._across) * self._side / self._size
        values[:, column, parameters.fields["uv_offset"]] = offsets
        parameters.write(values)
        layout = {"count": count, "side": self._side, "across": self._across}
        return Pass(
            context.kernel("surfaces.slang", "paint_triangles"),
            scene.worlds * count,
            layout | {"triangles": triangles, "texels": self._texels},
            _arrays.inputs(context.model, "tri_color"),
            then=functools.partial(self._texture.copy_from, self._texels),
        )


def _grid(count: int, width: int) -> NDArray[np.int64]:
    """The column and the row of each of `count` cells."""
    return np.column_stack(np.divmod(np.arange(count), width)[::-1])
