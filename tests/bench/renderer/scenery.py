"""What fixed scenery costs: in time as it grows out of sight, and in memory."""

import functools
import itertools
from collections.abc import Iterator
from typing import NamedTuple

import mujoco
import numpy as np

import kiln
from tests.bench.renderer import agreement, further_scenes
from tests.bench.renderer.rig import Rig
from tests.bench.renderer.run import Row, Run, median_ms
from tests.bench.renderer.scenes import CAMERA, Poses

_SIZE = 64
_TIME_GOAL = 1.2
_TERRAIN_GOAL_MB = 200
# Behind the camera, and too far for their shadows to reach the picture.
_CLUTTER_CORNERS = ((10, -50, 0), (110, 50, 3))
_CLUTTER_RADIUS = 0.1
# Each update is of gigabytes.
_UPDATES = 1


class _Cost(NamedTuple):
    frame_ms: float
    update_ms: dict[str, float]
    world_bytes: float


def _cluttered(g1: mujoco.MjModel, count: int) -> mujoco.MjModel:
    """The scene `g1`, with boxes and spheres that are fixed geoms."""
    spec = further_scenes.new_spec()
    further_scenes.prop_of(spec, "g1", g1).articulate()
    world, camera = spec.worldbody, g1.cam(CAMERA)
    world.add_camera(name=CAMERA, pos=camera.pos, quat=camera.quat, fovy=camera.fovy[0])
    world.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(10, 10, 0.1))
    clutter = world.add_body()  # MuJoCo is slow to add geoms before those of other bodies.
    kinds = itertools.cycle([mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_SPHERE])
    for position in np.random.default_rng(0).uniform(*_CLUTTER_CORNERS, (count, 3)):
        size = [_CLUTTER_RADIUS] * 3
        clutter.add_geom(type=next(kinds), size=size, pos=position, contype=0, conaffinity=0)
    return spec.compile()


def _bytes_beyond_outputs(rig: Rig) -> int:
    outputs = sum(each.nbytes for each in rig.sensor.outputs.values())
    return rig.session.memory().device.used_bytes - outputs


def _check_clutter_is_drawn(rig: Rig, first_geom: int) -> None:
    """It is out of the rig's sight, so another camera looks."""
    with rig.renderer.scene.add_camera(
        64, 64, position=(5, 0, 1.5), look_at=(60, 0, 1.5), fov_y_degrees=5, outputs="label"
    ) as camera:
        labels = camera.render(indices=[0])["label"].numpy()[0]
    if not (labels >= first_geom).any():
        raise agreement.WrongPicturesError("none of the fixed geoms is drawn")


def _update_ms(run: Run, rig: Rig, poses: Poses) -> dict[str, float]:
    """By where the arrays are. Nearly all of it is the comparing of the fixed geoms' poses."""
    places: dict[str, object] = {"the host": (arrays := poses.of_frame(0, rig.worlds))}
    if run.has_peer:
        from tests.bench.renderer.peer import on_device  # noqa: PLC0415

        places["Warp's device"] = on_device(arrays)
    return {
        place: median_ms(_UPDATES, lambda _: None, functools.partial(rig.renderer.update, data))
        for place, data in places.items()
    }


def _cost(run: Run, session: kiln.Session, poses: Poses, worlds: int) -> tuple[Rig, _Cost]:
    """The poses stay as they are, so that no frame comes after an update of gigabytes."""
    # So many that the buffer through which `update` compares has its full size already.
    fewer = worlds * 3 // 4
    with run.connect() as other:
        smaller = Rig(other, poses, fewer, _SIZE, "shadows")
        smaller.sensor.render().wait()
        fewer_bytes = _bytes_beyond_outputs(smaller)
    rig = Rig(session, poses, worlds, _SIZE, "shadows")
    update_ms = _update_ms(run, rig, poses)
    frame_ms = median_ms(run.frames, lambda _: None, lambda: rig.sensor.render().wait())
    world_bytes = (_bytes_beyond_outputs(rig) - fewer_bytes) / (worlds - fewer)
    return rig, _Cost(frame_ms, update_ms, world_bytes)


def measure_growth(run: Run) -> Iterator[Row]:
    worlds, g1 = run.scale(1024, quick=2), run.model("g1")
    counts = run.scale([1000, 10_000, 100_000], quick=[150, 1500])
    costs, first = {}, None
    for count in counts:
        with run.connect() as session:
            model = _cluttered(g1, count)
            rig, costs[count] = _cost(run, session, Poses(model, worlds), worlds)
            rig.check()
            first = first or rig.pictures()
            agreement.compare(rig.pictures(), first)
            _check_clutter_is_drawn(rig, model.ngeom - count)
    for (few, before), (many, after) in itertools.pairwise(costs.items()):
        work = f"{many:,} fixed geoms after {few:,}"
        ratio = after.frame_ms / before.frame_ms
        goal = f"at most {_TIME_GOAL}"
        times = after.frame_ms, before.frame_ms
        yield Row(f"{work}: a frame", "ms", *times, "before", ratio, goal, ratio <= _TIME_GOAL)
        kib = after.world_bytes / 1024, before.world_bytes / 1024
        yield Row(f"{work}: memory for each world", "KiB", *kib, "before")
        for place, ms in after.update_ms.items():
            yield Row(f"{work}: `update` from {place}", "ms", ms, before.update_ms[place], "before")


def measure_terrain(run: Run) -> Iterator[Row]:
    worlds = run.scale(4096, quick=4)
    poses = run.poses("terrain", worlds)
    for mode in ("depth", "shadows"):
        with run.connect() as session:
            rig = Rig(session, poses, worlds, _SIZE, mode)
            update_ms = _update_ms(run, rig, poses)
            rig.sensor.render().wait()
            rig.check()
            own = _bytes_beyond_outputs(rig) / 1e6
            memory = session.memory()
        work = f"terrain {mode} in {worlds:,} worlds: memory beyond its outputs"
        largest = {each.name: each.size_bytes / 1e6 for each in reversed(memory.largest[:6])}
        goal = f"under {_TERRAIN_GOAL_MB}"
        yield Row(work, "MB", own, goal=goal, met=own < _TERRAIN_GOAL_MB, details={**largest})
        yield Row(
            "with the shared meshes and textures", "MB", own + memory.device.shared_bytes / 1e6
        )
    for place, ms in update_ms.items():
        yield Row(f"terrain in {worlds:,} worlds: `update` from {place}", "ms", ms)
