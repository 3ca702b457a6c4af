"""How a model asks to be drawn."""

import mujoco

from kiln import layouts
from kiln.mujoco import _versions
from kiln.mujoco._classic.structs import Records


def settings_of(model: mujoco.MjModel) -> Records:
    """`[1]` of `CLASSIC_SETTINGS`, with the model's fog and haze, but with no skybox."""
    quality, mapping, extent = model.vis.quality, model.vis.map, model.stat.extent
    settings = layouts.full(1, layouts.CLASSIC_SETTINGS)
    values = {
        "fog_color": model.vis.rgba.fog[:3],
        "fog_start": mapping.fogstart * extent,
        "fog_end": mapping.fogend * extent,
        "haze": mapping.haze,
        "haze_color": model.vis.rgba.haze[:3],
        "slices": max(quality.numslices, 0),
        "stacks": max(quality.numstacks, 0),
        "quads": max(quality.numquads, 0),
        "shadow_size": max(quality.shadowsize, 0),
        "shadow_clip": mapping.shadowclip * extent,
        "shadow_scale": mapping.shadowscale,
        "backs_cast_shadows": _versions.BACKS_CAST_SHADOWS,
        "shapes_have_uvs": _versions.SHAPES_HAVE_UVS,
        "is_multisampled": quality.offsamples > 0,
        "line_width": model.vis.global_.linewidth,
    }
    for name, value in values.items():
        settings[name] = value
    return settings
