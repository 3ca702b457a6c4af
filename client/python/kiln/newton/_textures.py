"""A model's textures, as materials."""

import os
from typing import Any

import newton.utils
import numpy as np
from numpy.typing import NDArray

import kiln

_OPAQUE = 255


def matt(session: kiln.Session, colors: kiln.Texture | kiln.TextureView) -> kiln.Material:
    """Newton's surfaces have no highlights, and take no alpha from a texture."""
    return session.material(shading="blinn_phong", base_color_map=colors, alpha_mode="opaque")


def from_top_left(uvs: NDArray[Any]) -> NDArray[np.float32]:
    """Newton's start at an image's bottom left corner."""
    return np.column_stack([uvs[:, 0], 1 - uvs[:, 1]]).astype(np.float32)


class Textures:
    """Loads each once, and shares it by its content."""

    def __init__(self, session: kiln.Session) -> None:
        self._session = session
        self._by_source: dict[object, kiln.Material] = {}
        self._by_content: dict[bytes, kiln.Material] = {}

    def material(self, texture: str | os.PathLike[str] | NDArray[Any]) -> kiln.Material:
        """For an image that the model holds, or its path."""
        source = id(texture) if isinstance(texture, np.ndarray) else texture
        if source not in self._by_source:
            self._by_source[source] = self._load(texture)
        return self._by_source[source]

    def _load(self, texture: str | os.PathLike[str] | NDArray[Any]) -> kiln.Material:
        image = newton.utils.load_texture(texture)
        if image is None:
            raise kiln.InvalidArgumentError(f"the model's texture {texture!r} cannot be loaded")
        rgb = newton.utils.normalize_texture(image, require_channels=True)[..., :3]

        def keywords() -> dict[str, object]:
            rgba = np.dstack([rgb, np.full(rgb.shape[:2], _OPAQUE, np.uint8)])
            return {"data": rgba, "channel_type": "srgb8", "levels": "all"}

        key = kiln.digest("kiln.newton", rgb)
        if key not in self._by_content:
            shared = self._session.shared_texture(key, keywords)
            self._by_content[key] = matt(self._session, shared)
        return self._by_content[key]
