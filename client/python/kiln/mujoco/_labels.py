"""The numbers by which the `label` output names a model's objects."""

import mujoco
import numpy as np
from numpy.typing import NDArray

_Object = mujoco.mjtObj


def _counts(model: mujoco.MjModel) -> dict[mujoco.mjtObj, int]:
    """In the order of their labels. The unknown object is whatever a user adds."""
    return {
        _Object.mjOBJ_GEOM: model.ngeom,
        _Object.mjOBJ_FLEX: model.nflex,
        _Object.mjOBJ_UNKNOWN: 1,
        _Object.mjOBJ_SKIN: model.nskin,
        _Object.mjOBJ_SITE: model.nsite,
        _Object.mjOBJ_TENDON: model.ntendon,
        _Object.mjOBJ_ACTUATOR: len(model.actuator_trntype),
        _Object.mjOBJ_SENSOR: model.nsensor,
    }


def count(model: mujoco.MjModel) -> int:
    return sum(_counts(model).values())


def first(model: mujoco.MjModel, kind: mujoco.mjtObj) -> int:
    """The label of the object of that kind whose id is 0."""
    counts = _counts(model)
    return sum(list(counts.values())[: list(counts).index(kind)])


def objects(model: mujoco.MjModel) -> NDArray[np.int32]:
    """The id and the kind for each label, and then for the background."""
    pairs = [(each, int(kind)) for kind, count in _counts(model).items() for each in range(count)]
    return np.array([*pairs, (-1, -1)], np.int32)
