"""Ray queries against MuJoCo Warp's `rays`, where no two rays share an origin or a direction."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from kiln.mujoco import Renderer
from tests.bench.renderer import agreement, caster
from tests.bench.renderer.run import Row, Run, median_ms
from tests.bench.renderer.scenes import CAMERA, GROUPS, Poses

SCENES = ("aloha", "terrain")

_RAYS_A_WORLD = 4096
_SPREAD_METRES = 0.2
_CHECKED_RAYS = 500


def _rays(poses: Poses, worlds: int) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """`[worlds, rays, 3]`: from about where each world's camera first is, and in any direction."""
    random, shape = np.random.default_rng(0), (worlds, _RAYS_A_WORLD, 3)
    cameras = poses.of_frame(0, worlds)["cam_xpos"][:, [poses.model.cam(CAMERA).id]]
    origins = cameras + (2 * random.random(shape, np.float32) - 1) * np.float32(_SPREAD_METRES)
    directions = random.standard_normal(shape, np.float32)
    return origins, directions / np.linalg.norm(directions, axis=-1, keepdims=True)


def compile_peer(run: Run, scene: str) -> None:
    from tests.bench.renderer.peer import PeerRig  # noqa: PLC0415

    poses = run.poses(scene, 1)
    PeerRig(poses, 1, 1, "depth", rays=_rays(poses, 1))


def _measure(run: Run, scene: str) -> Row:
    worlds = run.scale(1024, quick=2)
    poses = run.poses(scene, worlds)
    origins, directions = _rays(poses, worlds)
    with run.connect() as session:
        renderer = Renderer(session, poses.model, worlds=worlds, geom_groups=GROUPS, textures=False)
        queries = renderer.scene.add_ray_queries(_RAYS_A_WORLD, cull_backfaces=True)
        queries.origins.write(origins)
        queries.directions.write(directions)
        last = 0

        def pose(frame: int) -> None:
            nonlocal last
            last = frame
            renderer.update(poses.of_frame(frame, worlds))
            session.wait()

        ms = median_ms(run.frames, pose, lambda: queries.render().wait())
        ranges = queries.outputs["range"].numpy()
    row = Row(f"{scene} ray queries", "ms", ms, baseline_name="MuJoCo Warp")
    sample = np.s_[-1, :_CHECKED_RAYS]
    data = poses.data(last + worlds - 1)
    expected, _ = caster.cast(poses.model, data, directions[sample], origins[sample], cull=True)
    agreement.check_sample(ranges[sample], expected)
    if run.has_peer:
        from tests.bench.renderer.peer import PeerRig  # noqa: PLC0415

        peer = PeerRig(poses, worlds, 1, "depth", rays=(origins, directions))
        row.baseline = peer.wall_ms(run.frames)
        row.details = {**agreement.compare({"range": ranges}, peer.pictures())}
        row.ratio = row.baseline / ms
    return row


def measure(run: Run) -> Iterator[Row]:
    for scene in SCENES:
        if scene in run.scenes:
            yield _measure(run, scene)
