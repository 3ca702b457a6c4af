"""The shapes that only classic cameras see, such as sites and tendons."""

import functools
from collections.abc import Container, Mapping, Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

import kiln
from kiln import layouts
from kiln.mujoco import _labels
from kiln.mujoco._batch import Batch
from kiln.mujoco._fields import Layout
from kiln.mujoco._part import Context

# Hidden things of one kind keep their room if they take no more slots than this between them.
_MOST_SPARE_SLOTS = 64
_SITE_ARRAYS = ("site_xpos", "site_xquat", "site_xmat")


def in_groups(groups: NDArray[Any], chosen: Sequence[int]) -> NDArray[np.bool_]:
    """MuJoCo counts a group that is out of its range as the nearest."""
    return np.isin(groups, chosen) | np.isin(groups.clip(0, mujoco.mjNGROUP - 1), chosen)


class GeomSlots:
    """Hands out the columns of `ClassicLook.geoms`, in the order in which MuJoCo draws."""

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
        """Cameras keep it, so nothing can be reserved afterwards."""
        rows = np.broadcast_to(self._row, (self._context.scene.worlds, len(self._row)))
        return self._context.device.session.buffer(rows, label="sites and tendons")


class Room:
    """Which sites, or which tendons, have slots. Each slot costs memory and time in every frame."""

    ids: NDArray[np.intp]

    def __init__(
        self, batch: Batch, noun: str, groups: Sequence[int], slots: ArrayLike = 1
    ) -> None:
        """`slots` is how many each would take."""
        self._noun, self._groups = noun, groups
        is_shown = in_groups(batch.first[f"{noun}_group"], groups)
        slots = np.broadcast_to(slots, is_shown.shape)
        has_spares = bool(groups) and slots[~is_shown].sum() <= _MOST_SPARE_SLOTS
        self._lacks_room = (slots > 0) & ~(is_shown | has_spares)
        self.ids = np.flatnonzero((slots > 0) & ~self._lacks_room)

    def are_shown(self, batch: Batch) -> NDArray[np.bool_]:
        """`[worlds or 1, all of them]`. Raises for one that has no slots."""
        noun = self._noun
        groups = batch.on_host(f"{noun}_group")
        are_shown = in_groups(groups, self._groups)
        for world, index in np.argwhere(are_shown & self._lacks_room)[:1]:
            raise kiln.InvalidArgumentError(
                f"{noun}_group[{index}] holds {groups[world, index]} in world {world}, but the "
                f"renderer has no room for that {noun}, which was one of many that were hidden "
                "when it was made: make it with that one shown, and then hide it"
            )
        return are_shown


def site_arrays(model: mujoco.MjModel, has: Container[str]) -> dict[str, Layout]:
    """What `sites_argument` needs of data that `has` "site_xquat" or not."""
    name, size = ("site_xquat", 4) if "site_xquat" in has else ("site_xmat", 9)
    shapes = {"site_xpos": (model.nsite, 3), name: (model.nsite, size)}
    return {name: Layout(shape) for name, shape in shapes.items() if model.nsite}


def sites_argument(context: Context, arrays: Mapping[str, kiln.Buffer]) -> dict[str, object]:
    """For a kernel: classic_geoms.slang's `Sites`."""
    buffers = {name: arrays.get(name, context.device.empty) for name in _SITE_ARRAYS}
    return {"count": context.model.nsite, **buffers}
