"""The CPU adapter's depth against Embree's single rays, on the same rays and threads.

Kiln's time is a whole frame's, and Embree's leaves out its trees. Neither culls back faces.
"""

import ctypes
import os
from collections.abc import Iterator
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import Renderer
from tests.bench.renderer import agreement, caster
from tests.bench.renderer.run import WARM_FRAMES, Row, Run, median_ms
from tests.bench.renderer.scenes import CAMERA, GROUPS, Poses

# Where embree_caster.cc has been built to.
LIBRARY_VARIABLE = "KILN_EMBREE_CASTER"

# The scenes of meshes and a floor, since Embree has none of the exact shapes but the sphere.
_SCENES = ("aloha", "g1")
_SIZE = 64
_GOAL = 1


def _triangles(model: mujoco.MjModel, geom: int) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_PLANE:
        vertices = model.geom_size[geom] * [(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)]
        faces = np.array([(0, 1, 2), (0, 2, 3)], np.int32)
    else:
        mesh = model.geom_dataid[geom]
        vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
        faces = model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]
    padded = np.zeros((len(vertices) + 1, 3), np.float32)
    padded[:-1] = vertices
    return padded[:-1], faces


def _cast(run: Run, poses: Poses, frame: int, worlds: int) -> tuple[float, NDArray[np.float32]]:
    """Embree's milliseconds, and its depths."""
    model = poses.model
    geoms = np.flatnonzero(np.isin(model.geom_group, GROUPS))
    _, owners, instance_meshes = np.unique(
        model.geom_dataid[geoms], return_index=True, return_inverse=True
    )
    meshes = [_triangles(model, geom) for geom in geoms[owners]]
    states = [poses.data(frame + world) for world in range(worlds)]
    depth = np.empty((worlds, _SIZE, _SIZE), np.float32)
    arrays: list[NDArray[Any]] = [
        np.array([(v.ctypes.data, f.ctypes.data, len(v), len(f)) for v, f in meshes], np.uintp),
        instance_meshes.astype(np.uint32),
        np.array(
            [np.dstack([s.geom_xmat.reshape(-1, 3, 3), s.geom_xpos])[geoms] for s in states], "f4"
        ),
        np.array([state.cam(CAMERA).xpos for state in states], np.float32),
        caster.camera_directions(model, states[0], _SIZE, _SIZE).astype(np.float32, order="C"),
        depth,
    ]
    seconds = np.empty(WARM_FRAMES + run.frames)
    counts = len(meshes), len(geoms), worlds, _SIZE**2, len(os.sched_getaffinity(0)), len(seconds)
    job = np.array([*(array.ctypes.data for array in arrays), *counts], np.uintp)
    library = ctypes.CDLL(os.environ[LIBRARY_VARIABLE])
    if error := library.KilnCastWithEmbree(job.ctypes, seconds.ctypes):
        raise RuntimeError(f"Embree failed with error {error}")
    return 1e3 * float(np.median(seconds[WARM_FRAMES:])), depth


def _measure(run: Run, scene: str) -> Row:
    worlds = run.scale(128 * len(os.sched_getaffinity(0)), quick=2)
    poses = Poses(run.model(scene), worlds + WARM_FRAMES + run.frames)
    with kiln.connect(run.address, "cpu") as session:
        renderer = Renderer(session, poses.model, worlds=worlds, textures=False)
        camera = renderer.add_camera(CAMERA, (_SIZE, _SIZE), outputs="depth", cull_backfaces=False)

        def pose(frame: int) -> None:
            renderer.update(poses.of_frame(frame, worlds))
            session.wait()

        our_ms = median_ms(run.frames, pose, lambda: camera.render().wait())
        ours = camera.outputs["depth"].numpy()
    their_ms, theirs = _cast(run, poses, WARM_FRAMES + run.frames - 1, worlds)
    rates = (ours.size / ms / 1e3 for ms in (our_ms, their_ms))
    row = Row(f"{scene} depth on the CPU adapter", "Mrays/s", next(rates), next(rates), "Embree")
    row.details |= agreement.compare({"depth": ours}, {"depth": theirs})
    row.ratio = their_ms / our_ms
    row.goal, row.met = f"at least {_GOAL}", row.ratio >= _GOAL
    return row


def measure(run: Run) -> Iterator[Row]:
    if LIBRARY_VARIABLE not in os.environ:
        raise RuntimeError(f"{LIBRARY_VARIABLE} is not set: run this through ./dev bench")
    for scene in run.scale(_SCENES, quick=_SCENES[:1]):
        yield _measure(run, scene)
