"""MuJoCo Warp's side of a row. Only a run with the peer imports this."""

import gc
from collections.abc import Callable, Sequence
from typing import Any

import mujoco
import mujoco_warp as mjw
import numpy as np
import warp as wp
from mujoco_warp._src.types import vec6
from numpy.typing import NDArray

from tests.bench.renderer import caster
from tests.bench.renderer.run import median_ms
from tests.bench.renderer.scenes import CAMERA, GROUPS, Poses, States

wp.config.log_level = wp.LOG_WARNING


class Graph:
    """Warp's launches as one CUDA graph, which is how its users run them. It does not wait."""

    def __init__(self, launch: Callable[[], object]) -> None:
        self._launch = launch  # Also keeps alive the arrays that the graph has addresses of.
        self._graph = None
        launch()  # Compiles.
        if wp.get_device().is_cuda:
            gc.collect()  # What an earlier row left would spoil the capture, if freed during it.
            with wp.ScopedCapture() as capture:
                launch()
            self._graph = capture.graph

    def __call__(self) -> None:
        if self._graph is None:
            self._launch()
        else:
            wp.capture_launch(self._graph)


def render_context(
    model: mujoco.MjModel, worlds: int, cameras: Sequence[str], size: int, **options: bool
) -> mjw.RenderContext:
    return mjw.create_render_context(
        model,
        nworld=worlds,
        cam_active=list(cameras),
        cam_res=(size, size),
        enabled_geom_groups=list(GROUPS),
        render_seg=False,
        **options,
    )


def on_device(arrays: States) -> dict[str, wp.array]:
    return {name: wp.array(each, dtype=wp.float32) for name, each in arrays.items()}


def rgb_of(packed: NDArray[Any], size: int) -> NDArray[np.uint8]:
    """`[pictures, size, size, 3]`, from a context's `rgb_data`."""
    return packed.view(np.uint8).reshape(-1, size, size, 4)[..., 2::-1]


class PeerRig:
    """As `Rig`. A frame refits the scene's tree and draws."""

    def __init__(
        self, poses: Poses, worlds: int, size: int, mode: str, rays: Sequence[NDArray[Any]] = ()
    ) -> None:
        """With `rays`, their origins and directions `[worlds, rays, 3]`, it casts those."""
        self._poses = poses
        self._worlds = worlds
        self._size = size
        self._mode = mode
        self._is_colored = mode in ("color", "shadows")
        self._model = mjw.put_model(poses.model)
        self._data = mjw.make_data(poses.model, nworld=worlds, nconmax=1, njmax=1)
        self._context = render_context(
            poses.model,
            worlds,
            [CAMERA],
            size,
            render_rgb=self._is_colored,
            render_depth=True,
            use_textures=self._is_colored,
            use_shadows=mode == "shadows",
        )
        if mode == "lidar":
            directions = caster.lidar_directions().astype(np.float32)
            rays = [np.tile(directions, (worlds, 1, 1))] * 2  # `pose` writes the origins.
        self._rays = [wp.array(each, dtype=wp.vec3, copy=True) for each in rays]
        if rays:
            shape = self._rays[0].shape
            self._excluded = wp.full(shape[1], -1, dtype=wp.int32)
            self._hits = [wp.zeros(shape, dtype=each) for each in (wp.float32, wp.int32, wp.vec3)]
        self.pose(0)
        self._draw = Graph(self._launch)

    def _launch(self) -> None:
        model, data, context = self._model, self._data, self._context
        mjw.refit_bvh(model, data, context)
        if rays := self._rays:
            groups = vec6(*(float(group in GROUPS) for group in range(6)))
            mjw.rays(model, data, *rays, groups, True, self._excluded, *self._hits, context)
        else:
            mjw.render(model, data, context)

    def pose(self, frame: int) -> None:
        for name, array in self._poses.of_frame(frame, self._worlds).items():
            theirs = getattr(self._data, name)
            theirs.assign(array.reshape(*theirs.shape, *theirs.dtype._shape_))
        if self._mode == "lidar":
            camera, origins = self._poses.model.cam(CAMERA).id, self._rays[0]
            wp.launch(_spread, origins.shape, [self._data.cam_xpos, camera, origins])
        wp.synchronize()

    def draw(self) -> None:
        self._draw()
        wp.synchronize()

    def wall_ms(self, frames: int) -> float:
        return median_ms(frames, self.pose, self.draw)

    def pictures(self) -> dict[str, NDArray[Any]]:
        if self._rays:
            ranges = self._hits[0].numpy().clip(0)  # Its misses are -1.
            if self._mode == "lidar":
                ranges = ranges.reshape(self._worlds, -1, caster.LIDAR_COLUMNS)
            return {"range": ranges}
        found = {"depth": self._context.depth_data.numpy().reshape(-1, self._size, self._size)}
        if self._is_colored:
            found["color"] = rgb_of(self._context.rgb_data.numpy(), self._size)
        return found


@wp.kernel(enable_backward=False)  # type: ignore[untyped-decorator]
def _spread(cameras: wp.array2d[wp.vec3], camera: int, origins: wp.array2d[wp.vec3]) -> None:
    world, ray = wp.tid()
    origins[world, ray] = cameras[world, camera]
