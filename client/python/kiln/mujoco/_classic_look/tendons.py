"""A model's spatial tendons."""

from collections.abc import Container, Mapping, Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import _versions
from kiln.mujoco._batch import Batch
from kiln.mujoco._classic_look.groups import in_groups
from kiln.mujoco._classic_look.slots import GeomSlots
from kiln.mujoco._classic_look.surfaces import MATERIAL_FIELDS, Surfaced
from kiln.mujoco._device import NEEDS_KINEMATICS
from kiln.mujoco._fields import Layout
from kiln.mujoco._part import Context, Mover
from kiln.mujoco._world_mask import WorldMask

_Wrap, _Disabled = mujoco.mjtWrap, mujoco.mjtDisableBit

_OF_KERNEL = (
    *("tendon_width", "tendon_rgba", "tendon_matid"),
    # These decide whether it hangs, and whether it shows its limits.
    *(
        "tendon_limited",
        "tendon_range",
        "tendon_margin",
        "tendon_solimp_lim",
        "tendon_lengthspring",
    ),
    *("tendon_stiffness", "tendon_stiffnesspoly", "tendon_damping", "tendon_dampingpoly"),
    *("tendon_frictionloss", "opt.gravity", "opt.disableflags"),
)
_RULES = {
    "gravity_flags": int(_Disabled.mjDSBL_GRAVITY),
    "limit_flags": int(_Disabled.mjDSBL_CONSTRAINT) | int(_Disabled.mjDSBL_LIMIT),
    "shows_limits": _versions.TENDONS_SHOW_LIMITS,
    "damps_only_taut": _versions.DAMPS_ONLY_TAUT_TENDONS,
}
_ON_GEOMS = (int(_Wrap.mjWRAP_SPHERE), int(_Wrap.mjWRAP_CYLINDER))
_AT_POINTS = (int(_Wrap.mjWRAP_SITE), int(_Wrap.mjWRAP_PULLEY))
# A model's arcs share this many slots, so where there are many they are coarser, down to the least.
_ARC_SLOTS, _LEAST_ARC_PIECES = 1024, 8
# The sizes of tendons.slang's `State` and `Point`.
_STATE_BYTES, _POINT_BYTES = 72, 16
_INT32 = np.dtype(np.int32)


def _steps(model: mujoco.MjModel, kinds: Sequence[int]) -> NDArray[Any]:
    """How many of these kinds each tendon's path has."""
    totals, starts = np.cumsum([0, *np.isin(model.wrap_type, kinds)]), model.tendon_adr
    return np.asarray(totals[starts + model.tendon_num] - totals[starts])


def _may_hang(model: mujoco.MjModel) -> NDArray[np.bool_]:
    """Whatever its other fields become."""
    may_hang: NDArray[np.bool_] = model.tendon_num == 2  # noqa: PLR2004
    if not _versions.DRIVEN_TENDONS_HANG:
        drives_tendon = model.actuator_trntype == int(mujoco.mjtTrn.mjTRN_TENDON)
        may_hang[model.actuator_trnid[drives_tendon, 0]] = False
    return may_hang


class Tendons(Surfaced, Mover):
    fields = (*_OF_KERNEL, "tendon_group", *MATERIAL_FIELDS)
    fixed = ("tendon_num", "vis.rgba.constraint")

    def __init__(self, context: Context, slots: GeomSlots, groups: Sequence[int]) -> None:
        super().__init__(context)
        model, session = context.model, context.device.session
        curve_pieces, hanging_step = _versions.tendon_division(model)
        arcs = _steps(model, _ON_GEOMS)
        points = _steps(model, _AT_POINTS) + 2 * arcs  # A fixed tendon has none.
        arc_pieces = min(
            curve_pieces, max(_ARC_SLOTS // max(int(arcs.sum()), 1), _LEAST_ARC_PIECES)
        )
        arc_pieces *= _versions.TENDONS_WRAP_IN_ARCS
        may_hang = _may_hang(model) & (points > 0)
        taut_pieces = np.maximum(points - 1, 0) + arcs * max(arc_pieces - 1, 0)
        pieces = np.where(may_hang, max(curve_pieces, 2), taut_pieces)
        self._slots, self._groups = slots, groups
        ids = np.flatnonzero((pieces > 0) & bool(groups))
        points, pieces = points[ids], pieces[ids]
        first_slots = slots.reserve(mujoco.mjtObj.mjOBJ_TENDON, ids, pieces)
        drawn = [ids, np.cumsum(points) - points, points, first_slots, pieces, may_hang[ids]]

        def per_world(size_bytes: int, label: str) -> kiln.Buffer:
            shape = context.scene.worlds * int(size_bytes)
            return session.buffer(shape=shape, dtype=np.uint8, label=label)

        self._layouts = {
            "ten_wrapadr": Layout((model.ntendon,), _INT32),
            "ten_wrapnum": Layout((model.ntendon,), _INT32),
            "ten_length": Layout((model.ntendon,)),
            "wrap_obj": Layout((model.nwrap, 2), _INT32),
            "wrap_xpos": Layout((model.nwrap, 6)),
        }
        self._threads = context.scene.worlds * len(ids)
        self._argument = {
            "count": model.ntendon,
            **context.device.upload(drawn=np.column_stack(drawn).astype(np.uint32)),
            **context.device.upload(
                are_cylinders=model.geom_type == int(mujoco.mjtGeom.mjGEOM_CYLINDER)
            ),
            "curve_pieces": curve_pieces,
            "hanging_step": hanging_step,
            "most_arc_pieces": arc_pieces,
            "poses": context.scene.poses,
            "strained_rgb": model.vis.rgba.constraint[:3].tolist(),
            "states": per_world(len(ids) * _STATE_BYTES, "tendons"),
            "paths": per_world(points.sum() * _POINT_BYTES, "tendons' paths"),
        }

    def __bool__(self) -> bool:
        return bool(self._threads)

    def _tendons(self, worlds: WorldMask) -> dict[str, object]:
        """For a kernel: tendons.slang's `Tendons`."""
        return self._argument | {"worlds": worlds.argument, "geoms": self._slots.buffer}

    def apply(self, batch: Batch, worlds: WorldMask) -> None:
        if not self:
            return
        device = self._context.device
        args: dict[str, object] = {"tendons": self._tendons(worlds), **_RULES}
        args |= {"materials": self._materials(batch), **batch.on_device(_OF_KERNEL)}
        args |= device.upload(are_shown=in_groups(batch.on_host("tendon_group"), self._groups))
        device.dispatch("tendons.slang", "apply_tendons", self._threads, args)

    def arrays(self, _has: Container[str], /) -> Mapping[str, Layout]:
        return self._layouts

    def move(
        self, _batch: Batch, arrays: Mapping[str, kiln.Buffer], worlds: WorldMask, /
    ) -> kiln.Ticket | None:
        args = {"tendons": self._tendons(worlds), "points": 2 * self._context.model.nwrap}
        args |= {name: arrays[name] for name in self._layouts}
        return self._context.device.dispatch(
            "tendons.slang", "move_tendons", self._threads, args, NEEDS_KINEMATICS
        )
