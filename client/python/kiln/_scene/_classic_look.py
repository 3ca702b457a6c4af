"""What a classic camera draws from."""

from dataclasses import dataclass

import numpy as np

from kiln import _checks, layouts
from kiln._core._buffer import Buffer


@dataclass(frozen=True, kw_only=True)
class ClassicLook:
    """Has a camera draw as MuJoCo's OpenGL renderer does.

    Each frame reads these buffers, which have a row for each world, or one for all. Cameras may
    share them. `layouts.full` gives their first values.

    Attributes:
        settings: `layouts.CLASSIC_SETTINGS` `[worlds or 1]`.
        lights: `layouts.CLASSIC_LIGHT` `[worlds or 1, n]`, beside the scene's own.
        geoms: `layouts.CLASSIC_GEOM` `[worlds or 1, n]`, drawn after the scene's instances.
    """

    settings: Buffer
    lights: Buffer | None = None
    geoms: Buffer | None = None


def options(look: ClassicLook) -> dict[str, object]:
    """As the C++ client has them."""
    _checks.instance("classic", look, ClassicLook)
    _check("settings", look.settings, layouts.CLASSIC_SETTINGS, "[worlds or 1]")
    counts = {"light_count": 0, "geom_count": 0}
    for noun, buffer, dtype in (
        ("light", look.lights, layouts.CLASSIC_LIGHT),
        ("geom", look.geoms, layouts.CLASSIC_GEOM),
    ):
        if buffer is not None:
            _check(f"{noun}s", buffer, dtype, "[worlds or 1, n]")
            counts[f"{noun}_count"] = buffer.shape[1]
    return vars(look) | counts


def _check(name: str, buffer: Buffer, dtype: np.dtype[np.void], shape: str) -> None:
    if not (
        isinstance(buffer, Buffer)
        and buffer._is_whole
        and buffer.dtype == dtype
        and len(buffer.shape) == 1 + shape.count(",")
    ):
        raise _checks.refusal(
            f"a classic look's {name}", f"a whole buffer of {shape} structs", buffer
        )
