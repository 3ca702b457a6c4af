"""A whole training step with Kiln's pictures, against the same with MuJoCo Warp's own.

A step is one of MuJoCo Warp's physics, two cameras, and a small CNN's forward pass, backward pass
and update. The CNN learns the joints' positions, and its guess sets the next controls.
"""

import itertools
import time
from collections.abc import Iterator, Sequence
from typing import Protocol

import mujoco
import mujoco_warp as mjw
import numpy as np
import torch
import warp as wp
from mujoco_warp._src.collision_driver import MJ_COLLISION_TABLE, CollisionType

import kiln
from kiln.mujoco import Renderer
from tests.bench.renderer import agreement, peer, scenes
from tests.bench.renderer.run import Row, Run

_CAMERAS = (scenes.CAMERA, scenes.WRIST_CAMERA)
_SIZE = 84
_GOAL_WORLDS = 256
_WARM_STEPS = 5
_CONTACTS = 64
_CONSTRAINTS = 192
_ACTION_RADIANS = 0.05
# Where Gymnasium-Robotics starts the arm: over the stove, which the wrist's camera then sees.
_READY_RADIANS = (0.148, -1.768, 1.844, -2.477, 0.26, 0.713, 1.595)
_START_RADIANS = 0.1


def _on_device(model: mujoco.MjModel, worlds: int) -> tuple[mjw.Model, mjw.Data]:
    data = mjw.make_data(model, nworld=worlds, nconmax=_CONTACTS, njmax=_CONSTRAINTS)
    return mjw.put_model(model), data


def _render_context(model: mujoco.MjModel, worlds: int) -> mjw.RenderContext:
    return peer.render_context(model, worlds, _CAMERAS, _SIZE, render_rgb=True, render_depth=False)


class _Physics:
    def __init__(self, model: mujoco.MjModel, worlds: int) -> None:
        self.model, self.data = _on_device(model, worlds)
        self._first_qpos = np.tile(model.qpos0.astype(np.float32), (worlds, 1))
        arm = self._first_qpos[:, : len(_READY_RADIANS)]
        arm[:] = (
            np.random.default_rng(0).uniform(-1, 1, arm.shape) * _START_RADIANS + _READY_RADIANS
        )
        self.restart()
        self.step = peer.Graph(lambda: mjw.step(self.model, self.data))

    def restart(self) -> None:
        self.data.qpos.assign(self._first_qpos)
        for array in (self.data.qvel, self.data.qacc_warmstart, self.data.ctrl):
            array.zero_()


class _Eyes(Protocol):
    def look(self) -> Sequence[torch.Tensor]:
        """Each camera's uint8 `[worlds, height, width, 3]`."""


class _KilnEyes:
    def __init__(self, session: kiln.Session, model: mujoco.MjModel, physics: _Physics) -> None:
        self._data = physics.data
        cameras = dict.fromkeys(_CAMERAS, (_SIZE, _SIZE))
        self._renderer = Renderer(session, model, worlds=physics.data.nworld, cameras=cameras)
        self._views = [
            torch.from_dlpack(camera.outputs["color"]) for camera in self._renderer.cameras.values()
        ]

    def look(self) -> Sequence[torch.Tensor]:
        self._renderer.update(self._data)
        self._renderer.render()
        return self._views


class _WarpEyes:
    """Its channels are blue, green and red, which is all the same to a new CNN."""

    def __init__(self, model: mujoco.MjModel, physics: _Physics) -> None:
        worlds = physics.data.nworld
        context = _render_context(model, worlds)

        def draw() -> None:
            mjw.refit_bvh(physics.model, physics.data, context)
            mjw.render(physics.model, physics.data, context)

        self._draw = peer.Graph(draw)
        packed = wp.to_torch(context.rgb_data.view(wp.int32)).view(torch.uint8)
        self._views: Sequence[torch.Tensor] = packed.view(worlds, len(_CAMERAS), _SIZE, _SIZE, 4)[
            ..., :3
        ].unbind(1)

    def look(self) -> Sequence[torch.Tensor]:
        self._draw()
        return self._views


def _network(outputs: int) -> torch.nn.Module:
    torch.manual_seed(0)
    return torch.nn.Sequential(
        torch.nn.Conv2d(3 * len(_CAMERAS), 16, 8, stride=4),
        torch.nn.ReLU(),
        torch.nn.Conv2d(16, 32, 4, stride=2),
        torch.nn.ReLU(),
        torch.nn.Flatten(),
        torch.nn.Linear(32 * 9 * 9, 256),
        torch.nn.ReLU(),
        torch.nn.Linear(256, outputs),
    )


def _step_ms(physics: _Physics, eyes: _Eyes, steps: int) -> float:
    """The mean, so that steps may overlap. Warp's stream is ordered with PyTorch's."""
    physics.restart()
    controls = wp.to_torch(physics.data.ctrl)
    joints = wp.to_torch(physics.data.qpos)[:, : controls.shape[1]]
    rest = joints.clone()
    network = _network(controls.shape[1]).to(controls.device)
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-3)

    def train(count: int) -> None:
        for _ in range(count):
            physics.step()
            guess = network(torch.cat(tuple(eyes.look()), dim=-1).permute(0, 3, 1, 2) / 255)
            optimizer.zero_grad()
            torch.nn.functional.mse_loss(guess, joints.clone()).backward()
            optimizer.step()
            controls.copy_(rest + _ACTION_RADIANS * guess.detach().tanh())
        wp.synchronize()

    train(_WARM_STEPS)
    start = time.perf_counter()
    train(steps)
    ms = 1e3 * (time.perf_counter() - start) / steps
    if not joints.isfinite().all():
        raise RuntimeError("the physics diverged")
    return ms


def compile_peer(run: Run, stage: str, share: int = 0, shares: int = 1) -> None:
    """Compiles the kernels of one of MuJoCo Warp's functions, or a share of its collisions'."""
    model = run.model("kitchen")
    ours, data = _on_device(model, 1)
    # Each pair of convex types has a kernel, and those take most of the time.
    counts = list(ours.geom_pair_type_count)
    types = itertools.combinations_with_replacement(range(len(mjw.GeomType)), 2)
    convex = [
        index
        for index, pair in enumerate(types)
        if counts[index] and MJ_COLLISION_TABLE.get(pair) == CollisionType.CONVEX
    ]
    for index in set(convex) - set(convex[share::shares]):
        counts[index] = 0
    ours.geom_pair_type_count = tuple(counts)
    if stage == "render":
        mjw.render(ours, data, _render_context(model, 1))
    else:
        getattr(mjw, stage)(ours, data)
    wp.synchronize()


def _measure(run: Run, model: mujoco.MjModel, worlds: int) -> Row:
    steps = run.scale(30, quick=1)
    physics = _Physics(model, worlds)
    with run.connect() as session:
        ours, theirs = _KilnEyes(session, model, physics), _WarpEyes(model, physics)
        our_ms, their_ms = (_step_ms(physics, eyes, steps) for eyes in (ours, theirs))
        details = agreement.compare(
            {"color": torch.stack(tuple(ours.look())).cpu().numpy()},
            {"color": torch.stack(tuple(theirs.look())).flip(-1).cpu().numpy()},
        )
    row = Row(f"a training step in {worlds:,} worlds", "ms", our_ms, their_ms, "MuJoCo Warp")
    row.ratio = their_ms / our_ms
    row.details |= details
    if worlds >= _GOAL_WORLDS:
        row.goal, row.met = "over 1", row.ratio > 1
    return row


def measure(run: Run) -> Iterator[Row]:
    model = run.model("kitchen")
    break_even = None
    for worlds in run.scale([1, 4, 16, 32, 64, 128, 256, 1024, 4096], quick=[2]):
        try:
            row = _measure(run, model, worlds)
        except Exception as error:
            row = Row.failed(f"a training step in {worlds:,} worlds", error)
        break_even = (break_even or worlds) if (row.ratio or 0) > 1 else None
        yield row
    yield Row(
        "the fewest worlds from which that step is faster",
        "worlds",
        break_even,
        goal=f"at most {_GOAL_WORLDS}",
        met=break_even is not None and break_even <= _GOAL_WORLDS,
    )
