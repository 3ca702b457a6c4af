"""Compares Kiln's pictures with those of Newton's `SensorCamera`.

As a program it prints the table of docs/newton.md, and with a path saves the pairs there.
"""

import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import newton
import numpy as np
import warp as wp
from newton.sensors import SensorCamera
from numpy.typing import NDArray
from PIL import Image

import kiln
import kiln.newton
from tests.newton import models

Pictures = dict[str, NDArray[Any]]

SIZE = (96, 72)
OUTPUTS = ("color", "depth", "label")
NOTHING = 0xFFFFFFFF
# Each configuration costs Newton a compile, so there are few.
DEFAULT = SensorCamera.RenderConfig()
RICH = SensorCamera.RenderConfig(enable_shadows=True, enable_textures=True)

CASES: dict[str, tuple[Callable[[], newton.Model], SensorCamera.RenderConfig]] = {
    "every type of shape": (models.every_shape, DEFAULT),
    "the same with a sun and shadows": (models.every_shape, RICH),
    "worlds and lenses that differ": (models.unlike_worlds, RICH),
    "Newton's quadruped and ant": (models.robots, RICH),
    "textures": (models.textured, RICH),
    "cloth, soft bodies, visual meshes and particles": (models.deformables, RICH),
}


class Agreement(NamedTuple):
    same_shape: float
    """The share of all pixels. The rest are over those that show the same shape."""
    depth_error: float
    """As a share of the depth. 99.9% are within it."""
    mean_levels: float
    close_colors: float
    """The share that is within 2 levels in each channel."""


class Pair:
    """Both renderers of a model's camera "eye". With shadows, they have the default light."""

    def __init__(
        self,
        session: kiln.Session,
        model: newton.Model,
        config: SensorCamera.RenderConfig = DEFAULT,
        **both: Any,  # noqa: ANN401
    ) -> None:
        self.model, (width, height) = model, SIZE
        self.ours = kiln.newton.Renderer(
            session, model, cameras={"*eye": SIZE}, render_config=config, outputs=OUTPUTS, **both
        )
        self.theirs = SensorCamera(
            model, cameras="*eye", width=width, height=height, default_render_config=config, **both
        )
        if config.enable_shadows:
            self.ours.create_default_light()
            self.theirs.create_default_light()

    def draw(self, state: newton.State | None = None) -> tuple[Pictures, Pictures]:
        """Kiln's and Newton's."""
        state = state or self.model.state()
        self.ours.update(state)
        frame = self.ours.render()["*eye"]
        ours = {name: frame[name].numpy() for name in ("color", "depth")}
        ours["shape"] = self.ours.shape_indices(frame["label"])

        if self.model.bvh_shapes is not None:
            self.model.bvh_refit_shapes(state)
        if self.model.particle_count:
            self.model.bvh_refit_particles(state)
        color, shape = self.theirs.allocate_image_color(), self.theirs.allocate_image_shape_index()
        depth = self.theirs.allocate_image_depth_forward()
        self.theirs.update(
            state, color_image=color, forward_depth_image=depth, shape_index_image=shape
        )
        rgb = color.numpy()[..., np.newaxis].view(np.uint8)[..., :3].copy()
        return ours, {"color": rgb, "depth": depth.numpy().copy(), "shape": shape.numpy().copy()}


def measure(ours: Pictures, theirs: Pictures) -> Agreement:
    same = ours["shape"] == theirs["shape"]
    shown = same & (theirs["shape"] != NOTHING)
    levels = np.abs(ours["color"].astype(int) - theirs["color"])[shown]
    depth_error = np.quantile(np.abs(ours["depth"][shown] / theirs["depth"][shown] - 1), 0.999)
    close = (levels.max(axis=1) <= 2).mean()  # noqa: PLR2004
    return Agreement(same.mean(), float(depth_error), levels.mean(), close)


def moved(model: newton.Model) -> newton.State:
    """A state in which each body and each particle is a little off its place."""
    state, random = model.state(), np.random.default_rng(0)
    if model.body_count:
        poses = state.body_q.numpy() + random.normal(0, 0.03, (model.body_count, 7))
        poses[:, 3:] /= np.linalg.norm(poses[:, 3:], axis=1, keepdims=True)
        state.body_q.assign(poses)
    if model.particle_count:
        shifts = random.normal(0, 0.01, (model.particle_count, 3))
        state.particle_q.assign(state.particle_q.numpy() + shifts)
    return state


def main() -> None:
    wp.config.log_level = wp.LOG_WARNING
    warnings.simplefilter("ignore", newton.NewtonWarning)
    rows = []
    with kiln.LocalDaemon() as daemon, kiln.connect(daemon.address, "cpu") as session:
        for name, (make, config) in CASES.items():
            model = make()
            ours, theirs = Pair(session, model, config).draw(moved(model))
            same, depth, mean, close = measure(ours, theirs)
            print(f"| {name} | {same:.2%} | {depth:.4%} | {mean:.2f} | {close:.2%} |")
            rows.append(np.hstack([*ours["color"][-2:], *theirs["color"][-2:]]))
    for path in sys.argv[1:]:
        Image.fromarray(np.vstack(rows)).save(path)


if __name__ == "__main__":
    main()
