"""A scene whose fixed geoms have no bodies, until they need them."""

import functools
from collections.abc import Sequence
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import layouts
from kiln.mujoco import _bodies
from kiln.mujoco._bodies import NONE
from kiln.mujoco._device import Device
from kiln.mujoco._scene import ModelScene

# A stream cannot widen a buffer, so that is done ahead wherever it takes no more than this.
MOST_SPARE_BYTES = 128 << 20

TOO_MANY = (
    f", which fails if a stream moves more than {layouts.SPARSE_POSE_COLUMNS} of the fixed_geoms "
    "in one world: give update such data once, or name those that may move to geom_body"
)
"""The remark of a kernel that fills the room."""

# As scenery.slang has it.
_REST = np.dtype(
    [("pose", layouts.POSE), ("tolerance", "f4"), ("instance", "i4"), ("column", "i4")]
)
# About what a sensor takes, in each world, for an instance that may move.
_SLOT_BYTES = 250
# The buffers whose values an instance keeps when it gets a body.
_KEPT = ("scales", "sizes", "colors", "visible", "meshes", "materials", "classic_surfaces")
# A simulator that works in float32 puts a geom a few roundings from where MuJoCo does. This is a
# fraction of the lengths that it sums to get there.
_ROUNDING = 2.0**-21


class SceneryScene(ModelScene):
    """A fixed geom is an instance with no body, and has no row of poses.

    It gets a body for good once one is asked for. Its instance is then added again, at its index.
    """

    rests: kiln.Buffer
    """scenery.slang's `Rest` for each geom."""
    geoms_of_bodies: kiln.Buffer
    """`Bodies.geoms`, and then `NONE`."""
    moved: kiln.Buffer
    """A byte for each geom, which a comparison sets for good."""
    has_room = False
    """Whether streams can move geoms that have no body: a few in each world, by `sparse_poses`."""
    has_whole_room = False
    """Whether they can move all, by `local_poses`."""
    no_room: dict[str, kiln.Buffer]
    """In place of `room`, for a kernel that is to move none."""

    def __init__(
        self,
        device: Device,
        model: mujoco.MjModel,
        worlds: int,
        fixed: NDArray[np.bool_],
        **options: Any,  # noqa: ANN401
    ) -> None:
        """It is whole after `settle`, which must follow the first geoms."""
        super().__init__(device, model, worlds, fixed, **options)
        self._device = device
        self._rests = _rests_of(model)
        self.rests = device.session.buffer(shape=self._rests.nbytes, dtype=np.uint8, label="rests")
        geoms = self.numbering.geoms + [NONE] * np.count_nonzero(fixed)
        self.geoms_of_bodies = device.session.buffer(np.array(geoms, np.int32))
        self.moved = device.session.buffer(shape=model.ngeom, dtype=np.uint8, label="moved geoms")
        self.no_room = {"sparse": device.empty, "whole": device.empty}
        # The instances that have no body, each with the way to add it again.
        self._unattached: dict[int, tuple[kiln.Instance, functools.partial[kiln.Instance]]] = {}
        # Copies of the per-world buffers, while instances are added again, which resets those.
        self._saved: dict[str, kiln.Buffer] = {}
        # The geoms whose bodies the device does not know of yet.
        self._unsettled: list[int] | None = list(self.numbering.geoms)
        self._has_settled = False

    @functools.cached_property
    def poses(self) -> kiln.Buffer:
        """As `Scene.poses`. From now on all geoms have bodies."""
        self.bodies_of(range(len(self._rests)))
        return self.world_buffer("poses", self.bodies)

    @property
    def local_poses(self) -> kiln.WorldBuffer:
        """As `Scene.local_poses`. From now on all geoms have bodies, which these are poses on."""
        self.bodies_of(range(len(self._rests)))
        return super().local_poses

    def release(self) -> None:
        super().release()
        for buffer in (self.rests, self.geoms_of_bodies, self.moved):
            buffer.release()
        self._unattached, self._saved = {}, {}

    def narrow(self, name: str, columns: int) -> kiln.Buffer:
        return self.world_buffer(name, max(columns, 1))

    def add_geom(self, geom: int, add: functools.partial[kiln.Instance]) -> kiln.Instance:
        if self.numbering.of_geoms[geom] != NONE:
            return super().add_geom(geom, add)
        pose = self._rests["pose"][geom]
        instance = add(self, position=pose["position"], quat_wxyz=pose["quat_wxyz"])
        self._rests["instance"][geom] = instance.index
        self._unattached[geom] = instance, add
        return instance

    def bodies_of(self, geoms: Sequence[int]) -> list[int]:
        """If it gives any, it waits. If it raises, it can be called again."""
        numbering = self.numbering
        self.settle()
        if new := [geom for geom in dict.fromkeys(geoms) if numbering.of_geoms[geom] == NONE]:
            self._start_bodies(new)
            numbering.give(new)
            self._unsettled = new
            self.settle()
        return super().bodies_of(geoms)

    def _start_bodies(self, geoms: list[int]) -> None:
        """Gives the next bodies the poses that those geoms have."""
        first, poses = self.numbering.given, self.own_poses()
        if poses.shape[1] < first + len(geoms):  # Each widening has graphs captured again.
            poses = self.narrow("poses", max(first + len(geoms), first * 5 // 4))
        self.geoms_of_bodies.write(np.array(geoms, np.int32), offset=len(self.numbering.geoms))
        args = {"worlds": self.worlds, "first_body": first, "poses": poses}
        args |= self._device.upload(rests=self._rests[geoms]) | {"room": self.room()}
        self._device.dispatch("scenery.slang", "start_bodies", self.worlds * len(geoms), args)
        self._device.session.wait()

    def geom_columns(self) -> int:
        """Those of `own_poses` that are for geoms. Some may be spare."""
        return self.own_poses().shape[1] - self.numbering.first_geom

    def make_room(self, sensors: int, *, may_be_whole: bool) -> None:
        """For streams that draw so many. Only the first call counts."""
        if self.has_room:
            return
        slots = len(self._unattached) * max(sensors, 1)
        world_bytes = self._instances() * layouts.POSE.itemsize + slots * _SLOT_BYTES
        is_cheap = self.worlds * world_bytes <= MOST_SPARE_BYTES
        is_needed = len(self._unattached) > layouts.SPARSE_POSE_COLUMNS
        self.has_room, self.has_whole_room = True, may_be_whole and is_cheap and is_needed

    def _instances(self) -> int:
        """Up to the last that was added for a fixed geom."""
        return int(self._rests["instance"].max()) + 1

    def room(self) -> dict[str, kiln.Buffer]:
        """For a kernel: scenery.slang's `Room`."""
        if self.has_whole_room:
            return self.no_room | {"whole": self.narrow("local_poses", self._instances())}
        return self.no_room | (
            {"sparse": self.sparse_poses.view(np.uint8)} if self.has_room else {}
        )

    def settle(self) -> None:
        """Puts on their bodies the geoms that have been given one, unless a fault comes between."""
        if (given := self._unsettled) is None:
            return
        session = self._device.session
        if geoms := [geom for geom in given if geom in self._unattached]:
            self._save_columns(min(self._unattached[geom][0].index for geom in geoms))
        for geom in geoms:
            self._attach(geom)
        for name, saved in self._saved.items():
            session.copy(saved, self.world_buffers[name])
        self._rests["column"][given] = self.numbering.of_geoms[given] - self.numbering.first_geom
        # Each of many calls for one geom must not write them all.
        first, last = (min(given), max(given)) if self._has_settled else (0, len(self._rests) - 1)
        rows = self._rests[first : last + 1].view(np.uint8)
        self.rests.write(rows, offset=first * _REST.itemsize)
        session.wait()
        self._saved, self._unsettled, self._has_settled = {}, None, True

    def _attach(self, geom: int) -> None:
        """The new instance takes the lowest free index, which is that of the old."""
        instance, add = self._unattached[geom]
        for buffer, keyword in (("meshes", "mesh"), ("materials", "material")):
            if buffer in self._saved and keyword in add.keywords:
                self.index_of(add.keywords[keyword])  # So it keeps the number that was saved.
        _remove(instance)
        add(self, body=int(self.numbering.of_geoms[geom]))
        del self._unattached[geom]

    def _save_columns(self, first_instance: int) -> None:
        session = self._device.session
        for name in _KEPT:
            buffer = self.world_buffers.get(name)
            if buffer is not None and buffer.shape[1] > first_instance and name not in self._saved:
                saved = session.buffer(shape=buffer.shape, dtype=buffer.dtype, label=name)
                session.copy(buffer, saved).wait()
                self._saved[name] = saved


def _remove(instance: kiln.Instance) -> None:
    """A call that failed may have done so already."""
    try:
        instance.remove()
    except kiln.Error as error:
        if error.code != "NOT_FOUND":
            raise


def _rests_of(model: mujoco.MjModel) -> NDArray[np.void]:
    data, quats = _bodies.at_rest(model), np.empty((model.ngeom, 4))
    for quat, matrix in zip(quats, data.geom_xmat, strict=True):
        mujoco.mju_mat2Quat(quat, matrix)
    reach = np.linalg.norm(model.body_pos, axis=1)
    for body in range(1, model.nbody):  # A parent comes before its children.
        reach[body] += reach[model.body_parentid[body]]
    rests = np.empty(model.ngeom, _REST)
    rests["pose"]["position"], rests["pose"]["quat_wxyz"] = data.geom_xpos, quats
    rests["tolerance"] = _ROUNDING * (
        reach[model.geom_bodyid] + np.linalg.norm(model.geom_pos, axis=1)
    )
    rests["instance"] = rests["column"] = NONE
    return rests
