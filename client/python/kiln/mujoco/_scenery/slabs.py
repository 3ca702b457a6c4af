"""Takes the geoms' poses a slab of worlds at a time, and finds the fixed geoms that have moved."""

import dataclasses
import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

import kiln
from kiln import layouts
from kiln.extend import GpuTensor, Source
from kiln.mujoco._device import NEEDS_KINEMATICS, Device
from kiln.mujoco._fields import Layout
from kiln.mujoco._scenery.scene import SceneryScene
from kiln.mujoco._world_mask import WorldMask

ARRAYS = ("geom_xpos", "geom_xquat", "geom_xmat")
"""Those of the data that come by slabs."""

# Each slab from a GPU costs two changes of its context.
MOST_BYTES = 32 << 20

_ALIGNMENT_BYTES = 16
_MOST_GEOM_BYTES = 4 * (3 + 9)
_TOO_MANY = (
    f", which fails if a replay moves more than {layouts.SPARSE_POSE_COLUMNS} fixed geoms in one "
    "world: call update once, or first geom_body for each that may move"
)


class Slab(NamedTuple):
    worlds: range
    arrays: tuple[tuple[str, Layout], ...]
    """As the data has them: with a row for every world, or one for all."""


class Slabs:
    """All slabs pass through one buffer. Replays then put what has moved in `sparse_poses`."""

    def __init__(self, device: Device, scene: SceneryScene) -> None:
        self._device, self._scene = device, scene
        self._geoms = len(scene.numbering.of_geoms)
        row_bytes = self._geoms * _MOST_GEOM_BYTES
        self._size_bytes = max(min(MOST_BYTES, scene.worlds * row_bytes), row_bytes)
        size_bytes = self._size_bytes + _ALIGNMENT_BYTES
        self._buffer = device.session.buffer(shape=size_bytes, dtype=np.uint8, label="geoms' poses")
        # A byte for each geom, which stays set.
        self._moved = device.session.buffer(shape=self._geoms, dtype=np.uint8, label="moved geoms")

    def of(self, arrays: Mapping[str, Layout]) -> list[Slab]:
        """Those that cover all worlds of some data's arrays, of which it takes `ARRAYS`."""
        own = tuple((name, arrays[name]) for name in ARRAYS if name in arrays)
        worlds = self._scene.worlds
        row_bytes = sum(each.nbytes // each.shape[0] for _, each in own)
        is_one_for_all = all(each.shape[0] == 1 for _, each in own)
        rows = worlds if is_one_for_all else self._size_bytes // row_bytes
        return [Slab(range(worlds)[first : first + rows], own) for first in range(0, worlds, rows)]

    def update(
        self, sources: Mapping[str, Source], arrays: Mapping[str, Layout], worlds: WorldMask
    ) -> None:
        """Poses the geoms in the chosen worlds, and gives bodies to those that have moved."""
        self._scene.settle()
        self._take(sources, arrays, worlds)
        has_no_body = self._scene.numbering.of_geoms < 0
        if moved := np.flatnonzero(self._moved.numpy().astype(bool) & has_no_body).tolist():
            self._scene.bodies_of(moved)
            self._take(sources, arrays, worlds)

    def _take(
        self, sources: Mapping[str, Source], arrays: Mapping[str, Layout], worlds: WorldMask
    ) -> None:
        for slab in self.of(arrays):
            self._buffer.write_parts(
                zip(self._starts(slab), self._rows(slab, sources), strict=True)
            )
            self.dispatch(slab, worlds, is_replay=False)

    def inputs(self, slab: Slab, sources: Mapping[str, Source]) -> dict[kiln.Buffer, Source]:
        """What a stream is to copy before `dispatch`."""
        return dict(zip(self._parts(slab), self._rows(slab, sources), strict=True))

    def dispatch(self, slab: Slab, worlds: WorldMask, *, is_replay: bool) -> None:
        device, scene, rows = self._device, self._scene, len(slab.worlds)
        scene.has_sparse_poses |= is_replay
        arrays = dict.fromkeys(ARRAYS, device.empty)
        arrays |= zip((name for name, _ in slab.arrays), self._parts(slab), strict=True)
        place = {"first_world": slab.worlds.start, "rows": rows, "geoms": self._geoms}
        common = {"slab": {"worlds": worlds.argument, **place, **arrays}}
        poses, sparse = scene.own_poses(), scene.own_sparse_poses()

        if columns := poses.shape[1] - scene.numbering.first_geom:
            args = {"first_body": scene.numbering.first_geom, "poses": poses}
            args |= common | {"geoms_of_bodies": scene.geoms_of_bodies}
            device.dispatch("scenery.slang", "pose_geoms", rows * columns, args, NEEDS_KINEMATICS)
        if scene.has_sparse_poses:
            threads = rows * layouts.SPARSE_POSE_COLUMNS
            device.dispatch("scenery.slang", "clear_sparse", threads, common | {"sparse": sparse})
        if not is_replay and all(each.shape[0] == 1 for _, each in slab.arrays):
            rows, every = 1, WorldMask(device, 1).argument  # One world then stands for all.
            common = {"slab": common["slab"] | {"worlds": every, "rows": rows}}
        args = common | {"rests": scene.rests, "moved": self._moved}
        args["sparse"] = sparse if is_replay else device.empty
        device.dispatch("scenery.slang", "compare_geoms", rows * self._geoms, args, _TOO_MANY)

    @staticmethod
    def _sizes(slab: Slab) -> list[int]:
        rows = len(slab.worlds)
        return [each.nbytes // each.shape[0] * min(each.shape[0], rows) for _, each in slab.arrays]

    def _starts(self, slab: Slab) -> list[int]:
        """Of the positions, and of the rotations."""
        return [0, math.ceil(self._sizes(slab)[0] / _ALIGNMENT_BYTES) * _ALIGNMENT_BYTES]

    def _parts(self, slab: Slab) -> list[kiln.Buffer]:
        spans = zip(self._starts(slab), self._sizes(slab), strict=True)
        return [self._buffer[start : start + size] for start, size in spans]

    def _rows(self, slab: Slab, sources: Mapping[str, Source]) -> list[Source]:
        """The bytes of the slab's worlds."""
        found: list[Source] = []
        for (name, layout), size in zip(slab.arrays, self._sizes(slab), strict=True):
            source, first = sources[name], slab.worlds.start if layout.shape[0] > 1 else 0
            if isinstance(source, GpuTensor):
                address = source.address + first * (layout.nbytes // layout.shape[0])
                byte = np.dtype(np.uint8)
                found.append(
                    dataclasses.replace(source, address=address, shape=(size,), dtype=byte)
                )
            else:
                rows = source.reshape(layout.shape)[first : first + len(slab.worlds)]
                found.append(np.asarray(rows, np.float32).ravel().view(np.uint8))
        return found
