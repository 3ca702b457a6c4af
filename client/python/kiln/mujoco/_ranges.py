"""The values that a model's fields may take."""

from typing import Any, NamedTuple

import mujoco
import numpy as np
from numpy.typing import NDArray

_OF_LIGHT = ("light_ambient", "light_diffuse", "light_specular")
_RGBA = ("geom_rgba", "flex_rgba", "skin_rgba", "site_rgba", "tendon_rgba", "mat_rgba")
_NOT_NEGATIVE = (
    *("geom_size", "flex_radius", "cam_sensorsize"),
    *("geom_rbound", "site_size", "tendon_width", "actuator_cranklength"),
    *("mat_emission", "mat_specular", "mat_shininess"),
    *(*_OF_LIGHT, "light_attenuation", "light_exponent"),
    *("vis.headlight.ambient", "vis.headlight.diffuse", "vis.headlight.specular"),
)
_SHARES = (*_RGBA, "mat_reflectance")
_MATERIAL_IDS = ("geom_matid", "skin_matid", "site_matid", "tendon_matid")
_LARGEST = float(np.finfo(np.float32).max)


class Range(NamedTuple):
    """The numbers from `least` to `most`: by default, all that are finite."""

    least: float = -_LARGEST
    most: float = _LARGEST

    def excludes(self, values: NDArray[Any]) -> NDArray[np.bool_]:
        return ~((values >= self.least) & (values <= self.most))

    def demand(self, value: float = 0) -> str:
        """What a message says of a value that it excludes."""
        if self.most < _LARGEST:
            return f"takes {self.least} to {self.most}"
        has_least = self.least > -_LARGEST and np.isfinite(value)
        return f"takes {self.least} or more" if has_least else "must be finite"


def of(model: mujoco.MjModel) -> dict[str, Range]:
    """For the fields that do not take every finite number. An id of -1 names nothing."""
    return {
        **dict.fromkeys(_NOT_NEGATIVE, Range(0)),
        **dict.fromkeys(_SHARES, Range(0, 1)),
        **dict.fromkeys(_MATERIAL_IDS, Range(-1, model.nmat - 1)),
        "geom_dataid": Range(-1),  # The most depends on the geom's type.
        "site_type": Range(int(mujoco.mjtGeom.mjGEOM_SPHERE), int(mujoco.mjtGeom.mjGEOM_MESH)),
        "mat_texid": Range(-1, model.ntex - 1),
        "light_bodyid": Range(0, model.nbody - 1),
        "light_targetbodyid": Range(-1, model.nbody - 1),
        "light_mode": Range(0, max(map(int, mujoco.mjtCamLight.__members__.values()))),
        "light_cutoff": Range(0, 180),
    }


# A refusal on a stream cannot be undone, and would end a training run. So there a colour's jitter
# may overshoot, as MuJoCo Warp lets it. Levels of 255 are still refused.
ON_STREAM = {**dict.fromkeys(_RGBA, Range(-1, 2)), **dict.fromkeys(_OF_LIGHT, Range(-1))}
