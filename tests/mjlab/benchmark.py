"""Steps a second of mjlab's camera tasks, with Kiln and with mjlab's own renderer.

`./dev bench mjlab`. Both start from one seed, and a row counts only if their first pictures agree.
"""

import argparse
import contextlib
import io
import time

import mjlab.tasks  # noqa: F401
import torch
from mjlab.envs import ManagerBasedRlEnv
from mjlab.tasks.registry import load_env_cfg

import kiln.mjlab

_TASKS = ("Mjlab-Lift-Cube-Yam-Rgb", "Mjlab-Lift-Cube-Yam-Depth", "Mjlab-Multi-Cube-Seg-Yam")
_DEVICE = "cuda:0" if torch.cuda.is_available() else "cpu"
_LEVELS = 255


def _measure(task: str, worlds: int, size: int, steps: int) -> tuple[float, torch.Tensor]:
    """The best rate of three turns, and the first observation, whose values are from 0 to 1."""
    cfg = load_env_cfg(task)
    cfg.scene.num_envs, cfg.seed = worlds, 0
    (camera,) = (each for each in cfg.scene.sensors if hasattr(each, "data_types"))
    camera.width = camera.height = size
    with contextlib.redirect_stdout(io.StringIO()):
        env = ManagerBasedRlEnv(cfg, _DEVICE)
    first = env.reset()[0]["camera"].clone()
    action = torch.zeros(worlds, env.action_manager.total_action_dim, device=_DEVICE)
    seconds = []
    for _ in range(3):
        start = time.perf_counter()
        for _ in range(steps):
            pictures = env.step(action)[0]["camera"]
        pictures.sum().item()  # Waits for the GPU.
        seconds.append(time.perf_counter() - start)
    env.close()
    return worlds * steps / min(seconds), first


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", nargs="+", default=_TASKS)
    parser.add_argument("--sizes", nargs="+", type=int, default=[32, 128], help="theirs is 32")
    parser.add_argument("--worlds", type=int, default=1024)
    parser.add_argument("--steps", type=int, default=20)
    arguments = parser.parse_args()
    for task in arguments.tasks:
        for size in arguments.sizes:
            work = (task, arguments.worlds, size, arguments.steps)
            kiln.mjlab.uninstall()
            theirs, their_pictures = _measure(*work)
            kiln.mjlab.install()
            ours, our_pictures = _measure(*work)
            levels = _LEVELS * (our_pictures - their_pictures).abs().mean().item()
            if not levels < 1:
                raise SystemExit(f"{task}'s pictures are {levels:.2f} levels apart")
            print(
                f"{task} at {size}x{size}: {ours:,.0f} steps/s against {theirs:,.0f}, "
                f"{ours / theirs:.2f} times; {levels:.3f} levels apart"
            )


if __name__ == "__main__":
    main()
