"""MuJoCo's materials, as Kiln's Blinn-Phong ones. geoms.slang has the same rules."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike, NDArray

from kiln._material import Material
from kiln._session import Session
from kiln._texture import Texture
from kiln.mujoco import _textures

_UNSET_RGBA = (0.5, 0.5, 0.5, 1.0)
_UNSET_SPECULAR = 0.5
_UNSET_SHININESS = 0.5
_EXPONENT_OF_FULL_SHININESS = 128


def color_of(model: mujoco.MjModel, own: NDArray[np.float32], material: int) -> NDArray[np.float32]:
    """A colour that was set wins over the material's."""
    return model.mat_rgba[material] if material >= 0 and tuple(own) == _UNSET_RGBA else own


class Materials:
    """Makes materials, and each texture when one first shows it."""

    def __init__(self, session: Session, model: mujoco.MjModel, textured: bool) -> None:
        self._session = session
        self._model = model
        self._textured = textured
        self._textures: dict[int, Texture] = {}

    def make(
        self, rgba: NDArray[np.float32], material: int, uv_scale: ArrayLike, uv_offset: float
    ) -> Material:
        """A material of its own for a geom whose `matid` is `material`, which may be -1."""
        model = self._model
        if material < 0:
            return self.make_plain(rgba)
        shininess = model.mat_shininess[material] * _EXPONENT_OF_FULL_SHININESS
        return self._session.material(
            shading="blinn_phong",
            base_color=rgba[:3],
            specular=model.mat_specular[material] if shininess > 0 else 0,
            shininess=shininess,
            glow=model.mat_emission[material],
            base_color_map=self._map(
                model.mat_texid[material, mujoco.mjtTextureRole.mjTEXROLE_RGB]
            ),
            uv_scale=model.mat_texrepeat[material] * uv_scale,
            uv_offset=(uv_offset, uv_offset),
        )

    def make_plain(self, rgba: NDArray[np.float32]) -> Material:
        return self._session.material(
            shading="blinn_phong",
            base_color=rgba[:3],
            specular=_UNSET_SPECULAR,
            shininess=_UNSET_SHININESS * _EXPONENT_OF_FULL_SHININESS,
        )

    def for_each_texture(self) -> list[Material]:
        """A material that shows no texture, and then one that shows each of the model's."""
        return [
            self._session.material(shading="blinn_phong", base_color_map=self._map(texture))
            for texture in range(-1, self._model.ntex)
        ]

    def _map(self, texture: int) -> Texture | None:
        model = self._model
        if texture < 0 or not self._textured:
            return None
        if model.tex_type[texture] == mujoco.mjtTexture.mjTEXTURE_SKYBOX:
            return None
        if texture not in self._textures:
            self._textures[texture] = _textures.make_texture(self._session, model, texture)
        return self._textures[texture]
