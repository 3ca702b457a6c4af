"""How near a view is to the real renderer's, and how near it must be."""

import dataclasses
from collections.abc import Mapping

import numpy as np

from tests.frameworks.view import Array

MEAN_LEVELS = 2
FAR_LEVELS = 16
FAR_SHARE = 0.03
OBJECT_PIXELS = 4
EQUAL_SHARE = 0.99
DEPTH_ERROR = 0.001
# These two let a thing fail that is too small to move the figures of a whole picture.
OBJECT_LEVELS = 12
FEATURE_SHARE = 0.25

_JUDGED_PIXELS = 30
_VISIBLE_LEVELS = 6


@dataclasses.dataclass(frozen=True)
class Agreement:
    """
    Attributes:
        mean_levels: of 255, over all pixels and channels.
        far_share: of pixels, those with a channel more than FAR_LEVELS off.
        equal_segmentation, equal_depth: shares of pixels, the latter to within DEPTH_ERROR.
        missing: the objects, as (id, type), that the segmentation lacks.
        object_levels: the greatest mean over one object's pixels, of those that have enough.
        feature_share: the error where a feature shows, as a share of the change that it makes.
    """

    mean_levels: float
    far_share: float
    equal_segmentation: float
    equal_depth: float
    missing: list[tuple[int, int]]
    object_levels: float
    feature_share: float | None

    def faults(self, far_share: float = FAR_SHARE) -> list[str]:
        passes = {
            "mean": self.mean_levels <= MEAN_LEVELS,
            "far pixels": self.far_share <= far_share,
            "segmentation": self.equal_segmentation >= EQUAL_SHARE,
            "depth": self.equal_depth >= EQUAL_SHARE,
            f"missing {self.missing}": not self.missing,
            "object": self.object_levels <= OBJECT_LEVELS,
            "feature": (self.feature_share or 0) <= FEATURE_SHARE,
        }
        return [name for name, passed in passes.items() if not passed]


def levels_apart(first: Array, second: Array) -> Array:
    return np.asarray(np.abs(first.astype(np.int16) - second))


def depth_agrees(real: Array, ours: Array) -> Array:
    return np.asarray(np.abs(ours - real) <= DEPTH_ERROR * np.abs(real))


def _feature_share(error: Array, real: Array, plain: Array | None) -> float | None:
    if plain is None or plain.shape != real.shape:
        return None
    change = levels_apart(real, plain)
    shows = change.max(axis=-1) >= _VISIBLE_LEVELS
    return float(error[shows].sum() / change[shows].sum()) if shows.any() else None


def measure(
    real: Mapping[str, Array], ours: Mapping[str, Array], plain: Array | None = None
) -> Agreement:
    """`plain` is the real renderer's colour without the feature that this view is for."""
    if any(ours[output].shape != picture.shape for output, picture in real.items()):
        shapes = [{name: array.shape for name, array in each.items()} for each in (ours, real)]
        raise ValueError(f"Kiln drew {shapes[0]}, and OpenGL {shapes[1]}")
    error = levels_apart(real["color"], ours["color"])
    objects, places, counts = np.unique(
        real["segmentation"].reshape(-1, 2), axis=0, return_inverse=True, return_counts=True
    )
    present = set(map(tuple, np.unique(ours["segmentation"].reshape(-1, 2), axis=0).tolist()))
    wanted = map(tuple, objects[counts >= OBJECT_PIXELS].tolist())
    object_means = np.bincount(places.ravel(), error.mean(axis=-1).ravel()) / counts
    return Agreement(
        mean_levels=float(error.mean()),
        far_share=float((error.max(axis=-1) > FAR_LEVELS).mean()),
        equal_segmentation=float((real["segmentation"] == ours["segmentation"]).all(-1).mean()),
        equal_depth=float(depth_agrees(real["depth"], ours["depth"]).mean()),
        missing=[each for each in wanted if each not in present],
        object_levels=float(object_means[counts >= _JUDGED_PIXELS].max(initial=0)),
        feature_share=_feature_share(error, real["color"], plain),
    )
