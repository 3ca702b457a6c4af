"""The comparison as a table, and as pictures side by side."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from tests.frameworks import agreement
from tests.frameworks.agreement import Agreement
from tests.frameworks.view import Array

_COLUMNS = "{:56} {:>5} {:>7} {:>7} {:>7} {:>6} {:>7}  {}"
_CAPTION_HEIGHT = 14
_GAIN = 8

HEADING = "\n".join(
    [
        _COLUMNS.format("", "mean", "far", "segment", "depth", "object", "feature", ""),
        _COLUMNS.format(
            "limit",
            agreement.MEAN_LEVELS,
            f"{agreement.FAR_SHARE:.0%}",
            f"{agreement.EQUAL_SHARE:.0%}",
            f"{agreement.EQUAL_SHARE:.0%}",
            agreement.OBJECT_LEVELS,
            f"{agreement.FEATURE_SHARE:.0%}",
            "",
        ),
    ]
)


def line(name: str, found: Agreement, faults: list[str]) -> str:
    return _COLUMNS.format(
        name,
        f"{found.mean_levels:.2f}",
        f"{found.far_share:.2%}",
        f"{found.equal_segmentation:.2%}",
        f"{found.equal_depth:.2%}",
        f"{found.object_levels:.1f}",
        "" if found.feature_share is None else f"{found.feature_share:.0%}",
        f"FAILED: {', '.join(faults)}" if faults else "",
    ).rstrip()


def captioned(picture: Array, caption: str) -> Array:
    image = Image.fromarray(np.pad(picture, ((_CAPTION_HEIGHT, 0), (0, 2), (0, 0))))
    ImageDraw.Draw(image).text((2, 1), caption)
    return np.asarray(image)


def save_side_by_side(real: Mapping[str, Array], ours: Mapping[str, Array], path: Path) -> None:
    difference = np.minimum(_GAIN * agreement.levels_apart(real["color"], ours["color"]), 255)
    wrong = np.zeros_like(real["color"])
    wrong[(real["segmentation"] != ours["segmentation"]).any(axis=-1), 0] = 255
    wrong[~agreement.depth_agrees(real["depth"], ours["depth"]), 1] = 255
    panels = {
        "OpenGL": real["color"],
        "Kiln": ours["color"],
        f"difference x{_GAIN}": difference.astype(np.uint8),
        "red: segment, green: depth": wrong,
    }
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(np.hstack([captioned(each, name) for name, each in panels.items()])).save(path)
