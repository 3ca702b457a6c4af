"""From Newton's one list for all worlds, to a scene's row for each.

Newton numbers its shapes, bodies and the like through all worlds, and gives each its world, or -1
if it is in every one. A scene's worlds all have the same columns, which some may leave empty.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.integer[Any]]

NONE = -1


class Columns(NamedTuple):
    table: NDArray[np.int32]
    """`[worlds, columns]`: the item in each place, or `NONE`."""
    of_item: Indices
    first_item: Indices
    """Of each column. They ascend."""

    def of(self, values: Indices) -> NDArray[np.int32]:
        """The table, with each item's value in its place."""
        return np.append(values, NONE).astype(np.int32)[self.table]


def arrange(item_world: Indices, worlds: int, kind: Indices | None = None) -> Columns:
    """Gives the n-th item of a kind the same column in each world.

    So copies of one world take no more columns than it has items, and keep their order.
    """
    count, is_global = len(item_world), item_world < 0
    group = is_global + (0 if kind is None else 2 * kind.astype(np.int64))
    order = np.lexsort((item_world, group))
    starts_run = np.ones(count, np.bool_)
    starts_run[1:] = (np.diff(group[order]) != 0) | (np.diff(item_world[order]) != 0)
    rank = np.empty(count, np.int64)
    rank[order] = np.arange(count) - np.maximum.accumulate(np.arange(count) * starts_run)

    _, first, inverse = np.unique(group * count + rank, return_index=True, return_inverse=True)
    of_item = np.argsort(np.argsort(first))[inverse]
    table = np.full((worlds, len(first)), NONE, np.int32)
    table[:, of_item[is_global]] = np.flatnonzero(is_global)
    table[item_world[~is_global], of_item[~is_global]] = np.flatnonzero(~is_global)
    return Columns(table, of_item, np.sort(first))
