"""Names what a model has that neither the renderer nor MuJoCo Warp's draws."""

from collections.abc import Iterable, Iterator, Sequence

import mujoco
import numpy as np

from kiln.mujoco._materials import color_of

_Object = mujoco.mjtObj

_MOST_NAMES = 5


def _say(
    model: mujoco.MjModel, what: str, kind: mujoco.mjtObj, ids: Iterable[int]
) -> Iterator[str]:
    names = [
        repr(name) if (name := mujoco.mj_id2name(model, kind, each)) else f"#{each}" for each in ids
    ]
    if names:
        more = f" and {len(names) - _MOST_NAMES} more" if len(names) > _MOST_NAMES else ""
        yield f"kiln.mujoco does not draw {what}: {', '.join(names[:_MOST_NAMES])}{more}"


def of_shape(model: mujoco.MjModel, groups: Sequence[int]) -> Iterator[str]:
    """What every output lacks."""
    yield from _say(
        model, "skins", _Object.mjOBJ_SKIN, np.flatnonzero(np.isin(model.skin_group, groups))
    )
    is_spatial = model.wrap_type[model.tendon_adr] != mujoco.mjtWrap.mjWRAP_JOINT
    is_shown = is_spatial & np.isin(model.tendon_group, groups) & (model.tendon_rgba[:, 3] > 0)
    yield from _say(model, "tendons", _Object.mjOBJ_TENDON, np.flatnonzero(is_shown))


def of_color(model: mujoco.MjModel, groups: Sequence[int]) -> Iterator[str]:
    """What only colour lacks."""
    geoms = np.flatnonzero(np.isin(model.geom_group, groups)).tolist()
    flexes = np.flatnonzero(np.isin(model.flex_group, groups)).tolist()
    translucent = [
        geom
        for geom in geoms
        if 0 < color_of(model.mat_rgba, model.geom_rgba[geom], model.geom_matid[geom])[3] < 1
    ]
    yield from _say(
        model, "translucency, so these geoms are opaque", _Object.mjOBJ_GEOM, translucent
    )
    is_used = np.isin(np.arange(model.nmat), model.geom_matid[geoms])
    reflecting = np.flatnonzero(is_used & (model.mat_reflectance > 0))
    yield from _say(model, "the reflections of materials", _Object.mjOBJ_MATERIAL, reflecting)
    rgb = int(mujoco.mjtTextureRole.mjTEXROLE_RGB)
    layered = np.flatnonzero(is_used & (np.delete(model.mat_texid, rgb, axis=1) >= 0).any(axis=1))
    yield from _say(model, "the layers but rgb of materials", _Object.mjOBJ_MATERIAL, layered)
    with_materials = np.repeat(np.arange(model.nflex), model.flex_elemnum)[model.flex_matid >= 0]
    coated = np.intersect1d(flexes, with_materials).astype(int)
    yield from _say(model, "the materials of flexes", _Object.mjOBJ_FLEX, coated)
    images = np.flatnonzero(model.light_type == mujoco.mjtLightType.mjLIGHT_IMAGE)
    yield from _say(model, "image lights, so these are point lights", _Object.mjOBJ_LIGHT, images)
