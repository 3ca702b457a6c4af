"""What a scene's labels stand for. The columns of shapes come first, and then these."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import kiln

# What Newton's pictures of shape indices hold where they show no shape. The last is Kiln's own.
_NOTHING, _PARTICLE, _SURFACE, _ADDED = -1, -2, -3, -4


class Labels(NamedTuple):
    particle: int
    surface: int
    added: int

    @classmethod
    def after(cls, shape_columns: int) -> "Labels":
        return cls(*range(shape_columns, shape_columns + len(cls._fields)))


def shapes_of_labels(shapes: NDArray[np.int32]) -> NDArray[np.int32]:
    """`shapes` is `[worlds, columns]`. The last column that it gains serves a label of -1."""
    rest = np.tile(np.array([_PARTICLE, _SURFACE, _ADDED, _NOTHING], np.int32), (len(shapes), 1))
    return np.hstack([shapes, rest])


def to_shape_indices(table: NDArray[np.int32], labels: NDArray[Any]) -> NDArray[np.uint32]:
    """`table` is from `shapes_of_labels`."""
    worlds, count = table.shape
    if labels.dtype.kind != "i" or labels.shape[:1] != (worlds,):
        raise kiln.InvalidArgumentError(
            f"labels are {labels.dtype} {list(labels.shape)}, but must be integers with a row for "
            f"each of the {worlds} worlds"
        )
    # What is added to the scene may have been given any label.
    is_known = (labels >= _NOTHING) & (labels < count - 1)
    shapes = np.take_along_axis(table, (labels * is_known).reshape(worlds, -1), axis=1)
    return np.where(is_known, shapes.reshape(labels.shape), _ADDED).astype(np.uint32)
