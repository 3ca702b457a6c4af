"""Names what a model has and the renderer does not draw."""

from collections.abc import Iterable, Iterator, Sequence

import mujoco
import numpy as np

from kiln import _sources
from kiln.mujoco import _fields
from kiln.mujoco._fields import Holder
from kiln.mujoco._materials import color_of

_Object = mujoco.mjtObj

_MOST_NAMES = 5

# Arrays that simulators batch, and that the renderer reads only from its `MjModel`.
_UNVARIED = ("geom_dataid", "cam_distortion", "light_type")


def _say(
    model: mujoco.MjModel, what: str, kind: mujoco.mjtObj, ids: Iterable[int]
) -> Iterator[str]:
    names = [
        repr(name) if (name := mujoco.mj_id2name(model, kind, each)) else f"#{each}" for each in ids
    ]
    if names:
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        yield f"kiln.mujoco does not draw {what}: {', '.join(names[:_MOST_NAMES])}{more}"


def of_shape(model: mujoco.MjModel, geoms: Sequence[int], groups: Sequence[int]) -> Iterator[str]:
    """What every output lacks, or shows as solid."""
    yield from _say(
        model, "skins", _Object.mjOBJ_SKIN, np.flatnonzero(np.isin(model.skin_group, groups))
    )
    is_cable = np.isin(model.flex_group, groups) & (model.flex_dim == 1)
    yield from _say(model, "one-dimensional flexes", _Object.mjOBJ_FLEX, np.flatnonzero(is_cable))
    is_spatial = model.wrap_type[model.tendon_adr] != mujoco.mjtWrap.mjWRAP_JOINT
    is_shown = is_spatial & np.isin(model.tendon_group, groups) & (model.tendon_rgba[:, 3] > 0)
    yield from _say(model, "tendons", _Object.mjOBJ_TENDON, np.flatnonzero(is_shown))
    translucent = [
        geom
        for geom in geoms
        if 0 < color_of(model, model.geom_rgba[geom], model.geom_matid[geom])[3] < 1
    ]
    yield from _say(
        model, "translucency, so these geoms are opaque", _Object.mjOBJ_GEOM, translucent
    )


def of_color(
    model: mujoco.MjModel, geoms: Sequence[int], flexes: Sequence[int], shadows: bool
) -> Iterator[str]:
    """What only colour lacks."""
    is_used = np.isin(np.arange(model.nmat), model.geom_matid[geoms])
    reflecting = np.flatnonzero(is_used & (model.mat_reflectance > 0))
    yield from _say(model, "the reflections of materials", _Object.mjOBJ_MATERIAL, reflecting)
    rgb = int(mujoco.mjtTextureRole.mjTEXROLE_RGB)
    layered = np.flatnonzero(is_used & (np.delete(model.mat_texid, rgb, axis=1) >= 0).any(axis=1))
    yield from _say(model, "the layers but rgb of materials", _Object.mjOBJ_MATERIAL, layered)
    textured = [
        f for f in flexes if (m := model.flex_matid[f]) >= 0 and model.mat_texid[m, rgb] >= 0
    ]
    yield from _say(model, "the textures of flexes", _Object.mjOBJ_FLEX, textured)
    images = np.flatnonzero(model.light_type == mujoco.mjtLightType.mjLIGHT_IMAGE)
    yield from _say(model, "image lights", _Object.mjOBJ_LIGHT, images)
    shadowless = [geom for geom in geoms if shadows and not model.geom_castshadow[geom]]
    yield from _say(model, "geoms without their shadows", _Object.mjOBJ_GEOM, shadowless)


def of_batch(model: mujoco.MjModel, batch: Holder) -> Iterator[str]:
    """What has a row for each world, to no effect."""
    arrays = _fields.find(batch, _UNVARIED)
    if isinstance(batch, list | tuple):
        varied = [name for name, array in arrays.items() if np.ptp(array, axis=0).any()]
    else:
        varied = [
            name
            for name, array in arrays.items()
            if (size := getattr(model, name).size)
            and np.prod(_sources.to_source(array, None).shape) > size
        ]
    for name in varied:
        yield f"kiln.mujoco takes {name} from the MjModel that it was made with, for all worlds"
