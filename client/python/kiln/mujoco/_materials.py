"""Kiln's Blinn-Phong materials, for the values that materials.slang works out."""

from collections.abc import Callable, Container
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco._assets import Asset
from kiln.mujoco._batch import Batch

_PARAMETERS = ("base_color", "specular", "shininess", "glow", "uv_scale", "uv_offset")


class Materials:
    """Makes materials, and each texture when one first shows it."""

    def __init__(
        self,
        session: kiln.Session,
        scene: kiln.Scene,
        shown: Container[int],
        make_texture: Callable[[Asset], kiln.Texture | None],
    ) -> None:
        """Of the model's textures, a material shows only those in `shown`."""
        self._session = session
        self._make_texture = make_texture
        self._scene = scene
        self._shown = shown
        # These go with the last batch that has their asset.
        self._textures: WeakKeyDictionary[Asset, kiln.Texture | None] = WeakKeyDictionary()
        self._showing: WeakKeyDictionary[Asset, kiln.Material] = WeakKeyDictionary()
        self._showing_nothing: kiln.Material | None = None

    def make(self, batch: Batch, parameters: np.void) -> kiln.Material:
        """From a kernel's `MaterialParameters`, whose `maps` is 1 more than a texture's id."""
        texture = int(parameters["maps"]) - 1
        image = self._texture(batch.assets[0].textures[texture]) if texture in self._shown else None
        values = {name: parameters[name].tolist() for name in _PARAMETERS}
        return self.make_plain(base_color_map=image, **values)

    def make_plain(self, **options: Any) -> kiln.Material:  # noqa: ANN401
        return self._session.material(shading="blinn_phong", alpha_mode="opaque", **options)

    def maps(self, batch: Batch) -> NDArray[np.float32]:
        """`[worlds or 1, 1 + textures]`: indices of materials that show none, and then each."""
        if self._showing_nothing is None:
            self._showing_nothing = self.make_plain()
        nothing = self._scene.index_of(self._showing_nothing)
        rows = {
            textures: [
                nothing,
                *(self.index_showing(t) if t.index in self._shown else nothing for t in textures),
            ]
            for textures in {assets.textures for assets in batch.assets}
        }
        return np.array([rows[assets.textures] for assets in batch.assets], np.float32)

    def index_showing(self, texture: Asset) -> int:
        """That of a material which shows it, for as long as a batch has it."""
        if texture not in self._showing:
            self._showing[texture] = self.make_plain(base_color_map=self._texture(texture))
        return self._scene.index_of(self._showing[texture])

    def _texture(self, texture: Asset) -> kiln.Texture | None:
        if texture not in self._textures:
            self._textures[texture] = self._make_texture(texture)
        return self._textures[texture]
