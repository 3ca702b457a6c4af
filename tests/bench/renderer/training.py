"""A whole training step with Kiln's pictures, against the same with MuJoCo Warp's own.

A step is two CUDA graphs on one stream. The first has MuJoCo Warp's physics and two cameras, and
the second a small CNN's forward pass, backward pass and update, which learns the joints' positions.
The controls are fixed, so that the physics takes as long whatever the pictures.
"""

import contextlib
import functools
import itertools
import os
import statistics
import time
import traceback
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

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
_GOAL_WORLDS = 64
_GOALS = {4096: 4}
_GOAL_EXTRA_MS = 0.35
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

    def restart(self) -> None:
        self.data.qpos.assign(self._first_qpos)
        for array in (self.data.qvel, self.data.qacc_warmstart):
            array.zero_()
        self.data.ctrl.assign(self._first_qpos[:, : self.data.ctrl.shape[1]] + _ACTION_RADIANS)

    def graph(self, then: Callable[[], object] = lambda: None) -> peer.Graph:
        """A step, and what follows it."""
        return peer.Graph(lambda: (mjw.step(self.model, self.data), then()))


class _KilnEyes:
    def __init__(self, session: kiln.Session, model: mujoco.MjModel, physics: _Physics) -> None:
        self._session, self._data = session, physics.data
        cameras = dict.fromkeys(_CAMERAS, (_SIZE, _SIZE))
        self._renderer = Renderer(session, model, worlds=physics.data.nworld, cameras=cameras)
        outputs = [camera.outputs["color"] for camera in self._renderer.cameras.values()]
        # A stream of -1 leaves the order to the caller.
        self.views = [torch.from_dlpack(each.__dlpack__(stream=-1)) for each in outputs]

    def enqueue(self) -> None:
        self._renderer.enqueue(self._data, wp.get_stream() if wp.get_device().is_cuda else None)

    def render(self) -> None:
        self._renderer.update(self._data)
        self._renderer.render()

    def device_ms(self) -> float:
        """Of its two frames."""
        cameras = self._renderer.cameras.values()
        times = [self._session.render(cameras, timed=True)[0].wait().device_ns for _ in range(5)]
        return statistics.median(each or 0 for each in times) / 1e6


class _WarpEyes:
    """Its channels are blue, green and red, which is all the same to a new CNN."""

    def __init__(self, model: mujoco.MjModel, physics: _Physics) -> None:
        worlds = physics.data.nworld
        self._physics, self._context = physics, _render_context(model, worlds)
        packed = wp.to_torch(self._context.rgb_data.view(wp.int32)).view(torch.uint8)
        self.views = packed.view(worlds, len(_CAMERAS), _SIZE, _SIZE, 4)[..., :3].unbind(1)

    def draw(self) -> None:
        mjw.refit_bvh(self._physics.model, self._physics.data, self._context)
        mjw.render(self._physics.model, self._physics.data, self._context)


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


def _learner(physics: _Physics, views: Sequence[torch.Tensor]) -> Callable[[], None]:
    """A new CNN's step, from each camera's uint8 `[worlds, height, width, 3]`, as one graph."""
    joints = wp.to_torch(physics.data.qpos)[:, : physics.data.ctrl.shape[1]]
    network = _network(joints.shape[1]).to(joints.device)
    optimizer = torch.optim.SGD(network.parameters(), lr=1e-3)

    def learn() -> None:
        guess = network(torch.cat(tuple(views), dim=-1).permute(0, 3, 1, 2) / 255)
        optimizer.zero_grad()
        torch.nn.functional.mse_loss(guess, joints.clone()).backward()
        optimizer.step()

    if not joints.is_cuda:
        return learn
    with torch.cuda.stream(torch.cuda.Stream()):  # PyTorch wants its first turns on such a stream.
        for _ in range(3):
            learn()
    optimizer.zero_grad()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        learn()
    graph.learn = learn  # It keeps the network alive.
    return graph.replay  # type: ignore[no-any-return]


def _step_ms(physics: _Physics, steps: int, *stages: Callable[[], object]) -> float:
    """The least of three means. The host may run ahead, and PyTorch uses Warp's stream."""
    on_gpu, means = wp.get_device().is_cuda, []
    with torch.cuda.stream(wp.stream_to_torch()) if on_gpu else contextlib.nullcontext():
        for count in (_WARM_STEPS, steps, steps, steps):
            physics.restart()
            wp.synchronize()
            start = time.perf_counter()
            for stage in stages * count:
                stage()
            wp.synchronize()
            means.append(1e3 * (time.perf_counter() - start) / count)
    if not np.isfinite(physics.data.qpos.numpy()).all():
        raise RuntimeError("the physics diverged")
    return min(means[1:])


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


def _measure(run: Run, model: mujoco.MjModel, worlds: int) -> Iterator[Row]:
    steps = run.scale(30, quick=1)
    physics = _Physics(model, worlds)
    bare, theirs = physics.graph(), _WarpEyes(model, physics)
    their_ms = _step_ms(physics, steps, physics.graph(theirs.draw), _learner(physics, theirs.views))
    their_pictures = torch.stack(tuple(theirs.views)).flip(-1).cpu().numpy()
    with run.connect() as session:
        ours = _KilnEyes(session, model, physics)
        learn = _learner(physics, ours.views)
        our_ms = _step_ms(physics, steps, physics.graph(ours.enqueue), learn)
        session.check_enqueued()
        our_pictures = torch.stack(tuple(ours.views)).cpu().numpy()
        frames_ms, blind_ms = ours.device_ms(), _step_ms(physics, steps, bare, learn)

    row = Row(f"a training step in {worlds:,} worlds", "ms", our_ms, their_ms, "MuJoCo Warp")
    row.ratio = their_ms / our_ms
    row.details |= agreement.compare({"color": our_pictures}, {"color": their_pictures})
    if least := _GOALS.get(worlds, 1 if worlds >= _GOAL_WORLDS else 0):
        row.goal, row.met = f"over {least}", row.ratio > least
    yield row
    extra_ms = our_ms - blind_ms - frames_ms
    yield Row(
        "that, less the step without pictures and the frames' device time",
        "ms",
        extra_ms,
        goal=f"at most {_GOAL_EXTRA_MS} ms",
        met=extra_ms <= _GOAL_EXTRA_MS,
        details={"without_pictures_ms": blind_ms, "frames_ms": frames_ms},
    )


def _measure_hold(run: Run, model: mujoco.MjModel, worlds: int) -> Iterator[Row]:
    """With `update` and `render` between the two graphs."""
    steps, physics = run.scale(30, quick=1), _Physics(model, worlds)
    bare, times = physics.graph(), []
    stream = wp.get_stream() if wp.get_device().is_cuda else None
    with run.connect() as session:
        ours = _KilnEyes(session, model, physics)
        learn = _learner(physics, ours.views)
        for waiter in (stream, None):
            wait = functools.partial(session.hold_gpu_stream, waiter)
            times.append(_step_ms(physics, steps, bare, ours.render, wait, learn))
        rendered = torch.stack(tuple(ours.views)).cpu()
        ours.enqueue()
        session.wait()
        differing = (
            (torch.stack(tuple(ours.views)).cpu() != rendered).any(-1).double().mean().item()
        )
    if differing:
        raise RuntimeError(f"render and enqueue differ in {differing:.2%} of their pixels")
    work = f"an uncaptured render in {worlds:,} worlds, with a held stream"
    held_ms, waited_ms = times
    yield Row(work, "ms", held_ms, waited_ms, "a wait on the host", waited_ms / held_ms)


def _measure_idle(run: Run, model: mujoco.MjModel, worlds: int) -> Iterator[Row]:
    """What the worker spends on a captured step that nobody replays."""
    seconds, physics = run.scale(5, quick=0.1), _Physics(model, worlds)
    with run.connect() as session:
        ours = _KilnEyes(session, model, physics)
        graph = physics.graph(ours.enqueue)
        graph()
        session.wait()
        (worker,) = (
            a.worker_process
            for a in kiln.list_adapters(run.address)
            if a.uuid == session.adapter.uuid
        )
        time.sleep(1)
        before = _processor_seconds(worker)
        time.sleep(seconds)
        percent = 100 * (_processor_seconds(worker) - before) / seconds
    yield Row(
        "a captured step that is not replayed",
        "% of a core",
        percent,
        goal="under 1",
        met=percent < 1,
    )


def _processor_seconds(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")


def measure(run: Run) -> Iterator[Row]:
    model = run.model("kitchen")
    for function, sizes in (
        (_measure, [1, 16, 32, 64, 256, 1024, 4096]),
        (_measure_hold, [256, 1024, 4096]),
        (_measure_idle, [1]),
    ):
        for worlds in run.scale(sizes, quick=[2]):
            try:
                yield from function(run, model, worlds)
            except Exception as error:
                traceback.print_exc()
                yield Row.failed(f"a training step in {worlds:,} worlds", error)
