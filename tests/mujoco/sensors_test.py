"""Sensors that are added to a renderer's scene."""

import mujoco
import numpy as np
import pytest

import kiln
from kiln.mujoco import Renderer
from tests.bench.renderer import caster
from tests.mujoco.models import HEIGHT, WIDTH, data_of, draw, model_of, renderer_of

# The post is nearer to the puck than the mast is, so that `near` could not do as well.
ROBOT = """
<worldbody>
  <geom type="box" size="9 .1 9" pos="0 3 0"/><geom name="post" size=".1" pos=".45 0 0"/>
  <body name="robot">
    <freejoint/><geom name="puck" size=".05"/><geom name="mast" size=".2" pos="0 .6 0"/>
    <camera name="bench" xyaxes="1 0 0 0 0 1" fovy="100"/>
    <body pos="-.5 .8 0"><geom name="child" size=".2"/></body>
  </body>
</worldbody>"""


def test_a_lidar_rides_on_a_geom(kiln_session):
    model = model_of("""
      <worldbody>
        <geom type="box" size=".5 5 5" pos="3.5 0 0"/>
        <body><joint type="slide" axis="1 0 0"/><geom name="mast" size=".1" group="4"/></body>
      </worldbody>""")
    renderer = renderer_of(kiln_session, model, worlds=2)
    lidar = renderer.scene.add_lidar(directions=[(1, 0, 0)], body=renderer.geom_body("mast"))
    renderer.update([data_of(model, 0), data_of(model, 1)])
    assert lidar.render()["range"].numpy().ravel() == pytest.approx([3, 2])


def labels_cast(model, rays, excluded):
    data, geom, labels = data_of(model), np.zeros(1, np.int32), []
    for ray in rays:
        mujoco.mj_ray(model, data, np.zeros(3), ray, None, True, excluded, geom)
        labels.append(geom[0])
    return np.array(labels)


def test_a_lidar_ignores_its_mujoco_body_as_mj_ray_does(kiln_session):
    model = model_of(ROBOT)
    renderer = Renderer(kiln_session, model)
    rays = np.float64([(1, 0, 0), (0, 1, 0), (-0.5, 0.8, 0)])
    on_puck = {"directions": rays, "body": renderer.geom_body("puck"), "outputs": "label"}
    lidar = renderer.scene.add_lidar(ignore_body=True, **on_puck)
    expected = labels_cast(model, rays, model.body("robot").id)
    assert expected.tolist() == [model.geom("post").id, 0, model.geom("child").id]
    assert (lidar.render()["label"].numpy()[0] == expected).all()

    child = [renderer.geom_body("child")]
    lidar = renderer.scene.add_lidar(ignore_body=True, ignore_bodies=child, **on_puck)
    assert lidar.render()["label"].numpy()[0, 1:].tolist() == [0, 0]


def test_a_models_camera_ignores_its_mujoco_body_as_mj_ray_does(kiln_session):
    model = model_of(ROBOT)
    rays = caster.camera_directions(model, data_of(model), WIDTH, HEIGHT)
    assert model.geom("mast").id in draw(renderer_of(kiln_session, model))["label"]
    labels = draw(renderer_of(kiln_session, model, ignore_body=True))["label"].ravel()
    assert (labels != labels_cast(model, rays, model.body("robot").id)).sum() <= 2


@pytest.mark.parametrize("look", [{}, {"encoding": "srgb", "mipmaps": True, "far": 2.5}])
def test_the_scenes_cameras_have_the_renderers_look(kiln_session, model, look):
    renderer = renderer_of(kiln_session, model, **look)
    own = draw(renderer)
    body = renderer.camera_body("bench")
    added = renderer.scene.add_camera(WIDTH, HEIGHT, body=body, fov_y_degrees=50, outputs=own)
    frame = added.render()
    for name, expected in own.items():
        assert np.isclose(frame[name].numpy(), expected, rtol=1e-5).mean() > 0.999


@pytest.mark.parametrize(
    "add",
    [
        lambda renderer: renderer.add_camera(0, (8, 8)),
        lambda renderer: renderer.scene.add_camera(8, 8),
    ],
)
def test_the_first_camera_with_color_says_what_color_lacks(kiln_session, add):
    model = model_of("""
      <asset><material name="m" reflectance=".5"/></asset>
      <worldbody><camera/><geom size="1" material="m"/></worldbody>""")
    renderer = Renderer(kiln_session, model)
    renderer.scene.add_camera(8, 8, outputs="depth")
    with pytest.warns(kiln.KilnWarning, match="reflections of materials: 'm'"):
        add(renderer)
    renderer.scene.add_camera(8, 8)


@pytest.mark.parametrize("take", [dict.pop, dict.get])
def test_a_camera_that_was_released_is_dropped(kiln_session, model, take):
    renderer = renderer_of(kiln_session, model)
    released = take(renderer.cameras, "flat")
    released.release()
    model.cam_fovy /= 2
    renderer.update(data_of(model), {"cam_fovy": model.cam_fovy})
    assert list(renderer.render()) == ["bench", "lens", "fish"]
    assert (draw(renderer)["depth"] == draw(renderer_of(kiln_session, model))["depth"]).all()

    renderer.release()
    with pytest.raises(kiln.Error, match="has been released"):
        renderer.render()


def test_each_camera_has_noise_of_its_own(kiln_session):
    model = model_of("""
      <worldbody>
        <camera name="left" pos="0 0 2"/><camera name="right" pos="0 0 2"/>
        <geom type="plane" size="0 0 1"/>
      </worldbody>""")

    def errors(seed, names, **own):
        noise = kiln.RangeNoise(stddev=0.1, seed=seed)
        renderer = Renderer(kiln_session, model, outputs="depth", noise=noise)
        for name in names:
            renderer.add_camera(name, (WIDTH, HEIGHT), **own)
        return [frame["depth"].numpy().ravel() - 2 for frame in renderer.render().values()]

    left, right = errors(1, ["left", "right"])
    others = [each for seed in (0, 2) for each in errors(seed, ["left", "right"])]
    assert np.abs(np.corrcoef([left, right, *others]) - np.eye(6)).max() < 0.1
    assert np.array_equal(errors(1, [1, 0]), [right, left])
    assert np.array_equal(*errors(1, [0, 1], noise=kiln.RangeNoise(stddev=0.1, seed=1)))
    with pytest.raises(kiln.InvalidArgumentError, match=r"seed takes .* not -1"):
        errors(-1, [0])
