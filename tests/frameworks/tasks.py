"""Seeded episodes of each package's tasks, drawn as its users draw them. None knows of Kiln."""

# An environment has only some of these packages, and they have no types.
# ruff: noqa: ANN401, PLC0415

import functools
import importlib
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np

from tests.frameworks.view import Array, View

_SEED = 7
_SIZE = 256
_STEPS = 20


def _metres(model: mujoco.MjModel, depth: Array) -> Array:
    """From the values of OpenGL's depth buffer."""
    near, far = (model.stat.extent * plane for plane in (model.vis.map.znear, model.vis.map.zfar))
    return np.asarray(near / (1 - depth.astype(np.float64) * (1 - near / far)))


def dm_control(task: str) -> Iterator[View]:
    """`task` is DOMAIN-TASK, of the suite."""
    from dm_control import suite

    environment = suite.load(*task.split("-"), task_kwargs={"random": _SEED})
    actions, random = environment.action_spec(), np.random.default_rng(_SEED)

    def view(name: str, size: int, camera: int) -> View:
        render = functools.partial(environment.physics.render, size, size, camera)
        return View(name, render, lambda: render(depth=True), lambda: render(segmentation=True))

    environment.reset()
    yield view("start", 84, 0)
    for _ in range(_STEPS):
        environment.step(random.uniform(-1, 1, actions.shape))
    yield view("later", _SIZE, 0)
    environment.reset()
    yield view("reset, free", 128, -1)
    environment.physics.free()


def _gymnasium_episode(environment: Any) -> Iterator[View]:
    # The kitchen and the mazes hold an environment that has the renderer.
    holders = (environment.unwrapped, *vars(environment.unwrapped).values())
    renderer = next(each.mujoco_renderer for each in holders if hasattr(each, "mujoco_renderer"))

    def depth() -> Array:
        return _metres(renderer.model, renderer.viewer.render("depth_array", renderer.camera_id))

    def segmentation() -> Array:
        # Gymnasium decodes ids in 8 bits, which NumPy 2 refuses. So ask for their colours.
        scene = renderer.viewer.scn
        flags = [int(mujoco.mjtRndFlag.mjRND_SEGMENT), int(mujoco.mjtRndFlag.mjRND_IDCOLOR)]
        scene.flags[flags] = True
        ids = environment.render() @ (1, 2**8, 2**16)
        scene.flags[flags] = False
        objects = np.full((scene.ngeom + 1, 2), -1)
        for geom in scene.geoms[: scene.ngeom]:
            if geom.segid >= 0:
                objects[geom.segid + 1] = geom.objid, geom.objtype
        return objects[np.where(ids <= scene.ngeom, ids, 0)]

    def view(name: str) -> View:
        if renderer.viewer is None:
            environment.render()
        return View(name, environment.render, depth, segmentation)

    environment.action_space.seed(_SEED)
    environment.reset(seed=_SEED)
    yield view("start")
    for _ in range(_STEPS):
        environment.step(environment.action_space.sample())
    yield view("later")
    environment.reset()
    yield view("reset")
    environment.close()


def gymnasium(task: str) -> Iterator[View]:
    make = importlib.import_module("gymnasium").make
    return _gymnasium_episode(make(task, render_mode="rgb_array", width=_SIZE, height=_SIZE))


def robotics(task: str) -> Iterator[View]:
    """Gymnasium-Robotics, whose import registers its tasks."""
    importlib.import_module("gymnasium_robotics")
    return gymnasium(task)


def metaworld(task: str) -> Iterator[View]:
    """`task` is NAME, or NAME@CAMERA."""
    import metaworld

    name, _, camera = task.partition("@")
    environment = metaworld.ALL_V3_ENVIRONMENTS_GOAL_OBSERVABLE[f"{name}-goal-observable"](
        seed=_SEED, render_mode="rgb_array"
    )
    renderer = environment.mujoco_renderer
    renderer.width = renderer.height = _SIZE
    if camera:
        renderer.camera_id = environment.model.camera(camera).id
    return _gymnasium_episode(environment)


def make_robosuite(task: str, **options: Any) -> Any:
    """`task` is NAME, or NAME@ROBOT with a + between robots."""
    import robosuite

    # Before 1.5 it has no seed of its own.
    np.random.seed(_SEED)  # noqa: NPY002
    seed = {} if robosuite.__version__.startswith("1.4") else {"seed": _SEED}
    name, _, robots = task.partition("@")
    # With 1.5's default renderer, a reset leaves the old context to the garbage collector, which
    # then frees the new one's OpenGL objects.
    return robosuite.make(
        name, (robots or "Panda").split("+"), renderer="mujoco", **seed, **options
    )


def _robosuite_episode(environment: Any) -> Iterator[View]:
    def view(name: str, camera: str) -> View:
        render = functools.partial(environment.sim.render, _SIZE, _SIZE, camera_name=camera)

        def segmentation() -> Array:
            return np.asarray(render(segmentation=True)[::-1, :, ::-1])

        def depth() -> Array:
            return _metres(environment.sim.model, render(depth=True)[1][::-1])

        return View(name, lambda: render()[::-1], depth, segmentation)

    random = np.random.default_rng(_SEED)
    environment.reset()
    yield view("start", "agentview")
    for _ in range(_STEPS // 2):
        environment.step(random.uniform(*environment.action_spec))
    wrist = next(name for name in environment.sim.model.camera_names if "eye_in_hand" in name)
    yield view("later, wrist", wrist)
    environment.reset()
    yield view("reset, front", "frontview")
    environment.close()


def robosuite(task: str) -> Iterator[View]:
    return _robosuite_episode(make_robosuite(task, use_camera_obs=False))


def randomized(task: str) -> Iterator[View]:
    """A task of robosuite's, whose textures, lights and cameras change at each reset."""
    from robosuite.wrappers import DomainRandomizationWrapper

    environment = make_robosuite(task, use_camera_obs=False, hard_reset=False)
    return _robosuite_episode(
        DomainRandomizationWrapper(
            environment, seed=_SEED, randomize_dynamics=False, randomize_every_n_steps=0
        )
    )
