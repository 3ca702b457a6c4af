"""Steps a second of Playground's vision tasks, with Kiln and with MuJoCo Warp's renderer.

`./dev bench jax`. Both start from one seed, and a row counts only if their first pictures agree.
"""

import argparse
import os
import time

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
from mujoco_playground import registry

import kiln.playground

_TASKS = ("CartpoleBalance", "PandaPickCubeCartesian")
_LEVELS = 255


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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=_TASKS)
    parser.add_argument("--sizes", nargs="+", type=int, default=[64, 128], help="theirs is 64")
    parser.add_argument("--worlds", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=20)
    arguments = parser.parse_args()
    for task in arguments.tasks:
        for size in arguments.sizes:
            work = (task, arguments.worlds, size, arguments.steps)
            kiln.playground.uninstall()
            theirs, their_pictures = _measure(*work)
            kiln.playground.install()
            ours, our_pictures = _measure(*work)
            levels = _LEVELS * jnp.abs(our_pictures - their_pictures).mean().item()
            if not levels < 1:
                raise SystemExit(f"{task}'s pictures are {levels:.2f} levels apart")
            print(
                f"{task} at {size}x{size}: {ours:,.0f} steps/s against {theirs:,.0f}, "
                f"{ours / theirs:.2f} times; {levels:.3f} levels apart"
            )


if __name__ == "__main__":
    main()
