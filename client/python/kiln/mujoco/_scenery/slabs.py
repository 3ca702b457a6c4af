"""Takes the geoms' poses a slab of worlds at a time, and finds the fixed geoms that have moved."""

import dataclasses
import functools
import math
from collections.abc import Mapping

import numpy as np

import kiln
from kiln import layouts
from kiln.extend import GpuTensor, Source
from kiln.mujoco._device import NEEDS_KINEMATICS, Device, Entry
from kiln.mujoco._fields import Layout
from kiln.mujoco._scenery.scene import TOO_MANY, SceneryScene
from kiln.mujoco._world_mask import WorldMask

# Each slab from a GPU costs two changes of its context.
MOST_BYTES = 32 << 20

KERNELS = (
    Entry("scenery.slang", "pose_geoms", NEEDS_KINEMATICS),
    Entry("scenery.slang", "compare_geoms", TOO_MANY),
)
"""Those of `Slabs.take`."""

_ALIGNMENT_BYTES = 16
_MOST_GEOM_BYTES = 4 * (3 + 9)


class Slabs:
    """All pass through one buffer. `geoms` and `arrays` are the positions, then the rotations."""

    def __init__(self, device: Device, scene: SceneryScene) -> None:
        self.device, self.scene, self.geoms = device, scene, len(scene.numbering.of_geoms)
        row_bytes = self.geoms * _MOST_GEOM_BYTES
        self._size_bytes = max(min(MOST_BYTES, scene.worlds * row_bytes), row_bytes)
        size_bytes = self._size_bytes + _ALIGNMENT_BYTES
        self.buffer = device.session.buffer(shape=size_bytes, dtype=np.uint8, label="geoms' poses")

    def of(self, arrays: Mapping[str, Layout]) -> list["Slab"]:
        """Those that cover all worlds."""
        own, worlds = tuple(arrays.items()), self.scene.worlds
        row_bytes = sum(each.nbytes // each.shape[0] for _, each in own)
        is_one_for_all = all(each.shape[0] == 1 for _, each in own)
        rows = worlds if is_one_for_all else self._size_bytes // row_bytes
        return [Slab(self, range(worlds)[at : at + rows], own) for at in range(0, worlds, rows)]

    def take(
        self, geoms: Mapping[str, Source], arrays: Mapping[str, Layout], worlds: WorldMask
    ) -> None:
        """Poses the geoms that have bodies, and compares the others."""
        for slab in self.of(arrays):
            slab.write(geoms)
            slab.dispatch(worlds, is_on_stream=False)

    def compare(
        self, geoms: Mapping[str, Source], arrays: Mapping[str, Layout], worlds: WorldMask
    ) -> None:
        for slab in self.of(arrays):
            slab.write(geoms)
            slab.compare(worlds, is_on_stream=False)


@dataclasses.dataclass(frozen=True)
class Slab:
    owner: Slabs
    worlds: range
    arrays: tuple[tuple[str, Layout], ...]
    """As the data has them: with a row for every world, or one for all."""

    def write(self, geoms: Mapping[str, Source]) -> None:
        self.owner.buffer.write_parts(zip(self._starts, self._rows(geoms), strict=True))

    def send(self, geoms: Mapping[str, Source], _stream: object) -> dict[kiln.Buffer, Source]:
        return dict(zip(self._parts, self._rows(geoms), strict=True))

    def dispatch(self, worlds: WorldMask, *, is_on_stream: bool) -> None:
        device, scene, rows = self.owner.device, self.owner.scene, len(self.worlds)
        common = {"slab": self._argument(worlds, rows)}
        if columns := scene.geom_columns():
            args = {"first_body": scene.numbering.first_geom, "poses": scene.own_poses()}
            args |= common | {"geoms_of_bodies": scene.geoms_of_bodies}
            device.dispatch("scenery.slang", "pose_geoms", rows * columns, args, NEEDS_KINEMATICS)
        if scene.has_room:
            places = self.owner.geoms if scene.has_whole_room else layouts.SPARSE_POSE_COLUMNS
            args = common | {"rests": scene.rests, "room": scene.room()}
            device.dispatch("scenery.slang", "clear_room", rows * places, args)
        self.compare(worlds, is_on_stream=is_on_stream)

    def compare(self, worlds: WorldMask, *, is_on_stream: bool) -> None:
        device, scene, rows = self.owner.device, self.owner.scene, len(self.worlds)
        if not is_on_stream and all(each.shape[0] == 1 for _, each in self.arrays):
            rows, worlds = 1, WorldMask(device, 1)  # One world then stands for all.
        args = {"slab": self._argument(worlds, rows), "rests": scene.rests, "moved": scene.moved}
        args["room"] = scene.room() if is_on_stream else scene.no_room
        device.dispatch("scenery.slang", "compare_geoms", rows * self.owner.geoms, args, TOO_MANY)

    def _argument(self, worlds: WorldMask, rows: int) -> dict[str, object]:
        arrays = dict.fromkeys(("geom_xquat", "geom_xmat"), self.owner.device.empty)
        arrays |= zip((name for name, _ in self.arrays), self._parts, strict=True)
        place = {"first_world": self.worlds.start, "rows": rows}
        return {"worlds": worlds.argument, "geoms": self.owner.geoms, **place, **arrays}

    @functools.cached_property
    def _sizes(self) -> list[int]:
        rows = len(self.worlds)
        return [each.nbytes // each.shape[0] * min(each.shape[0], rows) for _, each in self.arrays]

    @property
    def _starts(self) -> list[int]:
        return [0, math.ceil(self._sizes[0] / _ALIGNMENT_BYTES) * _ALIGNMENT_BYTES]

    @functools.cached_property
    def _parts(self) -> list[kiln.Buffer]:
        spans = zip(self._starts, self._sizes, strict=True)
        return [self.owner.buffer[start : start + size] for start, size in spans]

    def _rows(self, geoms: Mapping[str, Source]) -> list[Source]:
        """The bytes of its worlds."""
        found: list[Source] = []
        for (name, layout), size in zip(self.arrays, self._sizes, strict=True):
            source, first = geoms[name], self.worlds.start if layout.shape[0] > 1 else 0
            if isinstance(source, GpuTensor):
                address = source.address + first * (layout.nbytes // layout.shape[0])
                byte = np.dtype(np.uint8)
                found.append(
                    dataclasses.replace(source, address=address, shape=(size,), dtype=byte)
                )
            else:
                rows = source.reshape(layout.shape)[first : first + len(self.worlds)]
                found.append(np.asarray(rows, np.float32).ravel().view(np.uint8))
        return found
