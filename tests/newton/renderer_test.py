"""Cameras, other sensors, enqueuing, size and faults."""

import gc
import re
import subprocess
import sys
import weakref
from pathlib import Path

import newton
import numpy as np
import pytest
import warp as wp
from numpy.testing import assert_allclose, assert_array_equal

import kiln
import kiln.newton
from tests.mujoco import worker_death
from tests.newton import models
from tests.newton.models import at

ROOT = Path(__file__).parents[2]

# It faults only once it is told to go on.
WAITING_STRAY = """
[shader("compute")] [numthreads(1, 1, 1)]
void stray(RWStructuredBuffer<int> go, uniform int* data, uniform uint64_t far) {
  for (int turn = 0, seen = 0; turn < 1 << 30 && seen == 0; ++turn) InterlockedOr(go[0], 0, seen);
  data[far] = 1;
}"""


def draw(session, model, **keywords):
    outputs = ("color", "depth", "label")
    return kiln.newton.Renderer(
        session, model, cameras={"*/eye": (3, 3)}, outputs=outputs, **keywords
    )


def centres(camera, output="depth"):
    return camera.outputs[output].numpy()[:, 1, 1]


def raised(model, heights):
    state = model.state()
    state.body_q.numpy()[:, 2] += heights
    return state


@pytest.fixture
def model():
    return models.slabs()


@pytest.fixture
def renderer(kiln_session, model):
    with draw(kiln_session, model) as made:
        yield made


@pytest.mark.parametrize(
    ("place", "depths"),
    [
        ({"camera": re.compile(r"env\d/eye")}, [2, 1.5, 1]),
        ({"camera": ["env0/eye", "env2/e*"]}, [2, 0, 1]),
        ({"camera": 1}, [0, 1.5, 0]),
        ({"camera": "*/eye", "far": 1.7}, [0, 1.5, 1]),
        ({"site": "*/mast"}, [0.9] * 3),
        ({"site": "*/mast", "ignore_body": True}, [1.9, 2.4, 2.9]),
        ({"body": "*/slab", "xform": at(z=0.6)}, [0.5] * 3),
        ({"body": [0, 2], "xform": at(z=0.6)}, [0.5, 0, 0.5]),
        ({"body": "*/slab", "position": (0, 0, 2), "look_at": (0, 0, 0)}, [1.9] * 3),
        ({"xform": [at(z=4), at(z=5), at(9, z=6)]}, [3, 3.5, 6]),
        ({"position": (0, 0, 4)}, [3, 2.5, 2]),
    ],
)
def test_a_camera_is_where_it_is_put(renderer, model, place, depths):
    renderer.update(raised(model, [0, 0.5, 1]))
    camera = renderer.add_camera("other", (3, 3), **place)
    assert list(renderer.render()) == ["*/eye", "other"]
    assert_allclose(centres(camera), depths, atol=1e-5)
    renderer.update(raised(model, [0, 0.5, 1]))
    renderer.render()
    assert_allclose(centres(camera), depths, atol=1e-5)


def test_a_warp_array_of_transforms_is_followed(renderer, model):
    places = wp.array([at(z=2)] * 3, dtype=wp.transform, device="cpu")
    camera = renderer.add_camera("free", (3, 3), xform=places)
    places.numpy()[:, 2] = (3, 4, 5)
    renderer.update(model.state())
    renderer.render()
    assert_allclose(centres(camera), [2, 3, 4], atol=1e-5)


def test_an_option_takes_the_place_of_a_model_cameras_lens(renderer, model):
    camera = renderer.add_camera("wide", (4, 4), camera="*/eye", fov_y_degrees=90)
    renderer.update(model.state())
    assert_allclose(camera.render().intrinsics.numpy(), [[2, 2, 1.5, 1.5]] * 3, atol=1e-5)


def test_a_model_camera_has_its_clipping_range(kiln_session, model):
    for clipping, depths in [((0, 1.7), [0, 1.3, 1]), ((1.7, 1e6), [2, 3, 3])]:
        model.camera_clipping_range.numpy()[:] = clipping
        renderer = draw(kiln_session, model)
        renderer.update(raised(model, [0, 0.7, 1]))
        renderer.render()
        assert_allclose(centres(renderer.cameras["*/eye"]), depths, atol=1e-5)


@pytest.mark.parametrize(("farthest", "depth"), [(1.5, 0), (np.inf, 2)])
def test_nothing_is_seen_past_the_max_distance(kiln_session, model, farthest, depth):
    config = newton.sensors.SensorCamera.RenderConfig(max_distance=farthest)
    renderer = draw(kiln_session, model, render_config=config)
    renderer.add_camera("free", (3, 3), position=(0, 0, 3))
    renderer.render()
    assert_allclose([centres(each) for each in renderer.cameras.values()], depth, atol=1e-5)


def test_a_lidar_rides_on_a_body_and_its_labels_are_shapes(renderer, model):
    rays = {"directions": [(0, 0, -1), (0, 0, 1), (1, 0, 0)], "outputs": ("range", "label")}
    renderer.scene.add_sphere(0.5, position=(3, 0, 0.9))
    lidar = renderer.scene.add_lidar(body=renderer.scene_body("*/slab"), ignore_body=True, **rays)
    renderer.update(raised(model, [0, 1, 2]))
    scan = lidar.render()
    assert_allclose(scan["range"].numpy()[:, 0], [0.9, 1.9, 2.9], atol=1e-5)
    shapes = renderer.shape_indices(scan["label"]).view(np.int32)
    ground = model.shape_count - 1
    assert shapes.tolist() == [[ground, -1, -4], [ground, -1, -1], [ground, -1, -1]]


def test_copies_of_a_world_have_the_same_labels(renderer, model):
    renderer.render()
    labels = centres(renderer.cameras["*/eye"], "label")
    assert labels.tolist() == [0, 0, 0]
    tops = [model.shape_label[each] for each in renderer.label_shapes[range(3), labels]]
    assert tops == ["env0/top", "env1/top", "env2/top"]


def test_what_the_user_hides_stays_hidden(renderer, model):
    renderer.scene.visible.write([[1], [0], [1]])
    renderer.update(model.state())
    renderer.render()
    assert_allclose(centres(renderer.cameras["*/eye"]), [2, 3, 2], atol=1e-5)


def test_enqueue_takes_a_state_a_mask_and_the_models_colors(renderer, model):
    camera = renderer.cameras["*/eye"]
    depth = wp.zeros((3, 3, 3), device="cpu")
    renderer.enqueue(raised(model, [0, 0.5, 1]), outputs={camera.outputs["depth"]: depth})
    assert_allclose(depth.numpy()[:, 1, 1], [2, 1.5, 1], atol=1e-5)
    model.shape_color.fill_(wp.vec3(0, 0, 1))
    renderer.enqueue(model.state(), mask=wp.array([False, True, False], dtype=bool, device="cpu"))
    assert_allclose(centres(camera), [2, 2, 1], atol=1e-5)
    assert centres(camera, "color").argmax(axis=1).tolist() == [0, 2, 0]


def test_enqueue_follows_changes_to_the_renderer(renderer, model):
    renderer.enqueue(model.state())
    mast = renderer.add_camera("mast", (3, 3), site="*/mast")
    for index in range(40):  # More than the scene's buffers have room for.
        renderer.scene.add_sphere(0.1, position=(index + 5, 0, 0))
    assert renderer.scene.colors.shape[1] > 40
    lidar = renderer.scene.add_lidar(directions=[(0, 0, -1)], position=(0, 0, 5))
    renderer.cameras["*/eye"].release()
    renderer.enqueue(raised(model, 1))
    assert_allclose(centres(mast), 0.9, atol=1e-5)
    renderer.enqueue(raised(model, 2), sensors=[lidar])
    assert_allclose(lidar.outputs["range"].numpy(), 2, atol=1e-5)
    assert list(renderer.render()) == ["mast"]


def test_enqueue_draws_deformables_as_update_does(kiln_session):
    model = models.deformables()
    renderer = kiln.newton.Renderer(kiln_session, model, cameras={"eye": (32, 24)})
    state, before = model.state(), renderer.render()["eye"]["color"].numpy()
    state.particle_q.numpy()[:, 2] += 0.2
    model.tri_color.fill_(wp.vec3(1, 0, 0))
    renderer.enqueue(state)
    enqueued = renderer.cameras["eye"].outputs["color"].numpy()
    renderer.update(state)
    assert_array_equal(enqueued, renderer.render()["eye"]["color"].numpy())
    assert (enqueued != before).any()


def test_thousands_of_worlds_share_their_instances_and_their_mesh(kiln_session):
    mesh, world, builder = newton.Mesh.create_sphere(), newton.ModelBuilder(), newton.ModelBuilder()
    world.add_shape_mesh(world.add_body(), mesh=mesh)
    builder.replicate(world, 2000)
    builder.add_camera(-1, xform=at(z=5), label="global/eye")
    model = builder.finalize("cpu")
    model.shape_scale.numpy()[:] = np.linspace(0.5, 2, 2000)[:, np.newaxis]
    renderer = draw(kiln_session, model)
    renderer.render()
    assert_allclose(centres(renderer.cameras["*/eye"]), 5 - np.linspace(0.5, 2, 2000), atol=0.02)
    assert renderer.scene.add_sphere(1).index == 1
    # A mesh for each world would take 800 MB.
    assert kiln_session.memory().device.used_bytes < 30e6


def test_a_model_may_be_empty(kiln_session):
    renderer = kiln.newton.Renderer(kiln_session, model := newton.ModelBuilder().finalize("cpu"))
    camera = renderer.add_camera("eye", (3, 3), xform=at(), outputs="label")
    renderer.update(model.state())
    renderer.enqueue(model.state())
    assert centres(camera, "label").tolist() == [-1]


def test_an_update_outlives_a_fault(model):
    with (
        kiln.LocalDaemon(["--backends", "cpu"]) as daemon,
        kiln.connect(daemon.address, "cpu") as session,
    ):
        renderer = draw(session, model)
        stray, go = session.compile(WAITING_STRAY), session.host_buffer(shape=1, dtype="i4")
        renderer.update(model.state())
        session.dispatch(stray, 1, {"go": go, "data": go, "far": 1 << 40})
        renderer.update(raised(model, 1))
        session.statistics()
        go.array[0] = 1
        with pytest.raises(kiln.Error, match="SIGSEGV"):
            session.wait()
        session.resume()
        renderer.render()
        assert_allclose(centres(renderer.cameras["*/eye"]), 1, atol=1e-5)


def test_releasing_frees_its_memory(kiln_session):
    model = models.deformables()
    before = kiln_session.memory().device.used_bytes
    with kiln.newton.Renderer(kiln_session, model, cameras={"eye": (3, 3)}) as renderer:
        renderer.create_default_light()
        renderer.enqueue(model.state())
    kiln_session.wait()
    assert kiln_session.memory().device.used_bytes == before


def test_a_renderer_that_is_dropped_frees_its_scene(kiln_session, model):
    renderer = draw(kiln_session, model)
    renderer.enqueue(model.state())
    scene = weakref.ref(renderer.scene)
    gc.disable()
    try:
        del renderer
        assert scene() is None
    finally:
        gc.enable()


@pytest.mark.filterwarnings("ignore:using the CPU")
def test_the_guides_examples_run():
    guide, names = (ROOT / "docs/newton.md").read_text(), {}
    blocks = re.findall(r"^```python\n(.*?)^```$", guide, re.DOTALL | re.MULTILINE)
    for block in blocks:
        exec(block, names)
    names["session"].close()
    names["daemon"].close()


def test_the_example_sees_its_balls_fall_and_land():
    command = [sys.executable, ROOT / "examples/newton_drop.py", "--worlds=4", "--size=33"]
    lines = re.findall(r"(\S+) s: .* (\S+) m high", subprocess.check_output(command, text=True))
    heights = {float(seconds): float(height) for seconds, height in lines}
    assert heights[0.2] == pytest.approx(1 - 9.81 * 0.2**2 / 2, abs=0.02)
    assert heights[1] == pytest.approx(0, abs=0.01)


@pytest.mark.parametrize("make", [models.slabs, models.deformables])
def test_the_next_worker_draws_a_launch_again(make):
    model = make()
    with (
        kiln.LocalDaemon(["--backends", "cpu"]) as daemon,
        kiln.connect(daemon.address, "cpu") as own,
    ):
        renderer = kiln.newton.Renderer(own, model, cameras={"*eye": (400, 400)}, outputs="depth")
        state = model.state()
        worker_death.check_redone(lambda: renderer.enqueue(state), daemon, renderer.cameras["*eye"])


def test_static_shapes_are_as_they_were_added_until_they_change(kiln_session, monkeypatch):
    """Only then does a large scene keep them in its one tree."""
    builder = newton.ModelBuilder()
    builder.add_shape_box(-1, xform=at(1, 2, 3, tilt=0.3), hx=0.1, hy=0.2, hz=0.3)
    builder.add_shape_capsule(-1, xform=at(2, tilt=1.1), radius=0.2, half_height=0.4)
    builder.add_shape_sphere(-1, xform=at(3), radius=0.3)
    builder.add_shape_mesh(-1, xform=at(4, tilt=2), mesh=models.ball(), scale=(1, 2, 3))
    model, names = models.finished(builder), ("local_poses", "sizes", "scales", "meshes")
    with monkeypatch.context() as patch:
        patch.setattr("kiln.newton._steps.Steps.update", lambda *_: None)
        renderer = kiln.newton.Renderer(kiln_session, model)
    added = {name: getattr(renderer.scene, name).numpy() for name in names}
    renderer.update(model.state())
    for name in names:
        assert_array_equal(getattr(renderer.scene, name).numpy(), added[name])
    model.shape_transform.numpy()[0, 2] = 5
    renderer.update(model.state())
    assert renderer.scene.local_poses.numpy()[0, 0, 2] == 5
