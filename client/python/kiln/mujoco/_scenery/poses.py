"""Chooses the way by which the geoms' poses come, and gives bodies to those that have moved."""

from __future__ import annotations

import sys
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.extend import Source
from kiln.mujoco._device import Device
from kiln.mujoco._fields import Layout
from kiln.mujoco._scenery.scene import SceneryScene
from kiln.mujoco._scenery.slabs import Slabs
from kiln.mujoco._world_mask import WorldMask

if TYPE_CHECKING:
    from kiln.mujoco._scenery.gatherer import Gatherer

ARRAYS = ("geom_xpos", "geom_xquat", "geom_xmat")
"""Those of the data that this takes. Data has the first, and one of the others."""


class Stage(Protocol):
    """What one launch takes of the geoms' poses."""

    def send(self, geoms: Mapping[str, Source], stream: object, /) -> dict[kiln.Buffer, Source]:
        """Gives what the stream is to copy before the launch."""

    def dispatch(self, worlds: WorldMask, /, *, is_on_stream: bool) -> None:
        """On a stream, a fixed geom that has moved takes a place in the scene's `room`."""


class GeomPoses:
    """Warp compares its own arrays if they are large. All others are copied by slabs."""

    def __init__(self, device: Device, scene: SceneryScene) -> None:
        self._device, self._scene = device, scene
        self._slabs = Slabs(device, scene)
        self._gatherer: Gatherer | None = None

    def update(
        self,
        geoms: Mapping[str, Source],
        layouts: Mapping[str, Layout],
        worlds: WorldMask,
        place: Hashable,
    ) -> None:
        """Poses the geoms in the chosen worlds. `place` is what `warp_place` gives."""
        self._scene.settle()
        if worlds.is_all and (gatherer := self._gatherer_for(layouts, place)):
            if self._give_bodies(gatherer.compare(geoms)):
                gatherer.compare(geoms)
            gatherer.dispatch(worlds, is_on_stream=False)
            return
        self._slabs.take(geoms, layouts, worlds)
        if self._give_bodies(self._scene.moved.numpy()):
            self._slabs.take(geoms, layouts, worlds)

    def look(
        self, geoms: Mapping[str, Source], layouts: Mapping[str, Layout], worlds: WorldMask
    ) -> None:
        """Only gives the bodies, so the data need not be worked out. It can be beside a capture."""
        self._scene.settle()
        self._slabs.compare(geoms, layouts, worlds)
        self._give_bodies(self._scene.moved.numpy())

    def stages(self, layouts: Mapping[str, Layout], place: Hashable, sensors: int) -> list[Stage]:
        """Those of a stream, for which this makes room."""
        gatherer = self._gatherer_for(layouts, place)
        self._scene.make_room(sensors, may_be_whole=gatherer is None)
        return [gatherer] if gatherer else [*self._slabs.of(layouts)]

    def _give_bodies(self, moved: NDArray[np.uint8]) -> bool:
        new = np.flatnonzero(moved.astype(bool) & (self._scene.numbering.of_geoms < 0)).tolist()
        self._scene.bodies_of(new)
        return bool(new)

    def _gatherer_for(self, layouts: Mapping[str, Layout], place: Hashable) -> Gatherer | None:
        if place is None or self._scene.has_whole_room or len(self._slabs.of(layouts)) == 1:
            return None
        if any(each.shape[0] == 1 for each in layouts.values()) or place != self._own_place():
            return None
        if self._gatherer is None:
            from kiln.mujoco._scenery.gatherer import Gatherer  # noqa: PLC0415 (it needs Warp)

            self._gatherer = Gatherer(self._device, self._scene)
        return self._gatherer

    def _own_place(self) -> Hashable:
        """The DLPack device on which this process can use the session's buffers, if any."""
        try:
            is_shared = self._device.session.uses_shared_memory
            return self._scene.moved.__dlpack_device__() if is_shared else None
        except kiln.Error as error:
            if error.code != "FAILED_PRECONDITION":  # Which says that it cannot see that GPU.
                raise
            return None


def warp_place(
    arrays: Mapping[str, kiln.Data], stream: object = None, *, is_captured: bool = False
) -> Hashable:
    """The DLPack device of the geoms' arrays, if Warp can read them on that stream; else None."""
    if (wp := sys.modules.get("warp")) is None:
        return None
    positions, rotations = (arrays[name] for name in ARRAYS if name in arrays)
    for each in (positions, rotations):
        if not isinstance(each, wp.array) or each.device != positions.device:
            return None
        if each.device.is_cpu and each.numpy().dtype != np.float32:  # The host converts those.
            return None
    device = positions.device
    if stream is None:
        is_usable = not device.is_capturing
    else:
        is_own = isinstance(stream, wp.Stream) and stream.device == device
        is_usable = is_own and (not is_captured or stream in device.captures)
    return positions.__dlpack_device__() if is_usable else None
