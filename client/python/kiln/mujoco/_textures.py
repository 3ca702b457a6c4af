"""A model's textures. MuJoCo Warp lights their bytes as they are, and decodes none from sRGB."""

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco._assets import Asset

_COLOR_CHANNELS = 3


def texels_of(model: mujoco.MjModel, texture: Asset) -> NDArray[np.uint8]:
    """`[height, width, channels]`."""
    texels: NDArray[np.uint8]
    if texture.arrays:
        shape = model.tex_height[texture.index], model.tex_width[texture.index], -1
        texels = texture.arrays["tex_data"].reshape(shape)
    else:  # The model only names its file.
        texels, _ = mujoco.mj_loadTexture(model, texture.index)
    return texels


def as_rgba(texels: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """Opaque, whatever channels they have."""
    rgba = np.full((*texels.shape[:-1], 4), 255, np.uint8)
    is_grey = texels.shape[-1] < _COLOR_CHANNELS
    for channel in range(_COLOR_CHANNELS):  # NumPy is far slower at copying three bytes at a time.
        rgba[..., channel] = texels[..., 0 if is_grey else channel]
    return rgba


def rgba_of(model: mujoco.MjModel, texture: Asset) -> NDArray[np.uint8]:
    return as_rgba(texels_of(model, texture))


def make_texture(session: kiln.Session, model: mujoco.MjModel, texture: Asset) -> kiln.Texture:
    """It is shared by its content. A cube's faces stay one above the other, as in MuJoCo Warp."""
    texels, label = texels_of(model, texture), model.tex(texture.index).name
    return session.shared_texture(
        kiln.digest("warp", texels),
        lambda: {"data": as_rgba(texels), "levels": "all", "label": label},
    )


def skyboxes(model: mujoco.MjModel) -> list[int]:
    return np.flatnonzero(model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX).tolist()
