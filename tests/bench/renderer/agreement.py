"""Whether pictures are right. A row whose pictures are not does not count."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import Renderer
from tests.bench.renderer import caster
from tests.bench.renderer.scenes import CAMERA

# By the names of Kiln's outputs.
Pictures: TypeAlias = Mapping[str, NDArray[Any]]

RELATIVE_DEPTH = 1e-3
LEAST_SHARE = 0.995
MOST_LEVELS = 5

# Of a sample of rays, of which a few may fall either side of an edge.
_SAMPLE_RAYS = 500
_LEAST_SAMPLE_SHARE = 0.98


class WrongPicturesError(Exception):
    """What was drawn is not what should have been."""


def share_of_equal_depths(ours: NDArray[Any], theirs: NDArray[Any]) -> float:
    return float(np.mean(np.abs(ours - theirs) <= RELATIVE_DEPTH * theirs))


def mean_levels_apart(ours: NDArray[np.uint8], theirs: NDArray[np.uint8]) -> float:
    return float(np.mean(np.maximum(ours, theirs) - np.minimum(ours, theirs)))


def compare(ours: Pictures, theirs: Pictures) -> dict[str, float]:
    """How close they are to a peer's, which must be close enough."""
    found = {}
    for name in ours:
        if name == "color":
            found["levels_apart"] = mean_levels_apart(ours[name], theirs[name])
        else:
            found["equal_depths"] = share_of_equal_depths(ours[name], theirs[name])
    if found.get("equal_depths", 1) < LEAST_SHARE or found.get("levels_apart", 0) > MOST_LEVELS:
        raise WrongPicturesError(
            f"{found}, where {LEAST_SHARE} of depths must be equal and colours within {MOST_LEVELS}"
        )
    return found


def check_depth(
    model: mujoco.MjModel, data: mujoco.MjData, directions: NDArray[Any], depth: NDArray[Any]
) -> None:
    """Compares a sample of one world's rays with MuJoCo's caster."""
    sample = np.random.default_rng(0).permutation(depth.size)[:_SAMPLE_RAYS]
    expected, _ = caster.cast(model, data, directions[sample], cull=True)
    flexes = caster.cast_at_flexes(model, data, directions[sample])
    expected = np.where(flexes < np.where(expected, expected, np.inf), flexes, expected)
    check_sample(depth.ravel()[sample], expected)


def check_sample(depths: NDArray[Any], expected: NDArray[Any]) -> None:
    if (share := share_of_equal_depths(depths, expected)) < _LEAST_SAMPLE_SHARE:
        raise WrongPicturesError(f"only {share:.1%} of depths are what mj_ray finds")


def check_color(
    session: kiln.Session, model: mujoco.MjModel, data: mujoco.MjData, color: NDArray[np.uint8]
) -> None:
    """Compares one world's colour with a new renderer's, and that one's depth with mj_ray."""
    height, width, _ = color.shape
    cameras = {CAMERA: (width, height)}
    with Renderer(session, model, cameras=cameras, outputs=("color", "depth")) as new:
        new.update(data)
        frame = new.render()[CAMERA]
        directions = caster.camera_directions(model, data, width, height)
        check_depth(model, data, directions, frame["depth"].numpy())
        if (apart := mean_levels_apart(color, frame["color"].numpy()[0])) > 0.1:  # noqa: PLR2004
            raise WrongPicturesError(f"the colour is {apart:.2f} levels from a new renderer's")
