"""How time and memory grow with the worlds, and with the instances in each."""

import itertools
from collections.abc import Iterator

import numpy as np

from tests.bench.renderer import agreement
from tests.bench.renderer.rig import Rig
from tests.bench.renderer.run import WARM_FRAMES, Row, Run
from tests.bench.renderer.scenes import GROUPS, Poses

_SIZE = 64
_WORLDS_GOAL = 10.5
_INSTANCES_GOAL = 2
_CLUTTER_LABEL = 1_000_000
_CLUTTER_METRES = (3, 50)
_CLUTTER_RADIUS = 0.1
_LEAST_UNHIDDEN_SHARE = 0.8


def _growth(work: str, before_ms: float, after_ms: float, goal: float) -> Row:
    ratio = after_ms / before_ms
    return Row(work, "ms", after_ms, before_ms, "before", ratio, f"at most {goal}", ratio <= goal)


def measure_worlds(run: Run) -> Iterator[Row]:
    few = run.scale(1024, quick=1)
    many = 10 * few
    poses = Poses(run.model("kitchen"), many + WARM_FRAMES + run.frames)
    ms, used_bytes = {}, {}
    for worlds in (few, many):
        with run.connect() as session:
            rig = Rig(session, poses, worlds, _SIZE, "color")
            ms[worlds] = rig.wall_ms(run.frames)
            used_bytes[worlds] = session.memory().device.used_bytes
            output_bytes = sum(each.nbytes for each in rig.sensor.outputs.values()) / worlds
            rig.check()
    yield _growth(f"{many:,} worlds after {few:,}", ms[few], ms[many], _WORLDS_GOAL)
    each_bytes = (used_bytes[many] - used_bytes[few]) / (many - few)
    yield Row(
        "memory for each further world",
        "KiB",
        each_bytes / 1024,
        output_bytes / 1024,
        "its outputs",
        details={"shared_bytes": round(used_bytes[few] - few * each_bytes)},
    )


def _add_clutter(rig: Rig, count: int, bodies: list[int], random: np.random.Generator) -> None:
    """Spheres and boxes all around, on the bodies; or without any, fixed in the world."""
    scene = rig.renderer.scene
    directions = random.normal(size=(count, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    for each, position in enumerate(directions * random.uniform(*_CLUTTER_METRES, (count, 1))):
        body = bodies[each % len(bodies)] if bodies else None
        if each % 2:
            scene.add_sphere(_CLUTTER_RADIUS, body=body, position=position, label=_CLUTTER_LABEL)
        else:
            scene.add_box([_CLUTTER_RADIUS] * 3, body=body, position=position, label=_CLUTTER_LABEL)


def _check_clutter(rig: Rig, uncluttered: agreement.Pictures) -> None:
    """The clutter hides little of the kitchen, and a camera that looks up sees some."""
    depth = rig.pictures(slice(-1, None))["depth"]
    if (
        share := agreement.share_of_equal_depths(depth, uncluttered["depth"])
    ) < _LEAST_UNHIDDEN_SHARE:
        raise agreement.WrongPicturesError(f"only {share:.1%} of the kitchen is as it was")
    with rig.renderer.scene.add_camera(
        128, 128, position=(0, 0, 3), quat_wxyz=(0, 1, 0, 0), fov_y_degrees=120, outputs="label"
    ) as upward:
        upward.render(worlds=np.arange(rig.worlds) == 0)
        if _CLUTTER_LABEL not in upward.outputs["label"][:1].numpy():
            raise agreement.WrongPicturesError("none of the added instances is drawn")


def measure_instances(run: Run) -> Iterator[Row]:
    worlds = run.scale(1024, quick=2)
    model = run.model("kitchen")
    poses = Poses(model, worlds + WARM_FRAMES + run.frames)
    is_drawn = np.isin(model.geom_group, GROUPS)
    counts = [int(is_drawn.sum()), *run.scale([1000, 10_000], quick=[1000])]
    moving = np.flatnonzero(is_drawn & (model.body_weldid[model.geom_bodyid] != 0)).tolist()
    for kind, bodies in {"fixed": [], "moving": moving}.items():
        with run.connect() as session:
            rig = Rig(session, poses, worlds, _SIZE, "color")
            before_ms = rig.wall_ms(run.frames)
            rig.check()
            uncluttered = rig.pictures(slice(-1, None))
            random = np.random.default_rng(0)
            for before, after in itertools.pairwise(counts):
                _add_clutter(rig, after - before, bodies, random)
                after_ms = rig.wall_ms(run.frames)
                _check_clutter(rig, uncluttered)
                work = f"{after:,} instances after {before:,}, the new ones {kind}"
                yield _growth(work, before_ms, after_ms, _INSTANCES_GOAL)
                before_ms = after_ms
