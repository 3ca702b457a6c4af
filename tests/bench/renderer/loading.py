"""How long a scene takes to its first frame, once the kernels are cached."""

import json
import math
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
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
_MESHES_GOAL = 10_000
_MESHES_GOAL_SECONDS = 5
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


def _write_tiles(path: Path, count: int) -> NDArray[np.float64]:
    """A glTF of a square of tiles, each with its own mesh and material. Returns their heights."""
    side = math.isqrt(count)
    heights = np.random.default_rng(0).random(count)
    points, triangles = _terrain(4)
    flat = points[:, [0, 2, 1]] * (0.5, 0, -0.5)
    corners = (flat + heights[:, None, None] * (0, 1, 0)).astype(np.float32)
    path.with_suffix(".bin").write_bytes(triangles.tobytes() + corners.tobytes())
    positions = {"bufferView": 0, "type": "VEC3", "componentType": 5126, "count": len(points)}
    indices = {"bufferView": 0, "type": "SCALAR", "componentType": 5125, "count": triangles.size}
    tiles = range(count)
    starts = (triangles.nbytes + tile * corners[0].nbytes for tile in tiles)
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": list(tiles)}],
        "nodes": [{"mesh": i, "translation": [i % side, 0, i // side]} for i in tiles],
        "meshes": [
            {"primitives": [{"attributes": {"POSITION": i}, "indices": count, "material": i}]}
            for i in tiles
        ],
        "materials": [{"pbrMetallicRoughness": {"roughnessFactor": each}} for each in heights],
        "accessors": [*(positions | {"byteOffset": start} for start in starts), indices],
        "bufferViews": [{"buffer": 0, "byteLength": triangles.nbytes + corners.nbytes}],
        "buffers": [{"uri": path.with_suffix(".bin").name}],
    }
    path.write_text(json.dumps(document))
    return heights.reshape(side, side)


def measure_meshes(run: Run) -> Iterator[Row]:
    for count in run.scale((_MESHES_GOAL // 4, _MESHES_GOAL, 4 * _MESHES_GOAL), quick=(400,)):
        with tempfile.TemporaryDirectory() as folder, run.connect() as session:
            path = Path(folder, "tiles.gltf")
            heights = _write_tiles(path, count)
            scene = session.scene()
            start = time.perf_counter()
            scene.add_model(session.load(path))
            seconds = time.perf_counter() - start
            side = len(heights)
            # Each ray passes a little off the middle of its tile, where six triangles meet.
            eye = ((side - 1) / 2 + 0.1, (1 - side) / 2 + 0.05, _EYE_METRES)
            camera = scene.add_camera(
                side, side, lens="orthographic", height_metres=side, position=eye, outputs=["depth"]
            )
            depth = camera.render()["depth"].numpy()
        agreement.compare({"depth": depth[0]}, {"depth": _EYE_METRES - heights})
        work = f"a glTF of {count:,} meshes and materials, loaded and added"
        has_goal = count == _MESHES_GOAL
        yield _row(work, seconds, _MESHES_GOAL_SECONDS) if has_goal else Row(work, "s", seconds)
