"""What an episode shows at one moment, and the file that keeps an episode's pictures."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
# By the view's name, and then by the name of one of its methods.
Pictures = dict[str, dict[str, Array]]


@dataclasses.dataclass(frozen=True)
class View:
    """It draws when it is called, and is good until its episode goes on. Row 0 is the top.

    Attributes:
        color: gives uint8 [height, width, 3].
        depth: gives metres, [height, width].
        segmentation: gives each pixel's object as (id, type), or (-1, -1).
    """

    name: str
    color: Callable[[], Array]
    depth: Callable[[], Array]
    segmentation: Callable[[], Array]


def save(pictures: Pictures, path: Path) -> None:
    """The file appears whole or not at all."""
    arrays: dict[str, Any] = {
        f"{view}/{output}": array
        for view, outputs in pictures.items()
        for output, array in outputs.items()
    }
    partial = path.with_suffix(".partial")
    with partial.open("wb") as file:
        np.savez_compressed(file, **arrays)
    partial.replace(path)


def load(path: Path) -> Pictures:
    pictures: Pictures = {}
    with np.load(path) as arrays:
        for key, array in arrays.items():
            view, output = key.rsplit("/", 1)
            pictures.setdefault(view, {})[output] = array
    return pictures
