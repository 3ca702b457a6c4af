"""The shapes that only classic cameras see, such as sites and tendons."""

import functools

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

import kiln
from kiln import layouts
from kiln.mujoco import _labels
from kiln.mujoco._part import Context


class GeomSlots:
    """Hands out the columns of `ClassicLook.geoms`, in the order in which MuJoCo draws.

    Cameras keep that buffer, so what is hidden needs its slots too: its group may yet change.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        self._row = layouts.full(0, layouts.CLASSIC_GEOM)

    def __bool__(self) -> bool:
        return bool(len(self._row))

    def reserve(
        self,
        kind: mujoco.mjtObj,
        ids: ArrayLike,
        counts: ArrayLike = 1,
        *,
        decor_rgba: ArrayLike | None = None,
    ) -> NDArray[np.intp]:
        """The first of each object's `counts` slots. They have no shape, and a decor no shadow."""
        counts = np.broadcast_to(counts, np.shape(ids))
        added = layouts.full(int(counts.sum()), layouts.CLASSIC_GEOM)
        added["label"] = _labels.first(self._context.model, kind) + np.repeat(ids, counts)
        added["surface"]["specular"] = added["surface"]["shininess"] = 0.5
        if decor_rgba is not None:
            added["surface"]["rgba"], added["casts_shadow"] = decor_rgba, False
        firsts: NDArray[np.intp] = len(self._row) + np.cumsum(counts) - counts
        self._row = np.concatenate([self._row, added])
        return firsts

    @functools.cached_property
    def buffer(self) -> kiln.Buffer:
        """Nothing can be reserved afterwards."""
        rows = np.broadcast_to(self._row, (self._context.scene.worlds, len(self._row)))
        return self._context.device.session.buffer(rows, label="sites and tendons")
