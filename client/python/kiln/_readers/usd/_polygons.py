"""The faces of a prim that is not an exact shape. Lists of faces are sorted, with none twice."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kiln._readers.usd._attributes import Indices, Primvar
from kiln._readers.usd._model import LossError

_STEPS_ROUND = 64


@dataclass
class Polygons:
    points: NDArray[np.float32]
    counts: Indices
    corners: Indices
    is_smooth: bool = False
    is_clockwise: bool = False

    def __post_init__(self) -> None:
        if self.counts.min(initial=0) < 0 or self.counts.sum() != len(self.corners):
            raise LossError(f"its faces have {self.counts.sum()} corners, not {len(self.corners)}")
        # As an unsigned number, a negative index is too large too.
        if len(self.corners) and self.corners.view(np.uint64).max() >= len(self.points):
            raise LossError(f"a face names a point that is not among its {len(self.points)}")

    @cached_property
    def _starts(self) -> Indices:
        return np.cumsum(self.counts) - self.counts

    @staticmethod
    def of(points: ArrayLike, faces: ArrayLike, *, is_smooth: bool = False) -> "Polygons":
        """From faces that have the same number of corners."""
        rows = np.asarray(faces, np.int64)
        counts = np.full(len(rows), rows.shape[1])
        return Polygons(np.asarray(points, np.float32), counts, rows.ravel(), is_smooth)

    def elements(self, interpolation: str) -> int:
        """How many values a primvar has."""
        sizes = {"constant": 1, "uniform": len(self.counts), "faceVarying": len(self.corners)}
        return sizes.get(interpolation, len(self.points))

    def _corners_of(self, faces: Indices) -> Indices:
        if len(faces) == len(self.counts):
            return np.arange(len(self.corners))
        counts = self.counts[faces]
        shifts = self._starts[faces] - (np.cumsum(counts) - counts)
        return np.asarray(np.arange(counts.sum()) + np.repeat(shifts, counts))

    def at_corners(self, primvar: Primvar, faces: Indices) -> NDArray[np.float32]:
        match primvar.interpolation:
            case "constant":
                indices = np.zeros(self.counts[faces].sum(), np.int64)
            case "uniform":
                indices = np.repeat(faces, self.counts[faces])
            case "faceVarying":
                indices = self._corners_of(faces)
            case _:
                indices = self.corners[self._corners_of(faces)]
        return primvar.values[indices]

    def centres(self, primvar: Primvar, faces: Indices) -> NDArray[np.float64]:
        """The mean over each of the faces, which must have corners."""
        counts = self.counts[faces]
        sums = np.add.reduceat(self.at_corners(primvar, faces), np.cumsum(counts) - counts)
        return np.asarray(sums / counts[:, None])

    def select(
        self, faces: Indices, primvars: Mapping[str, Primvar]
    ) -> tuple[Indices, dict[str, NDArray[np.float32]]]:
        """Those faces' corners, as indices of the points and primvars that they use."""
        primvars = {"points": Primvar("vertex", self.points), **primvars}
        corners = self.corners[self._corners_of(faces)]
        if all(primvar.interpolation in {"vertex", "varying"} for primvar in primvars.values()):
            if len(faces) == len(self.counts):
                return corners, {name: primvar.values for name, primvar in primvars.items()}
            used, corners = np.unique(corners, return_inverse=True)
            return corners, {name: primvar.values[used] for name, primvar in primvars.items()}
        arrays = {name: self.at_corners(primvar, faces) for name, primvar in primvars.items()}
        return np.arange(len(corners)), arrays


def tapered(top: float, bottom: float, half_length: float, *, is_capsule: bool) -> Polygons:
    """A cylinder or a capsule about Z, whose ends have those radii."""
    if is_capsule:
        # The side touches both spheres at this angle from the pole.
        tangent = np.arccos(np.clip((bottom - top) / max(2 * half_length, 1e-30), -1, 1))
        steps = _STEPS_ROUND // 4
        ends = (top, half_length, 0, tangent), (bottom, -half_length, tangent, np.pi)
        profile = [
            (radius * np.sin(angle), z + radius * np.cos(angle))
            for radius, z, first, last in ends
            for angle in np.linspace(first, last, steps + 1)
        ]
    else:
        profile = [(0, half_length), (top, half_length), (bottom, -half_length), (0, -half_length)]
    angles = np.linspace(0, 2 * np.pi, _STEPS_ROUND, endpoint=False)
    points = [(r * np.cos(angle), r * np.sin(angle), z) for r, z in profile for angle in angles]
    here = np.arange(len(points)).reshape(len(profile), _STEPS_ROUND)
    ahead = np.roll(here, -1, axis=1)
    quads = np.stack([here[1:], ahead[1:], ahead[:-1], here[:-1]], axis=-1)
    return Polygons.of(points, quads.reshape(-1, 4), is_smooth=True)
