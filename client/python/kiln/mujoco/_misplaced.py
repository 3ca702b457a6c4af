"""Refuses arrays that are given by name where they would have no effect."""

import re
from collections.abc import Mapping

import mujoco

from kiln._errors import InvalidArgumentError
from kiln.mujoco import _poses
from kiln.mujoco._fields import Holder

_OF_MODELS_ALONE = frozenset(dir(mujoco.MjModel)) - frozenset(dir(mujoco.MjData))
# The model's fields from which a simulator works out poses.
_OF_KINEMATICS = re.compile(
    r"(body|jnt|geom|cam)_(i?pos|i?quat|axis|pos0|poscom0|mat0|mode|targetbodyid)|cam_bodyid|qpos0"
)


def check(data: Holder, model: Holder) -> None:
    """Takes the arguments of `Renderer.update`."""
    if isinstance(data, Mapping) and (
        names := [name for name in data if str(name).partition(".")[0] in _OF_MODELS_ALONE]
    ):
        raise InvalidArgumentError(
            f"the data has {names}, but a model's fields go in update's second argument"
        )
    if isinstance(model, Mapping):
        of_lights = _poses.FIELDS if _poses.places_lights(data) else ()
        if names := [n for n in model if n in of_lights or _OF_KINEMATICS.fullmatch(str(n))]:
            raise InvalidArgumentError(
                f"to change {names}, change the model and call mj_forward, or its like: the "
                "renderer takes those poses from the data"
            )
