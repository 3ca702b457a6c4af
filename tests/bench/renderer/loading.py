"""How long a scene takes to its first frame, once the kernels are cached."""

import time
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import Renderer
from tests.bench.renderer import agreement
from tests.bench.renderer.run import Row, Run, median_ms
from tests.bench.renderer.scenes import CAMERA, Poses

_SIZE = 64
_ROBOT_GOAL_SECONDS = 1
_TRIANGLES_GOAL_SECONDS = 5
_EYE_METRES = 2


def _row(work: str, seconds: float, goal: float) -> Row:
    return Row(work, "s", seconds, goal=f"under {goal} s", met=seconds < goal)


def measure_robot(run: Run) -> Iterator[Row]:
    for scene in run.scale(("g1", "kitchen"), quick=("kitchen",)):
        seconds = _load(run, Poses(run.model(scene), 1))
        yield _row(f"{scene}, from its MjModel to its first frame", seconds, _ROBOT_GOAL_SECONDS)


def _load(run: Run, poses: Poses) -> float:
    data = poses.data(0)
    color = np.empty((1, _SIZE, _SIZE, 3), np.uint8)

    def load() -> None:
        with run.connect() as session:
            cameras = {CAMERA: (_SIZE, _SIZE)}
            renderer = Renderer(session, poses.model, cameras=cameras)
            renderer.update(data)
            renderer.render()[CAMERA]["color"].numpy(out=color)

    ms = median_ms(run.scale(3, quick=1), lambda _: None, load)
    with run.connect() as session:
        agreement.check_color(session, poses.model, data, color[0])
    return ms / 1e3


def _height(x: NDArray[Any], y: NDArray[Any]) -> NDArray[Any]:
    height: NDArray[Any] = 0.2 * np.sin(7 * x) * np.cos(5 * y)
    return height


def _terrain(side: int) -> tuple[NDArray[np.float32], NDArray[np.uint32]]:
    """Hills over the square from -1 to 1. Its triangles are shuffled, so their order is no help."""
    x, y = np.meshgrid(*[np.linspace(-1, 1, side + 1, dtype=np.float32)] * 2)
    index = np.arange(x.size, dtype=np.uint32).reshape(x.shape)
    a, b, c, d = index[:-1, :-1], index[:-1, 1:], index[1:, 1:], index[1:, :-1]
    triangles = np.stack([a, b, c, a, c, d], axis=-1).reshape(-1, 3)
    order = np.random.default_rng(0).permutation(len(triangles))
    return np.stack([x, y, _height(x, y)], axis=-1).reshape(-1, 3), triangles[order]


def _draw_from_above(
    session: kiln.Session, vertices: NDArray[np.float32], triangles: NDArray[np.uint32]
) -> NDArray[np.float32]:
    scene = session.scene()
    scene.add_mesh(session.mesh(vertices, triangles))
    camera = scene.add_camera(
        _SIZE,
        _SIZE,
        lens="orthographic",
        height_metres=2,
        position=(0, 0, _EYE_METRES),
        outputs=("color", "depth"),
    )
    return camera.render()["depth"].numpy()


def measure_triangles(run: Run) -> Iterator[Row]:
    vertices, triangles = _terrain(run.scale(1582, quick=128))
    with run.connect() as session:
        _draw_from_above(session, *_terrain(8))  # Compiles.
        start = time.perf_counter()
        depth = _draw_from_above(session, vertices, triangles)
        seconds = time.perf_counter() - start
    centres = (np.arange(_SIZE) + 0.5) * 2 / _SIZE - 1
    expected = _EYE_METRES - _height(centres[None, :], -centres[:, None])
    agreement.compare({"depth": depth[0]}, {"depth": expected})
    work = f"{len(triangles):,} triangles, from arrays to the first frame"
    yield _row(work, seconds, _TRIANGLES_GOAL_SECONDS)
