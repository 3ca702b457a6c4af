"""Against MuJoCo Warp's renderer, and from its and MJX's arrays. `./dev check mujoco` runs this."""

import re
from pathlib import Path

import mujoco_warp as mjw
import numpy as np
import pytest

import kiln
from tests.bench.renderer import agreement, peer, scenes
from tests.bench.renderer.rig import Rig
from tests.mujoco.classic_models import SOFT, YARD
from tests.mujoco.models import (
    ASLANT,
    FLEXES,
    HEIGHT,
    WIDTH,
    WORKSHOP,
    colors_of,
    data_of,
    draw,
    model_of,
    renderer_of,
    share_apart,
)

ANGLES = np.float32([[0.4], [-2.8]])


@pytest.mark.filterwarnings("ignore:kiln.mujoco does not draw")
@pytest.mark.parametrize("mode", ["color", "shadows"])
@pytest.mark.parametrize("scene", scenes.NAMES)
def test_real_robots_look_as_in_mujoco_warp(kiln_session, scene, mode):
    poses = scenes.Poses(scenes.build(scene), 2)
    ours, theirs = Rig(kiln_session, poses, 2, 128, mode), peer.PeerRig(poses, 2, 128, mode)
    ours.pose(0)
    ours.sensor.render()
    theirs.draw()
    found = agreement.compare(ours.pictures(), theirs.pictures())
    print(scene, mode, found)
    assert found["levels_apart"] <= 5


def assert_as_mujoco_warp(session, host, model, data):
    """In two worlds, through all cameras, with the renderer's default look."""
    for stage in (mjw.kinematics, mjw.com_pos, mjw.camlight, mjw.flex):
        stage(model, data)
    context = mjw.create_render_context(
        host, 2, (WIDTH, HEIGHT), True, True, use_shadows=True, use_precomputed_rays=False
    )
    mjw.refit_bvh(model, data, context)
    mjw.render(model, data, context)
    packed = context.rgb_data.numpy().view(np.uint8).reshape(2, host.ncam, HEIGHT, WIDTH, 4)
    depths = context.depth_data.numpy().reshape(2, host.ncam, HEIGHT, WIDTH)

    renderer = renderer_of(session, host, worlds=2, shadows=True)
    renderer.update(data, model)
    for camera, frame in enumerate(renderer.render().values()):
        ours = {name: frame[name].numpy() for name in ("color", "depth")}
        theirs = {"color": packed[:, camera, ..., 2::-1], "depth": depths[:, camera]}
        assert agreement.compare(ours, theirs)["levels_apart"] < 1


def test_mujoco_warps_batched_model_looks_as_in_its_own_renderer(kiln_session):
    host = model_of(WORKSHOP)
    random = np.random.default_rng(0)
    scaled = """geom_size mat_texrepeat mat_specular mat_shininess cam_fovy cam_intrinsic light_pos
                light_diffuse light_ambient light_cutoff light_attenuation""".split()  # noqa: SIM905
    chosen = {
        "light_active": [[True, False, True], [True, True, True]],
        "light_castshadow": [[True, False, True], [False, True, True]],
        "light_type": [[0, 1, 2], [3, 1, 0]],
        "geom_dataid": [host.geom_dataid, host.geom_dataid + (host.geom_type == mjw.GeomType.MESH)],
        "cam_distortion": [host.cam_distortion, host.cam_distortion * -2],
    }
    model = mjw.put_model(host, batch_sizes=dict.fromkeys([*scaled, *chosen], 2))
    for name in scaled:
        values = getattr(model, name).numpy()
        factors = random.uniform(0.8, 1.2, values.shape).astype(np.float32)
        if name == "geom_size":
            factors[:, host.geom_dataid >= 0] = 1  # Those of meshes and height fields are fixed.
        getattr(model, name).assign(values * factors)
    for name, values in chosen.items():
        getattr(model, name).assign(np.array(values, getattr(host, name).dtype))
    data = mjw.make_data(host, nworld=2)
    data.qpos.assign(ANGLES)
    with pytest.warns(kiln.KilnWarning, match="image lights"):
        assert_as_mujoco_warp(kiln_session, host, model, data)


@pytest.mark.filterwarnings("ignore:kiln.mujoco does not draw")
def test_a_cable_and_a_hidden_sheet_look_as_in_mujoco_warp(kiln_session):
    host = model_of(
        f'<worldbody>{ASLANT}<light/><geom type="plane" size="2 2 1"/></worldbody>{FLEXES}'
        '<asset><material name="red" rgba="1 0 0 1"/></asset>'
    )
    host.flex_rgba[0, 3] = host.flex_matid = 0
    host.flex_radius *= 2
    data = mjw.make_data(host, nworld=2)
    data.qpos.assign(np.random.default_rng(0).uniform(-0.1, 0.1, (2, host.nq)).astype(np.float32))
    assert_as_mujoco_warp(kiln_session, host, mjw.put_model(host), data)


@pytest.mark.filterwarnings("ignore:kiln.mujoco does not draw")
@pytest.mark.parametrize("scene", scenes.NAMES)
def test_mujoco_warps_own_copy_of_a_model_changes_nothing(kiln_session, scene):
    host = scenes.build(scene)
    renderer = renderer_of(kiln_session, host)
    before, used_bytes = draw(renderer), kiln_session.memory().device.used_bytes
    renderer.update(data_of(host), mjw.put_model(host))
    assert (draw(renderer)["color"] == before["color"]).all()
    assert kiln_session.memory().device.used_bytes == used_bytes


def test_mujoco_warps_arrays_have_the_classic_look_of_mjdata(kiln_session):
    # MuJoCo Warp refuses a height field beside a flex.
    host = model_of(YARD.replace('type="hfield" hfield="hill"', 'size=".1"') + SOFT)
    qpos = np.pad(ANGLES, ((0, 0), (0, host.nq - 1)))
    model = mjw.put_model(host, batch_sizes={"site_size": 2, "tendon_range": 2})
    fields = {
        n: np.stack([getattr(host, n), getattr(host, n) * 1.2])
        for n in ("site_size", "tendon_range")
    }
    for name, values in fields.items():
        getattr(model, name).assign(values.astype(np.float32))
    data = mjw.make_data(host, nworld=2)
    data.qpos.assign(qpos)
    mjw.fwd_kinematics(model, data)

    ours, theirs = (
        renderer_of(kiln_session, host, worlds=2, look="classic", rangefinders=False)
        for _ in range(2)
    )
    ours.update(data, model)
    theirs.update([data_of(host, each) for each in qpos], fields)
    assert share_apart(colors_of(ours), colors_of(theirs)) < 0.001


def test_mujoco_warps_new_data_is_refused(kiln_session, model):
    with pytest.raises(kiln.InvalidArgumentError, match="kinematics have not been worked out"):
        renderer_of(kiln_session, model, worlds=2).update(mjw.make_data(model, nworld=2))


def test_mjxs_arrays_draw_as_mjdata_does(kiln_session):
    jax = pytest.importorskip("jax", reason="the environment leaves out JAX, for its size")
    mjx = pytest.importorskip("mujoco.mjx", reason="the environment leaves out MJX, as it does JAX")
    host = model_of('<option><flag contact="disable"/></option>' + WORKSHOP)
    host.geom_contype[:] = host.geom_conaffinity[:] = 0
    model = mjx.put_model(host)

    def pose(qpos):
        data = mjx.kinematics(model, mjx.make_data(model).replace(qpos=qpos))
        return mjx.camlight(model, mjx.com_pos(model, data))

    rgba = np.stack([host.geom_rgba, host.geom_rgba * np.float32([1, 0, 0, 1])])
    renderer = renderer_of(kiln_session, host, worlds=2)
    renderer.update(jax.jit(jax.vmap(pose))(ANGLES), model.replace(geom_rgba=jax.numpy.array(rgba)))
    from_mjx = draw(renderer)["color"]
    renderer.update([data_of(host, angle) for angle in ANGLES], {"geom_rgba": rgba})
    assert agreement.mean_levels_apart(from_mjx, draw(renderer)["color"]) < 0.1


def test_mjxs_arrays_have_the_classic_look_of_mjdata(kiln_session):
    jax = pytest.importorskip("jax", reason="the environment leaves out JAX, for its size")
    mjx = pytest.importorskip("mujoco.mjx", reason="the environment leaves out MJX, as it does JAX")
    host = model_of('<option><flag contact="disable"/></option>' + YARD.partition("<actuator>")[0])
    host.geom_contype[:] = host.geom_conaffinity[:] = 0
    model = mjx.put_model(host)

    def pose(qpos):
        data = mjx.kinematics(model, mjx.make_data(model).replace(qpos=qpos))
        return mjx.tendon(model, mjx.camlight(model, mjx.com_pos(model, data)))

    ours, theirs = (renderer_of(kiln_session, host, worlds=2, look="classic") for _ in range(2))
    ours.update(jax.jit(jax.vmap(pose))(ANGLES), model)
    theirs.update([data_of(host, angle) for angle in ANGLES])
    assert share_apart(colors_of(ours), colors_of(theirs)) < 0.001


def test_all_of_the_guides_examples_run(kiln_daemon, monkeypatch):
    guide = Path(__file__).parents[2] / "docs" / "mujoco.md"
    monkeypatch.setattr(kiln, "LocalDaemon", lambda: kiln_daemon)
    names = {}
    for example in re.findall(r"```python\n(.*?)```", guide.read_text(), re.DOTALL):
        exec(example, names)
    assert "mjw" in names
    names["session"].close()
