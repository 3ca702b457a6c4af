"""A model's textures. MuJoCo lights their bytes as they are, so none is decoded from sRGB."""

import mujoco
import numpy as np
from numpy.typing import NDArray

from kiln._session import Session
from kiln._texture import Texture

_CUBE_FACES = 6
_COLOR_CHANNELS = 3


def _rgba(model: mujoco.MjModel, texture: int) -> NDArray[np.uint8]:
    if model.tex_adr[texture] < 0:  # The model only names its file.
        texels, _ = mujoco.mj_loadTexture(model, texture)
    else:
        shape = model.tex_height[texture], model.tex_width[texture], model.tex_nchannel[texture]
        texels = model.tex_data[model.tex_adr[texture] :][: np.prod(shape)].reshape(shape)
    rgba = np.full((*texels.shape[:2], 4), 255, np.uint8)
    is_grey = texels.shape[2] < _COLOR_CHANNELS
    for channel in range(_COLOR_CHANNELS):  # NumPy is far slower at copying three bytes at a time.
        rgba[..., channel] = texels[..., 0 if is_grey else channel]
    return rgba


def make_texture(session: Session, model: mujoco.MjModel, texture: int) -> Texture:
    """A cube's faces stay one above the other, as MuJoCo Warp has them."""
    made = session.texture(_rgba(model, texture), levels="all", label=model.tex(texture).name)
    made.generate_mips()
    return made


def make_skybox(session: Session, model: mujoco.MjModel) -> Texture | None:
    """The six layers of the model's first skybox, if it has one."""
    skyboxes = np.flatnonzero(model.tex_type == mujoco.mjtTexture.mjTEXTURE_SKYBOX)
    if not skyboxes.size:
        return None
    rgba = _rgba(model, skyboxes[0])
    side = rgba.shape[1]
    faces = np.broadcast_to(rgba.reshape(-1, side, side, 4), (_CUBE_FACES, side, side, 4))
    return session.texture(faces, kind="array", label="skybox")
