"""Fixed geoms, against `mj_ray` and against the same model drawn with a body for every geom."""

import copy
import os
import signal
import sys
from functools import partial
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import kiln
from kiln.mujoco import _warp_look
from kiln.mujoco._scenery import geoms, scene, slabs
from tests.bench.renderer import caster
from tests.mujoco import worker_death
from tests.mujoco.models import (
    FLEXES,
    WORKSHOP,
    assert_as_cast,
    colors_of,
    data_of,
    draw,
    model_of,
    renderer_of,
    share_apart,
)

WORLDS = 5
PEBBLES = [f"pebble{each}" for each in range(140)]

pytestmark = pytest.mark.filterwarnings("ignore:kiln.mujoco does not draw")


def yard(pebbles=PEBBLES):
    """The workshop's fixed geoms come before its crate, and the pebbles after."""
    places = np.random.default_rng(0).uniform(-1, 1, (len(pebbles), 2))
    stones = "".join(
        f'<geom name="{name}" type="box" size=".04 .05 .06" pos="{x} {y} 0" euler="0 {x * 90} 0"'
        f' rgba="{abs(x)} .5 {abs(y)} 1" contype="0" conaffinity="0"/>'
        for name, (x, y) in zip(pebbles, places, strict=True)
    )
    return f"""{WORKSHOP}<worldbody>
      <body name="path" pos=".1 0 .1" euler="0 0 20">{stones}
        <geom name="unseen" size=".2" pos="0 -1 .5" group="3"/></body>
      <body mocap="true" pos="-.5 -.8 .5"><body><geom name="hand" size=".1"/></body></body>
    </worldbody>"""


@pytest.fixture
def model():
    return model_of(yard())


@pytest.fixture(autouse=True)
def two_worlds_a_slab(monkeypatch, model):
    monkeypatch.setattr(slabs, "MOST_BYTES", 2 * 48 * model.ngeom)


@pytest.fixture
def pair_of(kiln_session, monkeypatch):
    """One with fixed geoms, and one without."""

    def make(model):
        ours = renderer_of(kiln_session, model, worlds=WORLDS, shadows=True)
        with monkeypatch.context() as patch:
            patch.setattr(_warp_look, "_FEW_FIXED_GEOMS", model.ngeom)
            theirs = renderer_of(kiln_session, model, worlds=WORLDS, shadows=True)
        assert (ours.fixed_geoms.size > 0, theirs.fixed_geoms.size) == (True, 0)
        return ours, theirs

    return make


@pytest.fixture
def pair(pair_of, model):
    return pair_of(model)


@pytest.fixture
def capture(monkeypatch):
    """As in enqueue_test.py, for a call of several launches. A replay reads the same arrays."""

    def captured(call):
        calls, enqueue = [], kiln.Graph.enqueue

        def note(function):
            return lambda *a, **k: calls.append(partial(function, *a, **k))

        with monkeypatch.context() as patch:
            patch.setattr(kiln.extend.GraphCache, "is_capturing", lambda *_: True)
            patch.setattr(kiln.Graph, "enqueue", note(enqueue))
            if wp := sys.modules.get("warp"):
                patch.setattr(wp, "launch", note(wp.launch))
            call()
        graphs = [each.args[0] for each in calls if each.func is enqueue]
        monkeypatch.setattr(kiln.Graph, "is_captured", property(lambda g: g in graphs))

        def replay():
            for each in calls:
                each()

        replay.launches = len(graphs)
        return replay

    return captured


@pytest.fixture
def no_spare_memory(monkeypatch):
    """As in thousands of worlds."""
    for module in (geoms, scene):
        monkeypatch.setattr(module, "MOST_SPARE_BYTES", 0)


def in_library(library, arrays):
    """The same memory. Warp's arrays are in a struct, as a simulator's are."""
    if library == "numpy":
        return arrays
    wp = pytest.importorskip("warp")
    shared = {name: wp.array(each, device="cpu", copy=False) for name, each in arrays.items()}
    return SimpleNamespace(**shared)


def with_matrices(arrays):
    """As MuJoCo 3 has them."""
    if (quats := arrays.pop("geom_xquat", None)) is not None:
        matrices = np.empty((quats.size // 4, 9))
        for matrix, quat in zip(matrices, quats.reshape(-1, 4).astype(float), strict=True):
            mujoco.mju_quat2Mat(matrix, quat)
        arrays["geom_xmat"] = matrices.reshape(*quats.shape[:2], 9).astype("f4")
    return arrays


def states(model):
    return [data_of(model, model.qpos0 + world / 20) for world in range(WORLDS)]


def arrays_of(renderer, data):
    return {name: each.astype("f4") for name, each in renderer.arrays_of(data).items()}


def ids(model, names):
    return [model.geom(name).id for name in names]


def rows_of(model, name):
    values = getattr(model, name)
    return np.stack([values.astype("f4") if values.dtype.kind == "f" else values] * WORLDS)


def widths(renderer):
    return {name: each.shape[1] for name, each in renderer.scene.world_buffers.items()}


def assert_alike(ours, theirs, *, is_drawn=False):
    """Allows for rays that graze an edge, in each picture."""
    if not is_drawn:
        ours.render()
    colors = np.stack([each.outputs["color"].numpy() for each in ours.cameras.values()], axis=1)
    for mine, expected in zip(colors.astype(int), colors_of(theirs), strict=True):
        assert share_apart(mine, expected) < 3e-4


def test_only_what_is_welded_to_the_world_is_fixed_and_only_if_there_is_much(kiln_session, model):
    fixed = renderer_of(kiln_session, model).fixed_geoms
    assert set(range(model.ngeom)) - set(fixed) == {*ids(model, ["crate", "hand"])}
    assert not renderer_of(kiln_session, model_of(yard(PEBBLES[:121]))).fixed_geoms.size
    assert not renderer_of(kiln_session, model, look="classic").fixed_geoms.size


def test_they_are_where_mj_ray_finds_them_also_once_some_have_moved(kiln_session, model):
    renderer, data = renderer_of(kiln_session, model, worlds=WORLDS), states(model)
    before = set(renderer.fixed_geoms)
    lifted = copy.copy(model)
    lifted.body("path").pos[2] += 0.2
    for moved in (set(), {*ids(model, [*PEBBLES, "unseen"])}):
        renderer.update(data)
        assert before - set(renderer.fixed_geoms) == moved
        pictures = draw(renderer)
        for world in (0, 3, 4):
            assert_as_cast(model, data[world], pictures["depth"][world], pictures["label"][world])
        data[3] = data_of(lifted)


def test_a_simulator_that_rounds_to_float32_moves_none(kiln_session):
    model = model_of(yard().replace('pos=".1 0 .1"', 'pos="73.1 -40.7 .1"'))
    renderer, data = renderer_of(kiln_session, model), data_of(model)
    before, arrays = renderer.fixed_geoms, arrays_of(renderer, data)
    frames, offsets = data.xmat[model.geom_bodyid].reshape(-1, 3, 3), model.geom_pos[..., None]
    turned = frames.astype("f4") @ offsets.astype("f4")
    arrays["geom_xpos"] = data.xpos[model.geom_bodyid].astype("f4") + turned[..., 0]
    assert (arrays["geom_xpos"] != data.geom_xpos.astype("f4")).any()
    renderer.update(arrays)
    assert_array_equal(renderer.fixed_geoms, before)
    arrays["geom_xpos"][before[-1], 0] += 1e-4
    renderer.update(arrays)
    assert_array_equal(renderer.fixed_geoms, before[:-1])


def test_an_update_of_some_worlds_compares_only_those(pair, model, tensors_place):
    ours, theirs = pair
    before, data = ours.fixed_geoms.size, arrays_of(ours, states(model))
    data["geom_xpos"][0] = np.nan
    data["geom_xpos"][4, ids(model, PEBBLES[:20]), 2] += 0.3
    for renderer in pair:
        renderer.update({n: torch.from_numpy(each) for n, each in data.items()}, indices=[2, 4])
    assert ours.fixed_geoms.size == before - 20, tensors_place
    assert_alike(ours, theirs)


def test_data_without_kinematics_is_refused_and_moves_none(pair, model, tensors_place):
    ours, theirs = pair
    before, zeros = ours.fixed_geoms.size, arrays_of(ours, [mujoco.MjData(model)] * WORLDS)
    with pytest.raises(kiln.InvalidArgumentError, match="kinematics have not been worked out"):
        ours.update({name: torch.from_numpy(each) for name, each in zeros.items()})
    ours.update(data_of(model))
    assert ours.fixed_geoms.size == before, tensors_place
    assert_alike(ours, theirs)


def test_they_take_no_memory_in_any_world(kiln_daemon):
    def bytes_for_each_world(pebbles):
        model, used = model_of(yard([f"pebble{each}" for each in range(pebbles)])), []
        for worlds in (8, 72):
            with kiln.connect(kiln_daemon.address, "cpu") as session:
                renderer = renderer_of(session, model, worlds=worlds, cameras={}, shadows=True)
                renderer.update([data_of(model)] * worlds)
                camera = renderer.add_camera(0, (8, 8))
                camera.render().wait()
                used.append(session.memory().device.used_bytes)
        return (used[1] - used[0]) / 64

    # A single byte for each would be 460.
    assert bytes_for_each_world(600) - bytes_for_each_world(140) < 100


def test_the_looks_of_what_moves_give_them_no_columns(pair_of):
    model = model_of(yard() + FLEXES)
    ours, theirs = pair = pair_of(model)
    fields = {name: rows_of(model, name) for name in ("geom_rgba", "geom_size", "flex_rgba")}
    for values in fields.values():
        values[1:, model.geom("crate").id if len(values[0]) == model.ngeom else 0, :3] *= 0.6
    for renderer in pair:
        renderer.update(states(model), fields)
    assert_alike(ours, theirs)
    ours.enqueue(states(model), None, model=fields)
    assert_alike(ours, theirs, is_drawn=True)
    assert max(widths(ours).values()) < 10


def change_one(model, name):
    """Makes world 3 differ, in something that only fixed geoms show."""
    values, pebbles = rows_of(model, name), ids(model, PEBBLES)
    place, value = {
        "geom_rgba": (pebbles, (1, 1, 1, 0)),
        "geom_size": (pebbles, 0.1),
        "geom_matid": (pebbles, 1),
        "geom_type": (pebbles, int(mujoco.mjtGeom.mjGEOM_SPHERE)),
        "geom_group": (model.geom("unseen").id, 0),
        "geom_dataid": (5, 1),
        "mat_rgba": (0, (0, 1, 0, 1)),
        "mat_texuniform": (0, False),
        "tex_data": (slice(None), 90),
        "hfield_data": (0, 1),
    }[name]
    values[3, place] = value
    return {name: values}


STREAMED = ["geom_rgba", "geom_size", "geom_matid", "mat_rgba", "mat_texuniform"]


@pytest.mark.parametrize(
    "name", [*STREAMED, "geom_type", "geom_group", "geom_dataid", "tex_data", "hfield_data"]
)
def test_their_looks_can_differ_in_one_world(pair, model, name):
    ours, theirs = pair
    data, fields = states(model), change_one(model, name)
    theirs.update(data)
    before = colors_of(theirs)
    for renderer in pair:
        renderer.update(data, fields)
    assert share_apart(colors_of(theirs)[3], before[3]) > 1e-3
    assert_alike(ours, theirs)


def test_one_may_have_another_type_in_each_world(pair, model):
    types = rows_of(model, "geom_type")
    types[1:, ids(model, PEBBLES[:40])] = np.arange(2, 6)[:, None]  # From spheres to cylinders.
    for renderer in pair:
        renderer.update(states(model), {"geom_type": types})
    assert_alike(*pair)
    assert pair[0].scene.poses.shape == pair[1].scene.poses.shape
    assert_alike(*pair)


def test_a_first_colour_that_no_material_takes_is_drawn(pair_of, model):
    model.geom_rgba[ids(model, PEBBLES[:40])] = (3, 0, 0, 1)
    model.geom_rgba[ids(model, PEBBLES[40:80]), 3] = 0
    ours, theirs = pair = pair_of(model)
    assert_alike(ours, theirs)
    model.geom_rgba[ids(model, PEBBLES)] = (0, 0, 1, 1)
    for renderer in pair:
        renderer.update(states(model), model)
    assert_alike(ours, theirs)


def test_an_enqueue_that_is_not_captured_draws_any_change_at_once(pair, model):
    ours, theirs = pair
    data, mask = arrays_of(ours, states(model)), np.ones(WORLDS, bool)
    fields = {name: rows_of(model, name) for name in STREAMED}
    ours.enqueue(data, None, model=fields, mask=mask)
    data["geom_xpos"][4, ids(model, PEBBLES), 2] += 0.3
    fields |= change_one(model, "geom_size")
    ours.enqueue(data, None, model=fields, mask=mask)
    theirs.update(data, fields)
    assert_alike(ours, theirs, is_drawn=True)
    assert ours.cameras[model.cam(0).name].frame_numbers.numpy().tolist() == [2] * WORLDS


@pytest.mark.parametrize("rotations", [dict, with_matrices])
def test_an_update_from_warp_copies_only_what_can_differ(pair, model, monkeypatch, rotations):
    ours, theirs = pair
    data, before = rotations(arrays_of(ours, states(model))), set(ours.fixed_geoms)
    monkeypatch.delattr(slabs.Slab, "write")
    ours.update(in_library("warp", data))
    assert set(ours.fixed_geoms) == before
    lifted, turned = ids(model, [*PEBBLES[:30], "unseen"]), ids(model, PEBBLES[30:60])
    data["geom_xpos"][4, lifted, 2] += 0.3
    (rotation,) = (data[name] for name in ("geom_xquat", "geom_xmat") if name in data)
    rotation[1, turned] = rotation[1, turned[::-1]]
    for renderer in pair:
        renderer.update(in_library("warp", data))
    assert before - set(ours.fixed_geoms) == {*lifted, *turned}
    assert_alike(ours, theirs)
    data["geom_xpos"][:], rotation[:] = 0, 0
    with pytest.raises(kiln.InvalidArgumentError, match="kinematics have not been worked out"):
        ours.update(in_library("warp", data))


def test_a_replay_moves_any_number_where_that_takes_little_memory(pair, model, capture):
    ours, theirs = pair
    data, before = arrays_of(ours, states(model)), ours.fixed_geoms
    replay, at_rest = capture(lambda: ours.enqueue(data, None)), data["geom_xpos"].copy()
    for worlds, lifted in [([0, 4], before), ([], []), ([3], ids(model, PEBBLES))]:
        data["geom_xpos"][:] = at_rest
        data["geom_xpos"][np.ix_(worlds, lifted, [2])] += 0.3
        replay()
        theirs.update(data)
        assert_alike(ours, theirs, is_drawn=True)
    assert_array_equal(ours.fixed_geoms, before)
    body = ours.geom_body(PEBBLES[0])
    poses = ours.scene.world_buffers["poses"].numpy()
    assert_allclose(poses[:, body, :3], data["geom_xpos"][:, ids(model, PEBBLES)[0]])
    assert_alike(ours, theirs)
    data["geom_xpos"][:] = at_rest
    for renderer in pair:
        renderer.update(data)
    assert_alike(ours, theirs)


@pytest.mark.usefixtures("no_spare_memory")
def test_a_capture_makes_room_for_what_differs_in_a_simulators_data(pair, model, capture):
    ours, theirs = pair
    data, mask = arrays_of(ours, states(model)), np.ones(WORLDS, bool)
    data["geom_xpos"][1, ids(model, PEBBLES), 2] += 0.3
    given = in_library("warp", data)
    replay = capture(lambda: ours.enqueue(given, None, mask=mask))
    for left_out in (0, 3):
        data["geom_xpos"][3, ids(model, PEBBLES), 2] += 0.2
        mask[:] = np.arange(WORLDS) != left_out
        replay()
        theirs.update(data, mask=mask)
        assert_alike(ours, theirs)


@pytest.mark.usefixtures("no_spare_memory")
@pytest.mark.parametrize("library", ["numpy", "warp"])
def test_only_the_first_call_on_a_stream_waits_to_compare(pair, model, monkeypatch, library):
    ours, theirs = pair
    monkeypatch.setattr(kiln.extend.GraphCache, "waits_for", lambda *_: False)
    data, fields = arrays_of(ours, states(model)), change_one(model, "geom_size")
    data["geom_xpos"][1, ids(model, PEBBLES[:70]), 2] += 0.3
    ours.enqueue(in_library(library, data), None, model=fields)
    data["geom_xpos"][2, ids(model, PEBBLES[:86]), 2] += 0.5
    with monkeypatch.context() as patch:
        for owner, name in [(kiln.Buffer, "write_parts"), (kiln.Session, "dispatch")]:
            patch.setattr(owner, name, None)
        ours.enqueue(in_library(library, data), None, model=fields)
    theirs.update(data, fields)
    assert_alike(ours, theirs, is_drawn=True)


@pytest.mark.usefixtures("no_spare_memory")
@pytest.mark.parametrize("library", ["numpy", "warp"])
def test_a_large_replay_moves_a_few_and_says_what_to_do_about_more(pair, model, capture, library):
    ours, theirs = pair
    data, pebbles = with_matrices(arrays_of(ours, states(model))), ids(model, PEBBLES)
    given, before = in_library(library, data), ours.fixed_geoms.size
    replay = capture(lambda: ours.enqueue(given, None))
    assert replay.launches == {"numpy": 3, "warp": 1}[library]
    at_rest = data["geom_xpos"].copy()
    for world, lifted in [(0, pebbles[:16]), (3, pebbles[20:36]), (4, pebbles[:3])]:
        data["geom_xpos"][:] = at_rest
        data["geom_xpos"][world, lifted, 2] += 0.6
        replay()
        theirs.update(data)
        assert_alike(ours, theirs, is_drawn=True)
    assert ours.fixed_geoms.size == before

    body = ours.geom_body(PEBBLES[0])
    poses = ours.scene.world_buffers["poses"].numpy()
    assert_allclose(poses[:, body, :3], data["geom_xpos"][:, pebbles[0]])
    assert_alike(ours, theirs)

    data["geom_xpos"][2, pebbles[40:57], 2] += 0.6
    with pytest.raises(kiln.Error, match=r"more than 16 of the fixed_geoms.*give update such"):
        replay()
    ours.update(given)
    data["geom_xpos"][1, pebbles[40:70], 2] += 0.4
    replay()
    theirs.update(data)
    assert_alike(ours, theirs, is_drawn=True)


@pytest.mark.parametrize("name", ["geom_rgba", "geom_size"])
@pytest.mark.parametrize("is_large", [False, True])
def test_a_replay_changes_their_looks(pair, model, capture, request, *, name, is_large):
    ours, theirs = pair
    if is_large:
        request.getfixturevalue("no_spare_memory")
    data, fields = arrays_of(ours, states(model)), {name: rows_of(model, name)}
    replay = capture(lambda: ours.enqueue(data, None, model=fields))
    replay()
    assert (max(widths(ours).values()) < len(PEBBLES)) == is_large
    fields[name][:] = change_one(model, name)[name]
    if is_large:
        with pytest.raises(kiln.Error, match="give update such a model once"):
            replay()
        ours.update(data, fields)
    fields[name][:] = fields[name][::-1].copy()
    replay()
    theirs.update(data, fields)
    assert_alike(ours, theirs, is_drawn=True)


def test_poses_have_every_geom_once_they_are_asked_for(pair, model):
    ours, theirs = pair
    first = ours.geom_body(PEBBLES[7])
    for renderer in pair:
        renderer.update(states(model))
    mine, expected = (
        each.scene.poses.numpy()[:, [each.geom_body(geom) for geom in range(model.ngeom)]]
        for each in pair
    )
    assert ours.scene.poses.shape == theirs.scene.poses.shape
    assert ours.geom_body(PEBBLES[7]) == first
    assert_allclose(mine[..., :3], expected[..., :3], atol=1e-6)
    assert_allclose(abs((mine * expected)[..., 3:].sum(-1)), 1, atol=1e-6)
    assert_alike(ours, theirs)


def test_what_the_user_writes_stays_when_a_geom_gets_its_body(pair, model):
    ours, theirs = pair
    for renderer in pair:
        camera = renderer.scene.add_camera(
            200, 200, position=(0, 0, 3), outputs=("instance", "label")
        )
        frame = camera.render()
        is_pebble = np.isin(frame["label"].numpy(), ids(model, PEBBLES))
        instances, scene = np.unique(frame["instance"].numpy()[is_pebble]), renderer.scene
        for buffer, world, value in [
            (scene.colors, 1, 0.2),
            (scene.scales, 2, 2),
            (scene.visible, 3, 0),
        ]:
            values = buffer.numpy()
            values[world, instances] = value
            buffer.write(values)
    assert_alike(ours, theirs)
    for renderer in pair:
        local_poses = renderer.scene.local_poses.numpy()
        local_poses[4, : model.ngeom - 1, 2] += 0.1
        renderer.scene.local_poses.write(local_poses)
    assert_alike(ours, theirs)


def test_ray_queries_on_a_fixed_geom_are_as_mj_ray(kiln_session, model):
    renderer, data = renderer_of(kiln_session, model, worlds=WORLDS), states(model)
    renderer.update(data)
    geom, random = model.geom(PEBBLES[3]).id, np.random.default_rng(0)
    queries = renderer.scene.add_ray_queries(
        300, body=renderer.geom_body(geom), ignore_body=True, outputs=("range", "label")
    )
    origins, directions = random.normal(0, 0.4, (2, WORLDS, 300, 3)).astype("f4")
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    inputs = {queries.origins: origins, queries.directions: directions}
    renderer.enqueue(data, None, sensors=[queries], inputs=inputs)
    ranges, labels = (each.numpy() for each in queries.outputs.values())

    excluded = copy.copy(model)
    excluded.geom_group[ids(model, PEBBLES)] = 3
    for world, each in enumerate(data):
        turn = each.geom_xmat[geom].reshape(3, 3).T
        starts = each.geom_xpos[geom] + origins[world] @ turn
        expected, hit = caster.cast(excluded, each, directions[world] @ turn, starts, cull=False)
        # MuJoCo's rays miss a plane from below.
        is_above = starts[:, 2] > 0
        assert_array_equal(labels[world, is_above], hit[is_above])
        assert_allclose(ranges[world, is_above], expected[is_above], rtol=1e-3, atol=1e-5)


def test_a_fault_while_a_geom_gets_its_body_loses_nothing(model, monkeypatch):
    with (
        kiln.LocalDaemon(["--adapters", "cpu"]) as daemon,
        kiln.connect(daemon.address, "cpu") as session,
    ):
        renderer, remove = renderer_of(session, model, worlds=WORLDS), kiln.Instance.remove
        renderer.scene.colors.write(np.full(renderer.scene.colors.shape, 0.5, "f4"))
        before = colors_of(renderer)

        def remove_and_fail(instance):
            remove(instance)
            monkeypatch.undo()
            os.kill(kiln.list_adapters(daemon.address)[0].worker_process, signal.SIGKILL)
            raise kiln.Error("the worker died", "ABORTED")

        monkeypatch.setattr(kiln.Instance, "remove", remove_and_fail)
        with pytest.raises(kiln.Error, match="died"):
            renderer.geom_body(0)
        session.resume()
        assert share_apart(colors_of(renderer), before) < 3e-4
        assert 0 not in renderer.fixed_geoms


@pytest.mark.parametrize("library", ["numpy", "warp"])
@pytest.mark.usefixtures("no_spare_memory")
def test_a_replay_that_a_fault_cuts_short_is_repeated(model, capture, library):
    with (
        kiln.LocalDaemon(["--adapters", "cpu"]) as daemon,
        kiln.connect(daemon.address, "cpu") as session,
    ):
        renderer = renderer_of(session, model, worlds=WORLDS, cameras={})
        camera = renderer.add_camera(0, (256, 256), outputs="depth")
        data, fields = arrays_of(renderer, states(model)), change_one(model, "geom_size")
        data["geom_xpos"][-1, ids(model, PEBBLES[:9]), 2] += 0.6
        renderer.update(states(model), fields)
        given, mask = in_library(library, data), [True] * WORLDS
        replay = capture(lambda: renderer.enqueue(given, None, model=fields, mask=mask))
        worker_death.check_redone(replay, daemon, camera)


def test_a_geoms_instances_are_its_columns(kiln_session, model):
    renderer = renderer_of(kiln_session, model)
    renderer.update(data_of(model))
    before = set(np.unique(draw(renderer)["label"]))
    assert renderer.geom_instances("unseen") == []
    hidden = next(each for each in PEBBLES if model.geom(each).id in before)
    visible = renderer.scene.visible.numpy()
    visible[:, renderer.geom_instances(hidden)] = 0
    renderer.scene.visible.write(visible)
    assert before - set(np.unique(draw(renderer)["label"])) == {model.geom(hidden).id}


@pytest.mark.parametrize("look", ["warp", "classic"])
def test_releasing_a_renderer_frees_its_memory(kiln_session, model, look):
    before = kiln_session.memory().device.used_bytes
    renderer = renderer_of(kiln_session, model, look=look)
    renderer.update(data_of(model), model)
    renderer.enqueue(data_of(model), None)
    renderer.release()
    kiln_session.wait()
    assert kiln_session.memory().device.used_bytes == before
    with pytest.raises(kiln.Error, match="has been released"):
        renderer.update(data_of(model))
