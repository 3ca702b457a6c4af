"""Steps a second of mjlab's camera tasks, with Kiln and with mjlab's own renderer.

`./dev bench mjlab` runs this.
"""

import contextlib
import io
import time

import mjlab.tasks  # noqa: F401
import torch
from mjlab.envs import ManagerBasedRlEnv
from mjlab.tasks.registry import load_env_cfg

import kiln.mjlab
from tests.bench import tasks

_TASKS = ("Mjlab-Lift-Cube-Yam-Rgb", "Mjlab-Lift-Cube-Yam-Depth", "Mjlab-Multi-Cube-Seg-Yam")
_DEVICE = "cuda:0" if torch.cuda.is_available() else "cpu"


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


if __name__ == "__main__":
    tasks.compare(kiln.mjlab, _measure, _TASKS, own_size=32)
