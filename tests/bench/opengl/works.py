"""Seeded environments with cameras, and a clock for the time that they spend in rendering."""

# An environment has only one of these packages, and they have no types.
# ruff: noqa: PLC0415

import functools
import time
from collections import Counter
from collections.abc import Callable
from typing import Any, Protocol

import mujoco
import numpy as np

from tests.frameworks import tasks
from tests.frameworks.view import Array


class Clock:
    """Adds up the time in the methods that it watches, which must not call each other."""

    def __init__(self) -> None:
        self._seconds = 0.0
        self.calls: Counter[str] = Counter()

    def watch(self, owner: type, name: str) -> None:
        method: Callable[..., object] = getattr(owner, name)

        @functools.wraps(method)
        def timed(*arguments: object, **keywords: object) -> object:
            self.calls[name] += 1
            start = time.perf_counter()
            try:
                return method(*arguments, **keywords)
            finally:
                self._seconds += time.perf_counter() - start

        setattr(owner, name, timed)

    def lap(self) -> float:
        """The seconds since the last call."""
        seconds, self._seconds = self._seconds, 0
        return seconds


class Work(Protocol):
    """Each method gives the cameras' pictures, as [cameras, height, width, 3]."""

    model: mujoco.MjModel
    data: mujoco.MjData

    def reset(self) -> Array: ...
    def step(self) -> Array: ...
    def draw(self) -> Array: ...


def _check_effects(model: mujoco.MjModel, flags: Array) -> None:
    names = ("mjRND_SHADOW", "mjRND_REFLECTION")
    is_on = [flags[getattr(mujoco.mjtRndFlag, name)] for name in names]
    if not all([*is_on, model.vis.quality.shadowsize, model.vis.quality.offsamples]):
        raise RuntimeError("shadows, reflections and multisampling are not all on")


class Lift:
    """robosuite's, with the Panda and two cameras of 256x256."""

    _CAMERAS = ("agentview", "robot0_eye_in_hand")

    def __init__(self, clock: Clock) -> None:
        from robosuite.utils import binding_utils

        clock.watch(binding_utils.MjSim, "render")
        # These two make and free a reset's renderer.
        clock.watch(binding_utils.MjRenderContext, "__init__")
        clock.watch(binding_utils.MjRenderContext, "__del__")
        self._environment = tasks.make_robosuite(
            "Lift", camera_names=list(self._CAMERAS), ignore_done=True
        )
        self._random = np.random.default_rng(0)

    def _pictures(self, observation: dict[str, Any]) -> Array:
        return np.stack([observation[f"{camera}_image"] for camera in self._CAMERAS])

    def reset(self) -> Array:
        observation = self._environment.reset()
        sim = self._environment.sim
        self.model, self.data = sim.model._model, sim.data._data
        _check_effects(self.model, sim._render_context_offscreen.scn.flags)
        return self._pictures(observation)

    def step(self) -> Array:
        action = self._random.uniform(*self._environment.action_spec)
        return self._pictures(self._environment.step(action)[0])

    def draw(self) -> Array:
        render = self._environment.sim.render
        return np.stack([render(256, 256, camera_name=camera) for camera in self._CAMERAS])


class Walker:
    """dm_control's, with one camera of 84x84."""

    def __init__(self, clock: Clock) -> None:
        from dm_control import suite

        options = {"random": 0, "time_limit": float("inf")}
        self._environment = suite.load("walker", "walk", task_kwargs=options)
        physics = self._environment.physics
        self.model, self.data = physics.model.ptr, physics.data.ptr
        self._random = np.random.default_rng(0)
        clock.watch(type(physics), "render")
        _check_effects(self.model, mujoco.MjvScene(self.model, 1).flags)

    def reset(self) -> Array:
        self._environment.reset()
        return self.draw()

    def step(self) -> Array:
        self._environment.step(self._random.uniform(-1, 1, self.model.nu))
        return self.draw()

    def draw(self) -> Array:
        return np.stack([self._environment.physics.render(84, 84, camera_id=0)])


WORKS: dict[str, Callable[[Clock], Work]] = {"lift": Lift, "walker": Walker}
