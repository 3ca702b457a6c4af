"""Poses and looks that differ between worlds."""

import copy
import gc
import subprocess
import sys
import weakref
from types import SimpleNamespace

import mujoco
import numpy as np
import pytest
import torch

import kiln
from kiln.mujoco import Renderer
from tests.mujoco.models import (
    ASLANT,
    FLEXES,
    HEIGHT,
    WIDTH,
    WORKSHOP,
    assert_as_cast,
    colors_of,
    data_of,
    draw,
    model_of,
    renderer_of,
    share_apart,
)

ANGLES = (0.4, 1.5, -2.8)
OF_POSES = ("geom_xpos", "geom_xquat", "cam_xpos", "cam_xmat", "light_xpos", "light_xdir")


def arrays_of(states, *names):
    return {name: np.array([getattr(data, name) for data in states], "f4") for name in names}


def test_each_world_follows_its_own_data(kiln_session, model):
    states = [data_of(model, angle) for angle in ANGLES]
    renderer = renderer_of(kiln_session, model, worlds=3)
    renderer.update(states)
    pictures = draw(renderer)
    for world, data in enumerate(states):
        assert_as_cast(model, data, pictures["depth"][world], pictures["label"][world])

    renderer.update(states[1])
    assert (draw(renderer)["depth"] == pictures["depth"][1]).all()


def test_every_rotation_and_direction_survives(kiln_session):
    model = model_of(f"<worldbody>{ASLANT}<light/><geom size='1'/></worldbody>")
    half_turns = np.eye(4)
    quats = np.concatenate([half_turns, np.random.default_rng(0).normal(size=(60, 4))])
    quats /= np.linalg.norm(quats, axis=1, keepdims=True)
    matrices = np.empty((len(quats), 1, 9))
    for matrix, quat in zip(matrices, quats, strict=True):
        mujoco.mju_quat2Mat(matrix[0], quat)
    origin = np.zeros((1, 3))
    renderer = Renderer(kiln_session, model, worlds=len(quats))
    renderer.update(
        dict.fromkeys(["geom_xpos", "cam_xpos", "light_xpos"], origin)
        | {"geom_xmat": matrices, "cam_xmat": matrices, "light_xdir": -matrices[..., 2::3]}
    )
    geom, camera, light = renderer.scene.poses.numpy()[..., 3:].astype(float).transpose(1, 0, 2)
    for turned in (geom, camera):
        np.testing.assert_allclose(np.abs((turned * quats).sum(axis=1)), 1, atol=1e-6)
    for quat, matrix in zip(light, matrices, strict=True):
        axis = np.empty(3)
        mujoco.mju_rotVecQuat(axis, np.array([0, 0, 1.0]), quat)
        np.testing.assert_allclose(axis, matrix[0, 2::3], atol=1e-6)


def test_tensors_draw_as_their_mjdata_does(kiln_session, model, tensors_place):
    states = [data_of(model, angle) for angle in ANGLES]
    renderer = renderer_of(kiln_session, model, worlds=3)
    tensors = {name: torch.from_numpy(each) for name, each in arrays_of(states, *OF_POSES).items()}
    tensors["cam_xmat"] = tensors["cam_xmat"].view(3, model.ncam, 3, 3)
    looks = {"light_active": np.eye(3, dtype=bool), "mat_emission": np.float32([0.1, 0.3])}
    looks_as_tensors = {name: torch.from_numpy(each) for name, each in looks.items()}
    renderer.update(SimpleNamespace(**tensors), looks_as_tensors)
    from_tensors = colors_of(renderer)
    renderer.update(states, looks)
    assert (from_tensors == colors_of(renderer)).all()

    if tensors_place == "gpu":
        with pytest.raises(kiln.InvalidArgumentError, match="cam_xpos holds float64, not float32"):
            renderer.update(tensors | {"cam_xpos": tensors["cam_xpos"].double()})


@pytest.mark.parametrize("mode", ["fixed", "track", "trackcom", "targetbody", "targetbodycom"])
def test_lights_are_placed_for_a_simulator_that_does_not(kiln_session, mode):
    model = model_of(f"""
      <worldbody>
        <body name="far" pos="2 1 0"><joint/><geom size=".1" pos=".5 0 0"/></body>
        <body pos="0 0 1">
          <freejoint/><geom size=".1" pos="0 .3 0"/>
          <light mode="{mode}" target="far" pos=".1 .2 .3" dir="1 2 -3"/>
        </body>
      </worldbody>""")
    renderer = Renderer(kiln_session, model, worlds=2)
    model = copy.copy(model)
    model.light_pos += 0.5
    states = [data_of(model, np.random.default_rng(seed).normal(size=8)) for seed in range(2)]
    renderer.update(states)
    expected = renderer.scene.poses.numpy()[:, -1]
    renderer.scene.poses.write(np.zeros(renderer.scene.poses.shape, "f4"))
    as_in_mjx = arrays_of(states, "geom_xpos", "geom_xmat", "xpos", "xmat", "subtree_com")
    renderer.update(as_in_mjx, {"light_pos": model.light_pos})
    np.testing.assert_allclose(renderer.scene.poses.numpy()[:, -1], expected, atol=1e-5)

    renderer.update(as_in_mjx, {"light_pos": model.light_pos + 1}, worlds=[1])
    renderer.update(as_in_mjx)
    moved = np.abs(renderer.scene.poses.numpy()[:, -1] - expected).max(axis=1) > 1e-5
    assert moved.tolist() == [False, not mode.startswith("track")]


def test_a_field_of_view_of_ones_own_wins_over_the_models(kiln_session, model):
    renderer = renderer_of(kiln_session, model, cameras={0: (40, 20)}, fov_y_degrees=90)
    renderer.update(data_of(model), model)
    assert renderer.render()[0].intrinsics.numpy()[0] == pytest.approx([10, 10, 19.5, 9.5])


@pytest.mark.parametrize(
    ("field", "option", "value"),
    [
        ("cam_fovy", "fov_y_degrees", 90),
        ("cam_intrinsic", "intrinsics", (10, 10, 20, 10)),
        ("cam_distortion", "distortion", (0.1, 0, 0, 0)),
        ("cam_distortion", "lens", "pinhole"),
    ],
)
def test_a_change_that_an_option_would_hide_is_refused(kiln_session, model, field, option, value):
    renderer = Renderer(kiln_session, model, worlds=2, cameras={1: (40, 20)}, **{option: value})
    values = np.stack([getattr(model, field)] * 2)
    values[1, 0] += 0.01  # Of another camera.
    renderer.update(data_of(model), {field: values})
    values[1, 1] += 0.01
    with pytest.raises(kiln.InvalidArgumentError, match=rf"{field}\[1\] .* given {option}="):
        renderer.update(data_of(model), {field: values})
    renderer.update(data_of(model), model)


@pytest.mark.parametrize(
    "chosen",
    [{"worlds": [1]}, {"worlds": np.arange(3) == 1}, {"mask": [0, 1, 0]}, {"indices": [1]}],
)
def test_a_mask_leaves_the_other_worlds(kiln_session, model, chosen):
    renderer = renderer_of(kiln_session, model, worlds=3)
    before = colors_of(renderer)
    changes = {name: getattr(model, name) / 2 for name in ("light_diffuse", "cam_fovy")}
    changes["mat_rgba"] = model.mat_rgba * (0.5, 0.5, 0.5, 1)
    renderer.update(data_of(model, 1), changes, **chosen)
    after = colors_of(renderer)
    assert [share_apart(a, b) > 0.001 for a, b in zip(before, after, strict=True)] == [0, 1, 0]

    renderer.update(data_of(model, 2))
    drawn = renderer.render(**chosen)["bench"]["color"].numpy()
    assert (drawn != after[:, 0]).any(axis=(1, 2, 3)).tolist() == [False, True, False]


def test_a_list_may_hold_only_the_chosen_worlds(kiln_session, model):
    states = [data_of(model, angle) for angle in ANGLES]
    renderer = Renderer(kiln_session, model, worlds=3)
    expected = renderer.scene.poses.numpy()
    renderer.update([], worlds=[])
    renderer.update([states[2], states[0]], worlds=[2, 0])
    found = renderer.scene.poses.numpy()
    renderer.update(states)
    expected[::2] = renderer.scene.poses.numpy()[::2]
    assert (found == expected).all()
    with pytest.raises(kiln.InvalidArgumentError, match="either order"):
        renderer.update(states, worlds=[2, 1, 0])


def test_arrays_follow_the_worlds_whatever_the_order_of_the_indices(kiln_session, model):
    states = [data_of(model, angle) for angle in ANGLES]
    changes = {
        name: np.multiply.outer([0.6, 0.8, 1], getattr(model, name))
        for name in ("cam_fovy", "geom_size")
    }
    shuffled, plain = (renderer_of(kiln_session, model, worlds=3) for _ in range(2))
    shuffled.update(arrays_of(states, *OF_POSES), changes, indices=[2, 0, 1])
    plain.update(states, changes)
    shuffled.render(indices=[1, 2, 0])
    assert (colors_of(shuffled) == colors_of(plain)).all()


@pytest.mark.parametrize(
    ("stages", "zero"),
    [
        ((), "geom_xquat"),
        ((mujoco.mj_kinematics, mujoco.mj_flex), "cam_xmat"),
        ((mujoco.mj_kinematics, mujoco.mj_camlight), "flexvert_xpos"),
    ],
)
def test_data_without_kinematics_is_refused_where_it_is_chosen(
    kiln_session, tensors_place, stages, zero
):
    model = model_of(WORKSHOP + FLEXES)
    states = [data_of(model), mujoco.MjData(model)]
    for stage in stages:
        stage(model, states[1])
    arrays = arrays_of(states, *OF_POSES, "flexvert_xpos")
    tensors = {name: torch.from_numpy(each) for name, each in arrays.items()}
    renderer = renderer_of(kiln_session, model, worlds=2)
    said = f"{zero} is zero in world 1" if tensors_place == "host" else "on the GPU are zero"
    for chosen in ({}, {"mask": kiln_session.buffer([False, True])}):
        with pytest.raises(kiln.InvalidArgumentError, match=f"{said}.* mj_forward"):
            renderer.update(tensors, **chosen)
    renderer.update(tensors, indices=[0])

    # Once data from a GPU has passed, an update does not wait, and the frame fails.
    with pytest.raises(kiln.Error, match="kinematics have not been worked out"):  # noqa: PT012
        renderer.update(tensors)
        draw(renderer)
    renderer.update(states[0])
    assert share_apart(colors_of(renderer), colors_of(renderer_of(kiln_session, model))) == 0


def test_only_what_the_scene_uses_must_have_been_placed(kiln_session, model):
    data = mujoco.MjData(model)
    mujoco.mj_kinematics(model, data)
    renderer = Renderer(kiln_session, model)
    renderer.update(data)
    renderer.update(data_of(model))
    renderer.scene.add_camera(8, 8)
    with pytest.raises(kiln.InvalidArgumentError, match="light_xdir is zero"):
        renderer.update(data)


@pytest.mark.parametrize(
    ("use", "needed"),
    [
        (lambda renderer: renderer.scene.add_camera(8, 8), "lights"),
        (lambda renderer: renderer.add_camera(0, (8, 8), outputs="depth"), "cameras"),
        (lambda renderer: renderer.camera_body(0), "cameras"),
    ],
)
def test_what_was_not_placed_cannot_come_into_use(kiln_session, model, tensors_place, use, needed):
    states = [data_of(model), mujoco.MjData(model)]
    mujoco.mj_kinematics(model, states[1])
    tensors = {name: torch.from_numpy(each) for name, each in arrays_of(states, *OF_POSES).items()}
    renderer = renderer_of(kiln_session, model, worlds=2, cameras={})
    renderer.update(tensors)
    with pytest.raises(kiln.InvalidArgumentError, match=f"{needed}, .* world 1 .* mj_forward"):
        use(renderer)
    renderer.update(tensors)

    renderer.update(states[0], indices=[1])
    use(renderer)
    renderer.add_camera("bench", (WIDTH, HEIGHT))
    assert (draw(renderer)["color"] == draw(renderer_of(kiln_session, model))["color"]).all()


def test_an_update_that_is_interrupted_is_undone(kiln_session, model, monkeypatch):
    renderer = renderer_of(kiln_session, model)
    before = draw(renderer)["color"]

    def interrupt(*_, **__):
        monkeypatch.undo()
        raise KeyboardInterrupt

    monkeypatch.setattr(kiln.Session, "dispatch", interrupt)
    changes = {name: getattr(model, name) / 2 for name in ("cam_fovy", "light_diffuse")}
    with pytest.raises(KeyboardInterrupt):
        renderer.update(data_of(model), changes)
    # The camera's own render, unlike the renderer's, puts nothing right first.
    assert share_apart(renderer.cameras["bench"].render()["color"].numpy(), before.astype(int)) == 0


def test_the_scene_has_the_room_that_was_asked_for(kiln_session, model):
    scene = Renderer(kiln_session, model, max_instances=70, max_materials=50, max_lights=30).scene
    rooms = [each.shape[1] for each in (scene.colors, scene.material_parameters, scene.lights)]
    assert rooms == [70, 50, 30]


def test_an_empty_model_is_no_trouble(kiln_session):
    model = model_of("")
    renderer = Renderer(kiln_session, model)
    renderer.update(data_of(model), model)
    assert renderer.render() == {}


@pytest.mark.parametrize(
    ("options", "said"),
    [
        (
            {"cameras": {"wrist": (8, 8)}},
            r"no camera 'wrist'; it has \['bench', 'lens', 'fish', 'flat'\]",
        ),
        ({"cameras": {4: (8, 8)}}, "no camera 4"),
        ({"cameras": {"bench": 8}}, "'bench' takes a width and a height, not 8"),
        ({"cameras": {"bench": (8, 0)}}, "a side of the camera 'bench' takes .* not 0"),
        ({"cameras": ["bench"]}, "cameras takes"),
        ({"geom_groups": 2}, "geom_groups takes a list"),
        ({"model": "robot.xml"}, "model takes a mujoco.MjModel, not 'robot.xml'"),
    ],
)
def test_bad_options_are_named(kiln_session, model, options, said):
    with pytest.raises(kiln.InvalidArgumentError, match=said):
        Renderer(kiln_session, **({"model": model} | options))


def test_a_keyword_that_no_camera_takes_is_refused_at_once(kiln_session, model):
    with pytest.raises(TypeError, match=r"Renderer.* 'shadow'; it takes .*skybox.* shadows,"):
        Renderer(kiln_session, model, shadow=True)
    with pytest.raises(TypeError, match="'width'"):
        Renderer(kiln_session, model, width=64)


def test_a_renderer_that_is_dropped_needs_no_collection(kiln_session, model):
    gc.disable()
    try:
        scene = weakref.ref(renderer_of(kiln_session, model).scene)
        assert scene() is None
    finally:
        gc.enable()


def test_bad_updates_are_named(kiln_session, model):
    renderer, data = Renderer(kiln_session, model, worlds=3), data_of(model)
    for arguments, said in [
        (([data] * 2,), "the data list has 2 entries and needs 3"),
        ((data, [model] * 2), "the model list has 2 entries and needs 3"),
        ((arrays_of([data] * 2, *OF_POSES),), r"the shape \(2, 8, 3\), .* need \(3, 8, 3\)"),
        (
            (arrays_of([data], *OF_POSES) | {"geom_rgba": 0},),
            r"\['geom_rgba'\], .* second argument",
        ),
        (
            (data, {"geom_pos": model.geom_pos}),
            "^to change .*geom_pos.* the model and call mj_forward",
        ),
        ((data, {"light_pos": model.light_pos}), "light_pos.* mj_forward"),
        (([data] * 3, {"light_dir": model.light_dir}), "light_dir.* mj_forward"),
        ((data_of(model_of("")),), r"geom_xpos has the shape \(0, 3\)"),
        ((model,), "MjModel has no geom_xpos"),
        ((data, {"geom_rgba": np.full((8, 4), 255)}), r"geom_rgba\[0\] holds 255 .* 0 to 1"),
        ((data, {"mat_rgba": np.full((2, 4), np.nan)}), r"mat_rgba\[0\] holds nan"),
        ((data, data), "model takes a model"),
        ((data, {"geom_rbga": 0}), r"does not read \['geom_rbga'\]"),
        ((data, {"geom_rgba": np.zeros((3, 8, 3))}), r"geom_rgba has the shape \(3, 8, 3\)"),
    ]:
        with pytest.raises(kiln.InvalidArgumentError, match=said):
            renderer.update(*arguments)


def test_importing_kiln_does_not_import_mujoco():
    program = "import sys, kiln; print('mujoco' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "False\n"
