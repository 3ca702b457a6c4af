"""Compares the geoms' poses in Warp's own context, so that only those that can differ leave it."""

import weakref
from collections.abc import Mapping
from typing import Any

import numpy as np
import warp as wp
from numpy.typing import NDArray

import kiln
from kiln import layouts
from kiln.extend import GpuTensor, Source
from kiln.mujoco._device import NEEDS_KINEMATICS, Device
from kiln.mujoco._scenery import gather_kernels
from kiln.mujoco._scenery.scene import TOO_MANY, SceneryScene
from kiln.mujoco._world_mask import WorldMask


class Gatherer:
    """Has Warp fill buffers of the session's, from which `dispatch` takes the poses.

    Warp allocates nothing, so all of this can be set up beside a capture.
    """

    def __init__(self, device: Device, scene: SceneryScene) -> None:
        self._device, self._scene = device, scene
        session, worlds = device.session, scene.worlds
        shape = (worlds, layouts.SPARSE_POSE_COLUMNS)
        self._counts = session.buffer(shape=worlds, dtype=np.int32)
        size_bytes = int(np.prod(shape)) * layouts.SPARSE_POSE.itemsize
        self._sparse = session.buffer(shape=size_bytes, dtype=np.uint8, label="sparse poses")
        self._target = session.buffer(shape=2, dtype=np.uint64)
        self._poses, self._columns = device.empty, 0

        # They keep alive all that the kernels use.
        buffers = scene.rests, self._target, self._counts, self._sparse, scene.moved
        self._views = [wp.from_dlpack(each) for each in buffers]
        rests, target, counts, sparse, self._moved = self._views
        self._place, self._lasting = counts.device, len(buffers)
        self._args = {
            "rests": self._array(rests.ptr, gather_kernels.Rest, self._moved.shape),
            "target": target,
            "counts": counts,
            "sparse": self._array(sparse.ptr, gather_kernels.SparsePose, shape),
        }

    def fit(self) -> None:
        """Makes room for all geoms that have bodies, also for the replays of earlier captures."""
        scene, session = self._scene, self._device.session
        if (columns := scene.geom_columns()) > self._columns:
            size_bytes = scene.worlds * columns * layouts.POSE.itemsize
            poses = session.buffer(shape=size_bytes, dtype=np.uint8, label="geoms' poses")
            self._views.append(wp.from_dlpack(poses))
            self._target.write(np.array([self._views[-1].ptr, columns], np.uint64))
            session.wait()
            del self._views[self._lasting : -1]
            self._poses, self._columns = poses, columns

    def compare(self, geoms: Mapping[str, Source]) -> NDArray[np.uint8]:
        """Gathers now, and gives `scene.moved`."""
        self.fit()
        wp.synchronize_device(self._place)
        self._launch(geoms, None, self._moved)
        moved: NDArray[np.uint8] = self._moved.numpy()
        return moved

    def send(self, geoms: Mapping[str, Source], stream: wp.Stream) -> dict[kiln.Buffer, Source]:
        """Gathers on the stream, after which there is nothing to copy."""
        if graph := self._place.captures.get(stream):
            # It may be replayed after the renderer's end, and must then fail, but not fault.
            weakref.finalize(graph, len, self._views)
        self._launch(geoms, stream, None)
        return {}

    def dispatch(self, worlds: WorldMask, **_: bool) -> None:
        device, scene = self._device, self._scene
        self.fit()
        common = {"worlds": worlds.argument}
        if self._columns:
            args = {"first_body": scene.numbering.first_geom, "poses": scene.own_poses()}
            args |= common | {"geoms_of_bodies": scene.geoms_of_bodies, "gathered": self._poses}
            threads = scene.worlds * self._columns
            device.dispatch("scenery.slang", "take_poses", threads, args, NEEDS_KINEMATICS)
        if scene.has_room:
            args = common | {"counts": self._counts, "gathered": self._sparse}
            args["sparse"] = scene.room()["sparse"]
            threads = scene.worlds * layouts.SPARSE_POSE_COLUMNS
            device.dispatch("scenery.slang", "take_sparse", threads, args, TOO_MANY)

    def _launch(
        self, geoms: Mapping[str, Source], stream: wp.Stream | None, moved: wp.array | None
    ) -> None:
        worlds, count = self._scene.worlds, len(self._moved)
        positions, rotations = (
            self._array(
                each.address if isinstance(each, GpuTensor) else each.ctypes.data,
                wp.float32,
                (worlds, count, each.nbytes // (worlds * count * each.dtype.itemsize)),
            )
            for each in geoms.values()
        )
        where = {"device": self._place, "stream": stream}
        wp.launch(gather_kernels.clear, worlds, [self._args["counts"]], **where)
        inputs = [positions, rotations, *self._args.values(), moved]
        wp.launch(gather_kernels.gather, (worlds, count), inputs, **where)

    def _array(self, address: int, dtype: Any, shape: tuple[int, ...]) -> wp.array:  # noqa: ANN401
        return wp.array(ptr=address, dtype=dtype, shape=shape, device=self._place)
