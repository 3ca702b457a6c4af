"""Names what a model has that the renderer does not draw."""

from collections.abc import Iterable, Iterator, Sequence

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import extend
from kiln.mujoco import _versions
from kiln.mujoco._batch import Batch

_Object = mujoco.mjtObj

_MOST_NAMES = 5
# The fields that decide what colour lacks.
_OF_COLOR = (
    *("geom_group", "geom_rgba", "geom_matid", "mat_rgba", "mat_texid"),
    *("flex_group", "flex_rgba", "light_type"),
)


def warn_of(model: mujoco.MjModel, what: str, kind: mujoco.mjtObj, ids: Iterable[int]) -> None:
    names = [
        repr(name) if (name := mujoco.mj_id2name(model, kind, each)) else f"#{each}" for each in ids
    ]
    if names:
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        extend.warn(f"kiln.mujoco does not draw {what}: {', '.join(names[:_MOST_NAMES])}{more}")


def warn_of_geometry(
    model: mujoco.MjModel, groups: Sequence[int], tendon_groups: Sequence[int]
) -> None:
    """Of what every output of MuJoCo Warp's look lacks."""
    warn_of(model, "skins", _Object.mjOBJ_SKIN, np.flatnonzero(np.isin(model.skin_group, groups)))
    is_spatial = model.wrap_type[model.tendon_adr] != mujoco.mjtWrap.mjWRAP_JOINT
    is_shown = (
        is_spatial & np.isin(model.tendon_group, tendon_groups) & (model.tendon_rgba[:, 3] > 0)
    )
    warn_of(model, "tendons", _Object.mjOBJ_TENDON, np.flatnonzero(is_shown))


class ColorWarnings:
    """Warns once of each thing that only that look's colour lacks, once a camera draws colour."""

    def __init__(
        self, model: mujoco.MjModel, groups: Sequence[int], batch: Batch, translucent: kiln.Buffer
    ) -> None:
        """`translucent` is `Visibility`'s."""
        self._translucent = translucent
        self._model = model
        self._groups = groups
        self._batch = batch
        self._has_begun = False
        self._named: dict[str, set[int]] = {}

    def begin(self) -> None:
        if not self._has_begun:
            self._warn(self._batch)
            self._has_begun = True

    def follow(self, batch: Batch) -> None:
        if self._has_begun and batch.differs(self._batch, _OF_COLOR):
            self._warn(batch)
        self._batch = batch

    def _warn(self, batch: Batch) -> None:
        for what, kind, flags in self._lacking(batch):
            named = self._named.setdefault(what, set())
            new = set(np.flatnonzero(np.atleast_2d(flags).any(axis=0)).tolist()) - named
            warn_of(self._model, what, kind, sorted(new))
            named |= new

    def _lacking(self, batch: Batch) -> Iterator[tuple[str, mujoco.mjtObj, NDArray[np.bool_]]]:
        """Each thing, with a flag for each object of its kind, perhaps in each world."""
        model, groups = self._model, self._groups
        geoms, flexes, _ = np.split(
            self._translucent.numpy() != 0, np.cumsum([model.ngeom, model.nflex])
        )
        yield "translucency, so these geoms are opaque", _Object.mjOBJ_GEOM, geoms
        yield "translucency, so these flexes are opaque", _Object.mjOBJ_FLEX, flexes

        geoms, flexes = (np.isin(batch.known(n), groups) for n in ("geom_group", "flex_group"))
        is_used = np.isin(np.arange(model.nmat), np.where(geoms, batch.known("geom_matid"), -1))
        reflects = model.mat_reflectance > 0
        yield "the reflections of materials", _Object.mjOBJ_MATERIAL, is_used & reflects
        layers = np.delete(np.atleast_3d(batch.known("mat_texid")), _versions.RGB_ROLE, axis=-1)
        is_layered = (layers >= 0).any(axis=-1)
        yield "the layers but rgb of materials", _Object.mjOBJ_MATERIAL, is_used & is_layered
        indices = (_versions.flex_matid_indices(model, flex) for flex in range(model.nflex))
        is_coated = np.array([(model.flex_matid[each] >= 0).any() for each in indices], bool)
        yield "the materials of flexes", _Object.mjOBJ_FLEX, flexes & is_coated
        is_image = batch.known("light_type") == _versions.LightType.IMAGE
        yield "image lights, so these are point lights", _Object.mjOBJ_LIGHT, is_image
