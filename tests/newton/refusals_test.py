"""Bad input is refused by name, and what cannot be drawn is named."""

import types

import newton
import numpy as np
import pytest
import warp as wp
from newton.sensors import SensorCamera

import kiln
from kiln.newton import Renderer
from tests.newton import models
from tests.newton.models import at

TEXTURES = SensorCamera.RenderConfig(enable_textures=True)


@pytest.fixture
def model():
    return models.slabs()


@pytest.fixture
def renderer(kiln_session, model):
    return Renderer(kiln_session, model, cameras={"*/eye": (1, 1)}, outputs="depth")


def refused(message):
    return pytest.raises(kiln.InvalidArgumentError, match=message)


def depths(renderer):
    return renderer.render()["*/eye"]["depth"].numpy().ravel().round(4).tolist()


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"session": None}, "session takes a kiln.Session"),
        ({"model": newton.ModelBuilder()}, "model takes a newton.Model"),
        ({"cameras": ["eye"]}, "cameras takes a mapping"),
        ({"cameras": {"eye": (4, 4)}}, r"no camera 'eye'; it has \['env0/eye', "),
        ({"render_config": {}}, "render_config takes a SensorCamera.RenderConfig"),
        ({"shape_flags": "visible"}, "shape_flags takes a whole number"),
        ({"deformable_surface_mode": 7}, "deformable_surface_mode takes .* not 7"),
    ],
)
def test_a_renderers_arguments(kiln_session, model, keywords, message):
    with refused(message):
        Renderer(**{"session": kiln_session, "model": model} | keywords)


def test_a_keyword_that_no_camera_takes(kiln_session, model):
    with pytest.raises(TypeError, match="unexpected keyword argument 'worlds'"):
        Renderer(kiln_session, model, worlds=3)


def test_a_cameras_arguments(renderer):
    for keywords, message in [
        ({"name": "*/eye"}, "already draws the camera"),
        ({"name": 0}, "name takes text"),
        ({"size": 4}, "takes a width and a height"),
        ({"size": (4, 0)}, "a side of the camera 'new'"),
        ({"camera": 3}, "no camera with the index 3"),
        ({"camera": []}, r"no camera \[\]"),
        ({"camera": 1.5}, "camera takes globs"),
        ({"site": "*/top"}, r"no site '\*/top'; it has \['env0/mast'"),
        ({"site": 0}, "no site with the index 0"),
        ({"body": -1}, "a body takes a whole number from 0"),
        ({"site": "*", "body": "*"}, "site and body both say where"),
        ({"xform": at(), "look_at": (0, 0, 0)}, "xform and look_at both say where"),
        ({"look_at": "there"}, "look_at"),
        ({"look_at": (0, 0, 0)}, "look"),
        ({"xform": (0, 0, 1)}, "xform takes a transform, or one for each of 3 worlds"),
        ({"xform": (0, 0, 1, 0, 0, 0, 0)}, "xform takes"),
        ({"xform": (0, 0, np.nan, 0, 0, 0, 1)}, "xform takes"),
        ({"xform": wp.zeros(2, wp.transform, "cpu")}, r"xform is float32 \[2, 7\].* \[3, 7\]"),
        ({"camera": "*", "outputs": "heat"}, "heat"),
    ]:
        with refused(message):
            renderer.add_camera(**{"name": "new", "size": (4, 4)} | keywords)
    assert list(renderer.render()) == ["*/eye"]


def test_what_a_sensor_cannot_follow(kiln_session):
    model = models.unlike_worlds()
    model.camera_clipping_range.numpy()[2] = (0.5, 9)
    renderer = Renderer(kiln_session, model)
    with refused(r"must choose one in each world, but in world 2 it matches \['body_0'"):
        renderer.add_camera("new", (4, 4), body="*")
    with refused("'eye' has a near clip from 0.01 to 0.5 m, but all worlds share one: give near="):
        renderer.add_camera("eye", (4, 4))
    with refused("ignore_body needs a body that has the same place"):
        renderer.add_camera("eye", (4, 4), near=0.1, far=9, ignore_body=True)
    renderer.add_camera("eye", (4, 4), near=0.1, far=9)


@pytest.mark.parametrize("call", ["update", "enqueue"])
def test_a_state_that_does_not_fit_changes_nothing(renderer, call):
    for state, message in [
        (None, "state takes a newton.State with a body_q, not None"),
        (models.slabs(2).state(), r"body_q is float32 \[2, 7\], but .* float32 \[3, 7\]"),
        (types.SimpleNamespace(body_q=np.zeros((3, 7))), "body_q is float64"),
    ]:
        with refused(message):
            getattr(renderer, call)(state)
    assert depths(renderer) == [2, 2, 2]


def test_other_calls_arguments(renderer, model):
    with refused("a bool or a byte for each of the 3 worlds"):
        renderer.enqueue(model.state(), mask=[True])
    with refused("a sensor takes a kiln.Sensor"):
        renderer.enqueue(model.state(), sensors=["*/eye"])
    with refused(r"labels are float32 \[3, 1, 1\]"):
        renderer.shape_indices(renderer.render()["*/eye"]["depth"])
    with refused("ground_color takes 3 finite numbers"):
        renderer.set_ambient_light((1, 1, 1), (0, -1, 0))
    with refused("direction"):
        renderer.create_default_light(direction=(0, 0, 0))


def test_a_released_renderer_raises(renderer, model):
    renderer.release()
    for call in (renderer.update, renderer.enqueue, lambda _: renderer.render()):
        with pytest.raises(kiln.Error, match="released"):
            call(model.state())


@pytest.mark.parametrize("call", ["update", "enqueue"])
@pytest.mark.parametrize(
    ("array", "shape", "value"),
    [("shape_flags", 3, newton.ShapeFlags.VISIBLE), ("shape_type", 2, newton.GeoType.CONE)],
)
def test_a_change_that_cannot_be_drawn_fails(renderer, model, call, array, shape, value):  # noqa: PLR0917
    values = getattr(model, array).numpy()
    before, values[shape] = values[shape], value
    with pytest.raises(kiln.Error, match="make another renderer"):  # noqa: PT012
        getattr(renderer, call)(model.state())
        depths(renderer)
    values[shape] = before
    renderer.update(model.state())
    assert depths(renderer) == [2, 2, 2]


@pytest.mark.parametrize(
    ("shape", "size", "inside", "outside"),
    [
        ("sphere", {"radius": 2}, (1, 1, 1), (1.5, 1.5, 0)),
        ("ellipsoid", {"rx": 1, "ry": 2, "rz": 3}, (0, 0, 2.9), (0.8, 1.6, 0)),
        ("box", {"hx": 1, "hy": 2, "hz": 3}, (0.9, 1.9, 2.9), (1.1, 0, 0)),
        ("cylinder", {"radius": 1, "half_height": 2}, (0.9, 0, 1.9), (0.8, 0.8, 0)),
        ("capsule", {"radius": 1, "half_height": 2}, (0, 0, 2.9), (0.8, 0, 2.8)),
        ("cone", {"radius": 1, "half_height": 2}, (0.9, 0, -1.9), (0.6, 0, 0)),
    ],
)
def test_a_shape_that_a_camera_is_inside_is_named(kiln_session, shape, size, inside, outside):
    builder, body, on_body = newton.ModelBuilder(), at(1, 2, 3, tilt=1), at(3, tilt=-2)
    add = getattr(builder, f"add_shape_{shape}")
    add(builder.add_body(xform=body), xform=on_body, label="room", **size)
    renderer = Renderer(kiln_session, builder.finalize("cpu"), outputs="label")
    renderer.add_camera("out", (1, 1), xform=body * on_body * at(*outside))
    with pytest.warns(kiln.KilnWarning, match=r"camera 'in' is in, with cull_backfaces: \['room"):
        renderer.add_camera("in", (1, 1), body=0, position=list((on_body * at(*inside)).p))
    camera = renderer.add_camera("both", (1, 1), body=0, xform=on_body, cull_backfaces=False)
    assert camera.render()["label"].numpy().item() == 0


def test_splats_are_named(kiln_session):
    builder = newton.ModelBuilder()
    builder.add_shape_gaussian(-1, gaussian=newton.Gaussian(np.eye(3)), label="room")
    with pytest.warns(kiln.KilnWarning, match=r"shapes of the type GAUSSIAN: \['room'\]"):
        Renderer(kiln_session, builder.finalize("cpu"))
    kiln_session.wait()


def test_textures_that_are_not_drawn_are_named(kiln_session, model):
    model.shape_source[0] = models.ball(texture=models.picture(0))
    with pytest.warns(kiln.KilnWarning, match=r"not meshes: \['env0/top'\]"):
        Renderer(kiln_session, model, render_config=TEXTURES)
    triplanar = SensorCamera.RenderConfig(
        enable_textures=True, texture_projection_mode=SensorCamera.TextureProjectionMode.TRIPLANAR
    )
    with pytest.warns(kiln.KilnWarning, match="triplanar"):
        Renderer(kiln_session, models.textured(), render_config=triplanar)


def test_a_missing_texture_matters_only_if_textures_are_drawn(kiln_session, tmp_path):
    builder = newton.ModelBuilder()
    builder.add_shape_mesh(-1, mesh=models.ball(texture=str(tmp_path / "gone.png")))
    model = builder.finalize("cpu")
    Renderer(kiln_session, model)
    with refused(r"gone\.png' cannot be loaded"):
        Renderer(kiln_session, model, render_config=TEXTURES)
