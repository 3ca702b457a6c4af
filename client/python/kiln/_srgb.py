"""The transfer function of sRGB, as IEC 61966-2-1 gives it."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

# Up to these it is a straight line.
_ENCODED_KNEE = 0.04045
_LINEAR_KNEE = 0.0031308


def decode(values: NDArray[Any]) -> NDArray[Any]:
    return np.where(values <= _ENCODED_KNEE, values / 12.92, ((values + 0.055) / 1.055) ** 2.4)


def encode(values: NDArray[Any]) -> NDArray[Any]:
    return np.where(values <= _LINEAR_KNEE, values * 12.92, 1.055 * values ** (1 / 2.4) - 0.055)
