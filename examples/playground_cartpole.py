"""Trains MuJoCo Playground's `CartpoleBalance` from pixels, by its own recipe.

`python playground_cartpole.py`. Only the two lines that name `kiln` differ from a run without it.
"""

import argparse
import functools
import time
from collections.abc import Mapping

from brax.training.agents.ppo import networks_vision
from brax.training.agents.ppo import train as ppo
from mujoco_playground import registry, wrapper
from mujoco_playground.config import dm_control_suite_params

import kiln.playground

TASK = "CartpoleBalance"


def train(changes: Mapping[str, int]) -> None:
    recipe = {**dm_control_suite_params.brax_vision_ppo_config(TASK), **changes}
    networks = recipe.pop("network_factory")
    environment, eval_env = (
        registry.load(
            TASK, config_overrides={"vision": True, "vision_config.nworld": recipe[count]}
        )
        for count in ("num_envs", "num_eval_envs")
    )
    start = time.monotonic()

    def report(steps: int, metrics: Mapping[str, float]) -> None:
        reward = metrics["eval/episode_reward"]
        print(f"{time.monotonic() - start:.1f} s: {steps} steps, reward {reward:.2f}", flush=True)

    ppo.train(
        environment=environment,
        eval_env=eval_env,
        network_factory=functools.partial(networks_vision.make_ppo_networks_vision, **networks),
        wrap_env_fn=wrapper.wrap_for_brax_training,
        vision=True,
        progress_fn=report,
        **recipe,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--own-renderer", action="store_true", help="draw with MuJoCo Warp's")
    parser.add_argument("changes", nargs="*", help="to the recipe, such as num_envs=256")
    arguments = parser.parse_args()
    if not arguments.own_renderer:
        kiln.playground.install()
    train({name: int(value) for name, value in (each.split("=") for each in arguments.changes)})


if __name__ == "__main__":
    main()
