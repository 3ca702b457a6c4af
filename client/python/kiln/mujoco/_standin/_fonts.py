"""MuJoCo's bitmap fonts, read from its installed library, which exports no names for them.

A font there is a table of the characters from 32 to 126. Each has its code, width and height, and
then its rows of bits from the bottom, in whole bytes.
"""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import mujoco
import numpy as np
from numpy.typing import NDArray

from kiln.mujoco._standin import _refusals

_CODES = range(32, 127)
# A blank space, and the start of an exclamation mark of the same height.
_TABLE_START = re.compile(rb" [\x01-\x40]([\x08-\x7f])\0{8,}![\x01-\x40]\1")
# Of the normal font, in pixels, by its scale in percent. The big font has twice the scale.
_HEIGHTS = {50: 11, 100: 18, 150: 28, 200: 37, 250: 45, 300: 54, 400: 71, 500: 89, 600: 106}
SCALES = range(50, 301, 50)

_Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Font:
    height: int
    glyphs: dict[int, _Mask]

    @property
    def widths(self) -> NDArray[np.int32]:
        """By character code."""
        return np.array(
            [self.mask(bytes([code])).shape[1] for code in range(_CODES.stop)], np.int32
        )

    def mask(self, line: bytes) -> _Mask:
        """The pixels of a line of text. Only printable ASCII has any."""
        glyphs = (self.glyphs[code] for code in line if code in self.glyphs)
        return np.hstack([np.zeros((self.height, 0), bool), *glyphs])


def _read_table(library: bytes, offset: int) -> Font | None:
    glyphs = {}
    for expected in _CODES:
        code, width, height = library[offset : offset + 3]
        if code != expected:
            return None
        rows = np.frombuffer(library, np.uint8, height * ((width + 7) // 8), offset + 3)
        glyphs[code] = np.unpackbits(rows.reshape(height, -1), axis=1, count=width).astype(bool)
        offset += 3 + rows.size
    return Font(height, glyphs)


@functools.cache
def _all_fonts() -> list[Font]:
    """From the one with the least ink to that with the most."""
    # Wheels have it within the package, but conda and distributions do not.
    paths = re.findall(rb"/.*/libmujoco\.so[.\d]*$", Path("/proc/self/maps").read_bytes(), re.M)
    library = Path(paths[0].decode(errors="surrogateescape")).read_bytes() if paths else b""
    tables = (_read_table(library, start.start()) for start in _TABLE_START.finditer(library))
    return sorted(filter(None, tables), key=lambda each: each.mask(bytes(_CODES)).sum())


@functools.cache
def font(scale: int, *, is_big: bool = False, is_shadow: bool = False) -> Font:
    """A shadow is the normal font's letters, thickened, and goes behind them."""
    height = _HEIGHTS[2 * scale if is_big else scale]
    if fonts := [each for each in _all_fonts() if each.height == height]:
        return fonts[-1 if is_shadow else 0]
    raise _refusals.error("text", f"it finds no font in the library of MuJoCo {mujoco.__version__}")
