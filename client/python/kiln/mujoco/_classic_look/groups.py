"""Which of MuJoCo's groups are drawn."""

from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray


def in_groups(groups: NDArray[Any], chosen: Sequence[int]) -> NDArray[np.bool_]:
    """MuJoCo counts a group that is out of its range as the nearest."""
    return np.isin(groups, chosen) | np.isin(groups.clip(0, mujoco.mjNGROUP - 1), chosen)
