"""Image files, as textures."""

import os
from typing import Literal

from kiln import _checks, _native, _srgb
from kiln._core._session_base import SessionBase
from kiln._core._texels import Texels
from kiln._core._texture import Texture, level_count, texture
from kiln._interop import _client_capture
from kiln._typing import override


class _Image(Texture):
    """Integers that may be colours or data. A map that needs them otherwise gets a copy."""

    _other: Texture | None = None

    @override
    def _as_map(self, *, srgb: bool) -> Texture:
        if srgb == (self.channel_type == "srgb8"):
            return self
        if self._other is None:
            pixels = self.numpy()
            if srgb:  # Only floats start as data.
                pixels[..., :3] = _srgb.decode(pixels[..., :3])
            self._other = texture(self._session, pixels, levels=self.levels, label=self.label)
        return self._other

    @override
    def release(self) -> None:
        super().release()
        self._other = None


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
    choice = None if srgb is None else bool(srgb)
    native, holds_integers = _native.load_image(self._native, path, choice, level_count(levels))
    options = native.options
    kind = _Image if srgb is None and holds_integers else Texture
    return kind(self, native, Texels.from_options(options), options["label"])
