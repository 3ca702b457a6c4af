"""`Renderer.enqueue`, against `update` and `render`.

There is no CUDA graph here, so `replay` stands in: it launches the same stored graph again, and
that counts as captured. client/python/gpu_enqueue_test.py has real ones.
"""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import kiln
from tests.mujoco import worker_death
from tests.mujoco.classic_models import SOFT, YARD
from tests.mujoco.models import CAMERA, FLEXES, WORKSHOP, colors_of, data_of, model_of, renderer_of

WORLDS = 3
SCENES = {"warp": WORKSHOP + FLEXES, "classic": YARD + SOFT}

pytestmark = pytest.mark.filterwarnings("ignore:kiln.mujoco does not draw")


@pytest.fixture(params=list(SCENES))
def look(request):
    return request.param


@pytest.fixture
def model(look):
    return model_of(SCENES[look])


@pytest.fixture
def pair(kiln_session, model, look):
    """One to enqueue with, and one to update."""
    return [renderer_of(kiln_session, model, worlds=WORLDS, look=look) for _ in range(2)]


@pytest.fixture
def capture(monkeypatch):
    def captured(call):
        calls, enqueue = [], kiln.Graph.enqueue
        with monkeypatch.context() as patch:
            patch.setattr(kiln.Graph, "enqueue", lambda *a, **k: calls.append((a, k)))
            call()
        ((arguments, keywords),) = calls
        monkeypatch.setattr(kiln.Graph, "is_captured", property(lambda g: g is arguments[0]))
        return lambda: enqueue(*arguments, **keywords)

    return captured


def states(model, seed):
    random = np.random.default_rng(seed)
    return [
        data_of(model, random.uniform(-0.1, 0.1, model.nq) + model.qpos0) for _ in range(WORLDS)
    ]


def varied(model, name, seed):
    values = getattr(model, name)
    scales = np.random.default_rng(seed).uniform(0.5, 1, (WORLDS, *values.shape))
    if name.endswith("rgba"):
        scales[..., 3] = 1
    return (values * scales).astype("f4")


def drawn(renderer):
    return np.stack([each.outputs["color"].numpy() for each in renderer.cameras.values()], axis=1)


def test_each_launch_draws_its_own_data_and_fields(pair, model):
    ours, theirs = pair
    names = ("geom_rgba", "geom_size", "mat_rgba", "light_diffuse", "flex_radius")
    for seed in range(3):
        data = states(model, seed)
        fields = {name: varied(model, name, seed) for name in names} if seed else None
        ours.enqueue(data, None, model=fields)
        theirs.update(data, fields)
        assert_array_equal(drawn(ours), colors_of(theirs))


def test_a_mask_leaves_the_other_worlds_pictures(pair, model):
    ours, theirs = pair
    for seed, mask in enumerate([[1, 1, 1], [0, 1, 0], [True, False, False]]):
        ours.enqueue(states(model, seed), None, mask=np.array(mask))
        theirs.update(states(model, seed), mask=mask)
        assert_array_equal(drawn(ours), colors_of(theirs))
    assert ours.cameras[CAMERA].frame_numbers.numpy().tolist() == [2, 2, 1]


def test_a_field_stays_in_force_through_updates_of_others(pair, model):
    ours, theirs = pair
    data, colors = states(model, 0), {"geom_rgba": varied(model, "geom_rgba", 1)}
    ours.enqueue(data, None, model=colors)
    theirs.update(data, colors)
    for renderer in pair:
        renderer.update(data, {"geom_size": varied(model, "geom_size", 2)})
    assert_array_equal(colors_of(ours), colors_of(theirs))


def test_a_captured_launch_follows_every_change_to_the_renderer(pair, model, capture):
    ours, theirs = pair
    data, colors = states(model, 0), {"geom_rgba": varied(model, "geom_rgba", 1)}
    replay = capture(lambda: ours.enqueue(data, None, model=colors))
    # Until it has run, nothing has changed.
    assert_array_equal(colors_of(ours), colors_of(theirs))

    def grow(renderer):
        for index in range(renderer.scene.sizes.shape[1]):
            renderer.scene.add_sphere(0.03, position=(index / 30 - 1, -0.5, 1))
        renderer.scene.sizes, renderer.scene.visible  # noqa: B018 (asking widens them)

    for change in (
        lambda each: each.update(data, {"geom_size": varied(model, "geom_size", 2)}),
        lambda each: each.update(data, {"geom_rgba": model.geom_rgba}),
        lambda each: each.enqueue(data, None, model={"mat_rgba": varied(model, "mat_rgba", 3)}),
        lambda each: each.update(data, {"geom_group": np.arange(model.ngeom) % 4}),
        grow,
        lambda each: each.add_camera(0, (65, 49)),
    ):
        for renderer in pair:
            change(renderer)
        replay()
        theirs.update(data, colors)
        assert_array_equal(drawn(ours), colors_of(theirs))
    ours.release()
    with pytest.raises(kiln.Error, match="released"):
        replay()


def test_other_sensors_can_be_drawn_and_copied_out(pair, model):
    data, ranges = states(model, 0), []
    for renderer in pair:
        lidar = renderer.scene.add_lidar(elevations_degrees=[-30], columns=16, position=(0, 0, 1))
        ranges.append(lidar)
    copied = np.zeros(ranges[0].outputs["range"].shape, "f4")
    pair[0].enqueue(data, None, sensors=ranges[:1], outputs={ranges[0].outputs["range"]: copied})
    pair[1].update(data)
    assert copied.any()
    assert_array_equal(copied, ranges[1].render()["range"].numpy())
    assert not pair[0].cameras[CAMERA].frame_numbers.numpy().any()


def test_what_a_stream_cannot_take_is_refused(pair, model):
    ours, data = pair[0], states(model, 0)
    for keywords, words in [
        ({"model": {"cam_fovy": varied(model, "cam_fovy", 0)}}, "cam_fovy decides.*update"),
        ({"model": {"geom_rgba": model.geom_rgba}}, "a row for each of the 3 worlds"),
        ({"model": {"geom_pos": varied(model, "geom_pos", 0)}}, "mj_forward"),
        ({"model": {"geom_colour": 0}}, "does not read"),
        ({"model": model}, "a mapping by name"),
        ({"mask": [0.5, 1, 1]}, "a bool or a byte for each of the 3 worlds"),
        ({"sensors": [CAMERA]}, "a sensor"),
    ]:
        with pytest.raises(kiln.InvalidArgumentError, match=words):
            ours.enqueue(data, None, **keywords)


def test_values_that_update_would_refuse_fail_the_launch(pair, model):
    ours, data = pair[0], states(model, 0)
    for fields, words in [
        ({"geom_rgba": 255 * varied(model, "geom_rgba", 0)}, "geom_rgba, which takes -1 to 2"),
        ({"light_attenuation": 0 * varied(model, "light_attenuation", 0)}, "is all zeros"),
    ]:
        with pytest.raises(kiln.Error, match=words):
            ours.enqueue(data, None, model=fields)
        ours.enqueue(data, None, model={name: varied(model, name, 1) for name in fields})
    zeros = {name: np.zeros_like(each) for name, each in ours.arrays_of(data).items()}
    with pytest.raises(kiln.Error, match="kinematics have not been worked out"):
        ours.enqueue(zeros, None)


def test_a_colour_that_overshoots_is_drawn(kiln_session):
    model = model_of('<worldbody><camera name="eye" pos="0 0 3"/><geom size="1"/></worldbody>')
    renderer = kiln.mujoco.Renderer(kiln_session, model, worlds=2, cameras={"eye": (9, 9)})
    rgba = np.float32([[[1, 0, 0.5, 1]], [[1.2, -0.1, 0.5, 1]]])
    renderer.enqueue(data_of(model), None, model={"geom_rgba": rgba})
    plain, jittered = renderer.cameras["eye"].outputs["color"].numpy()[:, 4, 2].astype(int)
    assert np.sign(jittered - plain).tolist() in ([1, 0, 0], [1, -1, 0])


@pytest.mark.parametrize("is_enqueued", [True, False])
def test_a_world_that_has_diverged_leaves_the_others_alone(pair, model, is_enqueued):
    ours, theirs = pair
    data = states(model, 0)
    arrays = {name: each.copy() for name, each in ours.arrays_of(data).items()}
    # As MuJoCo Warp leaves it.
    for name, each in arrays.items():
        if name.endswith(("xpos", "xquat", "xmat", "xdir")):
            each[1] = np.nan if name.endswith("xpos") else 0
    if is_enqueued:
        ours.enqueue(arrays, None)
    else:
        ours.update(arrays)
        ours.render()
    theirs.update(data)
    theirs.render()
    mine, expected = (each.cameras[CAMERA].outputs["color"].numpy() for each in pair)
    assert_array_equal(mine[::2], expected[::2])


def test_the_next_worker_draws_a_launch_again(model, look):
    fields = {name: varied(model, name, 0) for name in ("geom_rgba", "geom_size", "light_diffuse")}
    with (
        kiln.LocalDaemon(["--backends", "cpu"]) as daemon,
        kiln.connect(daemon.address, "cpu") as own,
    ):
        renderer = kiln.mujoco.Renderer(own, model, worlds=WORLDS, look=look)
        camera, data = renderer.add_camera(CAMERA, (256, 256), outputs="depth"), states(model, 0)
        worker_death.check_redone(
            lambda: renderer.enqueue(data, None, model=fields, mask=[True] * WORLDS), daemon, camera
        )
