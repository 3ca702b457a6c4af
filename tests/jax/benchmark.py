"""Steps a second of Playground's vision tasks, with Kiln and with MuJoCo Warp's renderer.

`./dev bench jax` runs this.
"""

import os
import time

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
from mujoco_playground import registry

import kiln.playground
from tests.bench import tasks

_TASKS = ("CartpoleBalance", "PandaPickCubeCartesian")


def _measure(task: str, worlds: int, size: int, steps: int) -> tuple[float, jax.Array]:
    """The best rate of three scans, and the first observation, whose range is 1."""
    vision = {"vision": True, "vision_config.nworld": worlds, "vision_config.cam_res": (size, size)}
    env = registry.load(task, config_overrides=vision)
    first = jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.PRNGKey(0), worlds))

    def turn(state: object, action: jax.Array) -> tuple[object, jax.Array]:
        after = jax.vmap(env.step)(state, action)
        return after, after.obs["pixels/view_0"].mean()  # So that no picture goes unused.

    actions = jnp.zeros((steps, worlds, env.action_size))
    scan = jax.jit(lambda state: jax.lax.scan(turn, state, actions)[1])
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        scan(first).block_until_ready()
        seconds.append(time.perf_counter() - start)
    return worlds * steps / min(seconds), first.obs["pixels/view_0"]


if __name__ == "__main__":
    tasks.compare(kiln.playground, _measure, _TASKS, own_size=64)
