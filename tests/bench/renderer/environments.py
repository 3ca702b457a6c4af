"""Gymnasium's processes with one world each, against MuJoCo's EGL renderer in each."""

import functools
import os
import time
import warnings
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias

import gymnasium
import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import Renderer
from tests.bench.renderer import agreement
from tests.bench.renderer.run import Row, Run
from tests.bench.renderer.scenes import CAMERA

Picture: TypeAlias = NDArray[np.uint8]
Painter: TypeAlias = Callable[[Run, mujoco.MjModel, mujoco.MjData], Callable[[], Picture]]

_SIZE = 64
_GOAL = 5
_WARM_STEPS = 20
# OpenGL blends translucent geoms, filters textures and wraps them round shapes in its own way.
_MOST_LEVELS_FROM_OPENGL = 25


def _with_kiln(run: Run, model: mujoco.MjModel, data: mujoco.MjData) -> Callable[[], Picture]:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", kiln.KilnWarning)
        renderer = Renderer(run.connect(), model, cameras={CAMERA: (_SIZE, _SIZE)})

    def paint() -> Picture:
        renderer.update(data)
        picture: Picture = renderer.render()[CAMERA]["color"].numpy()[0]
        return picture

    return paint


def _with_egl(_: Run, model: mujoco.MjModel, data: mujoco.MjData) -> Callable[[], Picture]:
    """With none of what Kiln leaves out here: sites, shadows, reflections and multisampling."""
    model.vis.quality.offsamples = 0
    model.vis.quality.shadowsize = 0
    renderer = mujoco.Renderer(model, _SIZE, _SIZE)
    options = mujoco.MjvOption()
    options.sitegroup[:] = 0
    for flag in ("SHADOW", "REFLECTION", "SKYBOX", "HAZE"):
        renderer.scene.flags[getattr(mujoco.mjtRndFlag, f"mjRND_{flag}")] = False

    def paint() -> Picture:
        renderer.update_scene(data, CAMERA, options)
        picture: Picture = renderer.render()
        return picture

    return paint


class Kitchen(gymnasium.Env[Picture, NDArray[np.float32]]):
    """A step is one of MuJoCo's physics, and one picture."""

    def __init__(self, run: Run, painter: Painter) -> None:
        self._model = run.model("kitchen")
        self._data = mujoco.MjData(self._model)
        # Not yet: gymnasium also makes one in its own process, only to read these spaces.
        self._start_painter = functools.partial(painter, run, self._model, self._data)
        self.observation_space = gymnasium.spaces.Box(0, 255, (_SIZE, _SIZE, 3), np.uint8)
        self.action_space = gymnasium.spaces.Box(-1, 1, (self._model.nu,))

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Picture, dict[str, Any]]:
        super().reset(seed=seed, options=options)
        mujoco.mj_forward(self._model, self._data)
        self._paint = self._start_painter()
        return self._paint(), {}

    def step(
        self, action: NDArray[np.float32]
    ) -> tuple[Picture, float, bool, bool, dict[str, Any]]:
        self._data.ctrl = action
        mujoco.mj_step(self._model, self._data)
        return self._paint(), 0, False, False, {}


def _step(run: Run, painter: Painter, actions: NDArray[np.float32]) -> tuple[float, Picture]:
    """Steps a second of all the processes together, and their last pictures."""
    makers = [functools.partial(Kitchen, run, painter)] * actions.shape[1]
    envs = gymnasium.vector.AsyncVectorEnv(makers, context="spawn")
    try:
        envs.reset()
        for action in actions[:_WARM_STEPS]:
            envs.step(action)
        start = time.perf_counter()
        for action in actions[_WARM_STEPS:]:
            pictures: Picture = envs.step(action)[0]
        return actions[_WARM_STEPS:, :, 0].size / (time.perf_counter() - start), pictures
    finally:
        envs.close(terminate=True)


def measure(run: Run) -> Iterator[Row]:
    processes, steps = run.scale((32, 300), quick=(2, 2))
    model = run.model("kitchen")
    shape = (_WARM_STEPS + steps, processes, model.nu)
    actions = np.random.default_rng(0).uniform(-1, 1, shape).astype(np.float32)
    rate, pictures = _step(run, _with_kiln, actions)

    data = mujoco.MjData(model)
    mujoco.mj_forward(model, data)
    for action in actions[:, -1]:
        data.ctrl = action
        mujoco.mj_step(model, data)
    with run.connect() as session:
        agreement.check_color(session, model, data, pictures[-1])

    row = Row(f"{processes} AsyncVectorEnv processes", "steps/s", rate)
    if run.has_peer:
        os.environ["MUJOCO_GL"] = "egl"  # For the processes, which import mujoco anew.
        try:
            row.baseline, theirs = _step(run, _with_egl, actions)
            row.baseline_name = "MuJoCo's EGL"
            row.details["levels_apart"] = apart = agreement.mean_levels_apart(pictures, theirs)
            if apart > _MOST_LEVELS_FROM_OPENGL:
                raise agreement.WrongPicturesError(f"colours are {apart:.1f} levels from OpenGL's")
            row.ratio = rate / row.baseline
            row.goal, row.met = f"at least {_GOAL}", row.ratio >= _GOAL
        except Exception as error:  # Kiln's figure is still worth showing.
            row.error = Row.failed(row.work, error).error
    yield row
