"""Image files, as textures."""

import os
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kiln import _checks, _native, _srgb
from kiln._core._session_base import SessionBase
from kiln._core._texels import ChannelType
from kiln._core._texture import Texture, texture
from kiln._interop import _client_capture
from kiln._typing import override

# By the size of a channel.
_DTYPES = {1: np.uint8, 2: np.uint16, 4: np.float32}


class _Image(Texture):
    """Integers that may be colours or data. A map that needs them otherwise gets a copy."""

    def __init__(self, made: Texture) -> None:
        super().__init__(made._session, made._native, made._texels, made.label)
        self._other: Texture | None = None

    @override
    def _as_map(self, *, srgb: bool) -> Texture:
        if srgb == (self.channel_type == "srgb8"):
            return self
        if self._other is None:
            self._other = _upload(self._session, self.numpy(), srgb, self.levels, self.label)
        return self._other

    @override
    def release(self) -> None:
        super().release()
        self._other = None


def _upload(
    session: SessionBase, pixels: NDArray[Any], srgb: bool, levels: int | Literal["all"], label: str
) -> Texture:
    """Floats that are sRGB are made linear in place."""
    channel_type: ChannelType = "float32"
    if pixels.dtype == np.uint8:
        channel_type = "srgb8" if srgb else "unorm8"
    elif srgb:
        pixels[..., :3] = _srgb.decode(pixels[..., :3])
    return texture(session, pixels, channel_type=channel_type, levels=levels, label=label)


def load_image(
    self: SessionBase,
    path: str | os.PathLike[str],
    *,
    srgb: bool | None = None,
    levels: int | Literal["all"] = "all",
) -> Texture:
    """Makes a texture `[height, width, 4]` of a PNG, JPEG, TGA, TIFF, BMP, WebP, KTX2, HDR or EXR.

    A file of 8 bits gives uint8. A deeper one gives float32, with its integers scaled to 1.

    Args:
        srgb: whether a file of integers holds colours, and not normals, heights or the like. By
            default each map of a material or a sky takes it as that map needs, and to kernels
            only a file of 8 bits is sRGB. Floats are always linear.
        levels: as for `texture`.
    """
    _client_capture.refuse("a write")
    if srgb not in (None, True, False):
        raise _checks.refusal("srgb", "True, False or None", srgb)
    height, width, channel_bytes, data = _native.read_image(path)
    pixels: NDArray[Any] = np.frombuffer(data, _DTYPES[channel_bytes]).reshape(height, width, 4)
    # Labels are short, and must be UTF-8.
    label = Path(path).name.encode(errors="replace")[:48].decode(errors="ignore")
    if pixels.dtype == np.float32:
        return _upload(self, pixels, False, levels, label)
    if pixels.dtype == np.uint16:
        pixels = pixels / np.float32(np.iinfo(np.uint16).max)
    if srgb is None:
        return _Image(_upload(self, pixels, pixels.dtype == np.uint8, levels, label))
    return _upload(self, pixels, srgb, levels, label)
