"""The classic look of a batch, against the `MjvScene`s that MuJoCo makes of each world.

The stand-in draws those, so this needs no OpenGL. tests/frameworks compares both with OpenGL.
"""

import copy
import itertools

import mujoco
import numpy as np
import pytest

import kiln
from kiln.layouts import ClassicShape
from kiln.mujoco import Renderer, _versions
from kiln.mujoco._classic import SceneRenderer
from tests.mujoco.classic_models import SOFT, YARD, scene_of
from tests.mujoco.models import (
    ABOVE,
    ASLANT,
    CENTRE,
    HEIGHT,
    WIDTH,
    colors_of,
    data_of,
    draw,
    model_of,
    renderer_of,
)

TEXELS = _versions.installed_name("tex_data")
_Object = mujoco.mjtObj


@pytest.fixture
def model():
    return model_of(YARD + SOFT)


def classic(session, model, **options):
    return renderer_of(session, model, look="classic", **options)


def posed(model, seed):
    qpos = np.random.default_rng(seed).uniform(-0.02, 0.02, model.nq)
    qpos[0] = 0.5 * seed
    return data_of(model, qpos)


def as_mujoco(session, model, data, **groups):
    """`[cameras, ...]`."""
    renderer = SceneRenderer(session, model)
    scenes = (scene_of(model, data, camera, **groups) for camera in range(model.ncam))
    drawings = (renderer.record(scene, WIDTH, HEIGHT) for scene in scenes)
    return np.array(
        [renderer.draw(each, color=True, depth=False)[0][::-1].astype(int) for each in drawings]
    )


def assert_alike(ours, theirs):
    """But for the normals of what deforms, which differ a little, and for a sample on an edge."""
    apart = np.abs(ours - theirs).max(axis=-1)
    assert apart.mean() < 0.3
    assert (apart > 16).mean() < 0.002


def kinds_seen(renderer):
    return set(np.unique(renderer.label_objects[draw(renderer)["label"]][..., 1]).tolist())


def test_each_world_is_drawn_as_mujoco_would(kiln_session, model):
    renderer = classic(kiln_session, model, worlds=3)
    assert_alike(colors_of(renderer)[2], as_mujoco(kiln_session, model, data_of(model)))
    states = [posed(model, seed) for seed in range(3)]
    renderer.update(states)
    for ours, data in zip(colors_of(renderer), states, strict=True):
        assert_alike(ours, as_mujoco(kiln_session, model, data))


# Each changes the picture by more than `assert_alike` allows.
CHANGES = {
    "site_type": int(mujoco.mjtGeom.mjGEOM_BOX),
    "site_size": 0.2,
    "site_rgba": (0, 1, 1, 0),
    "site_matid": 0,
    "site_group": (3, 0, -1, 0, 9),
    "tendon_width": 0.08,
    "tendon_rgba": (1, 0, 1, 0.5),
    "tendon_matid": (-1, 1),
    "tendon_group": (5, 0),
    "tendon_range": (0, 1),
    "tendon_frictionloss": 1,
    "actuator_cranklength": 0.05,
    "skin_rgba": (1, 0, 0, 0.6),
    "skin_matid": -1,
    "skin_group": 3,
    "skin_inflate": 0.15,
    "flex_rgba": [(1, 0, 1, 0.5), (1, 0, 0, 1), (0, 0, 0, 0)],
    "flex_radius": 0.06,
    "mat_reflectance": 0.9,
    "mat_shininess": 0,
    "mat_texrepeat": 1,
    "mat_texuniform": False,
    "mat_rgba": (1, 0.5, 0.5, 0.7),
    "geom_matid": -1,
    "geom_group": (0, -2, 7, 3, 0, 0),
    "hfield_data": 1,
    TEXELS: 200,
    "light_active": (False, True, True),
    "light_castshadow": False,
    "light_cutoff": 20,
    "cam_fovy": 30,
}


def test_each_world_may_have_a_model_of_its_own(kiln_session, model):
    models = [copy.copy(model) for _ in CHANGES]
    for each, (name, value) in zip(models, CHANGES.items(), strict=True):
        getattr(each, name)[:] = value
    states = [posed(each, 1) for each in models]
    renderer = classic(kiln_session, model, worlds=len(models))
    renderer.update(posed(model, 1))
    before = colors_of(renderer)
    renderer.update(states, models)
    for name, old, new, *world in zip(
        CHANGES, before, colors_of(renderer), models, states, strict=True
    ):
        print(name)
        assert_alike(new, as_mujoco(kiln_session, *world))
        with pytest.raises(AssertionError):
            assert_alike(new, old)

    renderer.update(posed(model, 1), model)
    assert (colors_of(renderer) == before).all()


def test_a_mask_leaves_the_other_worlds(kiln_session, model):
    renderer, changed = classic(kiln_session, model, worlds=2), copy.copy(model)
    for name in ("site_size", "tendon_width", "skin_rgba", "light_active", "mat_reflectance"):
        getattr(changed, name)[:] = CHANGES[name]
    before = colors_of(renderer)
    renderer.update([posed(changed, 2)], [changed], indices=[1])
    after = colors_of(renderer)
    assert (after[0] == before[0]).all()
    assert_alike(after[1], as_mujoco(kiln_session, changed, posed(changed, 2)))


@pytest.mark.usefixtures("tensors_place")
def test_tensors_draw_as_mjdata_does(kiln_session, model):
    torch = pytest.importorskip("torch", reason="only its tensors can pass for a GPU's")

    def tensors(structs, names):
        arrays = {
            name: np.stack([getattr(each, name) for each in structs]) for name in names.split()
        }
        return {
            n: torch.tensor(a.astype("f4") if a.dtype == float else a) for n, a in arrays.items()
        }

    models = [model, copy.copy(model)]
    fields = "site_type site_size site_group tendon_width tendon_group tendon_range skin_rgba"
    for name in fields.split():
        getattr(models[1], name)[:] = CHANGES[name]
    states = [posed(each, 2) for each in models]
    data = tensors(
        states,
        """geom_xpos geom_xmat cam_xpos cam_xmat light_xpos light_xdir site_xpos site_xmat xpos
        xquat flexvert_xpos ten_wrapadr ten_wrapnum ten_length wrap_obj wrap_xpos sensordata""",
    )
    renderer = classic(kiln_session, model, worlds=2)
    with pytest.raises(kiln.InvalidArgumentError, match="kinematics have not been worked out"):
        renderer.update(data | {"ten_wrapnum": 0 * data["ten_wrapnum"]})
    renderer.update(data, tensors(models, f"{fields} tendon_limited"))
    for ours, *world in zip(colors_of(renderer), models, states, strict=True):
        assert_alike(ours, as_mujoco(kiln_session, *world))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("site_size", -1),
        ("site_type", 0),
        ("site_rgba", 2),
        ("tendon_width", np.nan),
        ("tendon_matid", 3),
        ("mat_reflectance", 2),
        ("skin_vert", 0),
        ("flex_matid", 1),
        ("light_attenuation", 0),
    ],
)
def test_a_change_that_is_refused_leaves_the_looks(kiln_session, model, name, value):
    renderer, data = classic(kiln_session, model), data_of(model)
    before = colors_of(renderer)
    fields = {"site_rgba": model.site_rgba / 2, "tendon_width": model.tendon_width * 2}
    with pytest.raises(kiln.InvalidArgumentError, match=name):
        renderer.update(data, fields | {name: np.full_like(getattr(model, name), value)})
    assert (colors_of(renderer) == before).all()


def test_groups_choose_sites_and_tendons(kiln_session, model):
    renderer = classic(kiln_session, model, site_groups=[4], tendon_groups=[])
    flags = {"sitegroup": [0, 0, 0, 0, 1, 0], "tendongroup": [0] * 6}
    assert_alike(colors_of(renderer)[0], as_mujoco(kiln_session, model, data_of(model), **flags))
    assert int(_Object.mjOBJ_SENSOR) in kinds_seen(renderer)
    assert int(_Object.mjOBJ_SENSOR) not in kinds_seen(
        classic(kiln_session, model, rangefinders=False)
    )
    with pytest.raises(kiln.InvalidArgumentError, match=r'site_groups is \[4\].*"classic"'):
        Renderer(kiln_session, model, site_groups=[4])
    with pytest.raises(kiln.InvalidArgumentError, match=r"look is 'gl'.*'classic'"):
        Renderer(kiln_session, model, look="gl")


def test_any_of_many_hidden_sites_and_tendons_can_be_shown(kiln_session):
    sites = "".join(
        f'<site name="s{i}" pos="{i % 10 / 5 - 1} {i // 10 / 5 - 1} 0"/>' for i in range(100)
    )
    tendons = "".join(
        f'<spatial><site site="s{i}"/><site site="s{i + 1}"/></spatial>' for i in range(99)
    )
    model = model_of(f"""
    <default><site group="3" size=".06"/><tendon group="3" width=".02" rgba="1 0 0 1"/></default>
    <worldbody>{ABOVE}{sites}</worldbody><tendon>{tendons}</tendon>""")
    renderer, data = classic(kiln_session, model), data_of(model)
    assert kinds_seen(renderer) == {-1}
    model.site_group[:] = model.tendon_group[:] = 0
    renderer.update(data, model)
    assert kinds_seen(renderer) == {-1, int(_Object.mjOBJ_SITE), int(_Object.mjOBJ_TENDON)}
    assert_alike(colors_of(renderer)[0], as_mujoco(kiln_session, model, data))


def test_the_mirror_is_the_first_geom_whenever_it_was_first_shown(kiln_session):
    model = model_of(f"""
    <asset><material name="mirror" reflectance=".8" rgba=".1 .1 .1 1"/></asset>
    <default><geom type="box" size=".4 1 .05" material="mirror" group="3"/></default>
    <worldbody>
      {ASLANT}<geom pos="-.9 0 0"/><geom group="0"/><geom pos=".9 0 0"/>
      <site type="box" size="1.3 .1 .3" pos="0 .5 .4" rgba="1 1 0 1"/>
    </worldbody>""")
    groups = list(itertools.product((3, 0), repeat=3))
    models, data = [copy.copy(model) for _ in groups], data_of(model)
    for each, group in zip(models, groups, strict=True):
        each.geom_group[:] = group
    renderer = classic(kiln_session, model, worlds=len(models))
    renderer.update(data, {"geom_group": [0, 0, 3]})
    renderer.update(data, models)
    for ours, each in zip(colors_of(renderer), models, strict=True):
        assert_alike(ours, as_mujoco(kiln_session, each, data))


@pytest.mark.parametrize("lights", [0, 2, 12])
@pytest.mark.parametrize("has_headlight", [0, 1])
def test_lights_shine_as_opengls_eight_do(kiln_session, lights, has_headlight):
    lamps = "".join(
        f'<light pos="{i / 6 - 1} 0 1" diffuse=".1 {i / 40} 0" castshadow="false"/>'
        for i in range(lights)
    )
    model = model_of(f'<worldbody>{ABOVE}{lamps}<geom type="plane" size="2 2 .1"/></worldbody>')
    model.vis.headlight.active = has_headlight
    model.light_active[3:4] = False
    if hasattr(model, "light_type"):
        model.light_type[:2] = (2, 3)[:lights]  # A point and an image.
    assert_alike(
        colors_of(classic(kiln_session, model))[0], as_mujoco(kiln_session, model, data_of(model))
    )


def test_labels_name_mujocos_objects(kiln_session, model):
    renderer = classic(kiln_session, model)
    renderer.scene.add_sphere(0.1, position=(0, -1, 1))
    labels = np.unique(draw(renderer)["label"])
    seen = set(map(tuple, renderer.label_objects[labels].tolist()))
    scene = scene_of(model, data_of(model))
    theirs = {(geom.objid, geom.objtype) for geom in scene.geoms[: scene.ngeom]}
    # Old versions give a ray no type, and list a cable that they do not draw.
    added, ray, cable = (0, 0), (0, int(_Object.mjOBJ_SENSOR)), (2, int(_Object.mjOBJ_FLEX))
    assert seen | {cable} == {each for each in theirs if each[1]} | {added, ray}
    assert renderer.label_objects[-1].tolist() == [-1, -1]
    assert renderer.label_objects[model.ngeom + 1].tolist() == [1, int(_Object.mjOBJ_FLEX)]


def test_lidars_see_neither_sites_nor_tendons(kiln_session, model):
    lidar = classic(kiln_session, model).scene.add_lidar(
        elevations_degrees=np.linspace(-80, 30, 64),
        columns=256,
        position=(0, -0.3, 1.3),
        outputs=["label"],
    )
    skin = model.ngeom + model.nflex + 1
    assert lidar.render()["label"].numpy().max() == skin


def test_what_the_user_adds_is_drawn_and_lit(kiln_session):
    model = model_of(
        f'<visual><headlight ambient="0 0 0" diffuse=".4 .4 .4" specular="0 0 0"/></visual>'
        f'<worldbody>{ABOVE}<geom type="box" size=".2 .2 .2" rgba="1 1 1 1"/></worldbody>'
    )
    renderer = classic(kiln_session, model)
    scene = renderer.scene
    assert draw(renderer)["color"][0][CENTRE].tolist() == [102, 102, 102]
    scene.add_directional_light((0, 0, -1), color=(0.2, 0, 0), specular_color=(0, 0, 0))
    assert draw(renderer)["color"][0][CENTRE].tolist() == [153, 102, 102]
    green = kiln_session.material(base_color=(0, 1, 0, 1), shading="unlit")
    scene.materials.write(np.int32([[scene.index_of(green)]]))
    renderer.update(data_of(model), {"geom_rgba": [[0, 0, 1, 1]]})
    assert draw(renderer)["color"][0][CENTRE].tolist() == [0, 255, 0]
    for _ in range(scene.classic_surfaces.shape[1]):
        scene.add_box((0.1, 0.1, 0.1), position=(0, 0, 1), color=(1, 0, 0))
    renderer.update(data_of(model), model)
    assert draw(renderer)["color"][0][CENTRE].tolist() == [153, 0, 0]


@pytest.mark.filterwarnings("ignore:kiln.mujoco does not draw")
@pytest.mark.parametrize("look", ["warp", "classic"])
def test_another_renderer_finds_the_meshes_and_textures(kiln_session, model, look):
    def shared_bytes():
        return kiln_session.memory().device.shared_bytes

    with Renderer(kiln_session, model, look=look):
        held = shared_bytes()
        with Renderer(kiln_session, copy.copy(model), look=look):
            assert shared_bytes() == held > 0


def test_data_without_its_tendons_is_refused(kiln_session):
    model = model_of(YARD)
    data = mujoco.MjData(model)
    for stage in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
        stage(model, data)
    with pytest.raises(kiln.InvalidArgumentError, match=r"ten_wrapnum is zero.*mj_forward"):
        classic(kiln_session, model).update(data)
    classic(kiln_session, model, tendon_groups=[]).update(data)


def test_tendons_hang_and_strain_as_in_mujoco(kiln_session):
    model = model_of("""
    <worldbody>
      <site name="a" group="5"/>
      <body><freejoint/><geom size=".1" group="5"/><site name="b" group="5"/></body>
    </worldbody>
    <tendon><spatial><site site="a"/><site site="b"/></spatial></tendon>""")
    random, models, states = np.random.default_rng(0), [], []
    for _ in range(400):
        each = copy.copy(model)
        end = random.normal(size=3) * random.choice([1, 1, 1, 0.01, 0], 3) + (0, 0, 0.1)
        length = np.linalg.norm(end) * random.choice([0.9, 0.999, 1.0001, 1.01, 1.5, 4, 30])
        each.tendon_limited[:] = random.random() < 0.8
        each.tendon_range[:] = random.choice([0, 0, 0, 0.99 * length]), length
        each.tendon_lengthspring[:] = random.choice([0, 0, 0.1]), 1.1 * length + 0.1
        for name in ("stiffness", "damping", "frictionloss", "margin"):
            getattr(each, f"tendon_{name}")[:] = random.choice([0, 0.05], p=[0.85, 0.15])
        each.tendon_solimp_lim[:] = 0.1, 0.9, *random.uniform((0, 0, 1), (0.3, 1, 4))
        each.opt.gravity[:] = random.choice([-9.8, 0, 1], 3, p=[0.3, 0.6, 0.1]) * (
            random.random() < 0.3,
            0,
            1,
        )
        each.opt.gravity[2] -= random.random() < 0.9
        if random.random() < 0.1:
            flags = mujoco.mjtDisableBit
            each.opt.disableflags = int(
                random.choice([int(flags.mjDSBL_GRAVITY), int(flags.mjDSBL_LIMIT)])
            )
        models.append(each)
        states.append(data_of(each, (*end, 1, 0, 0, 0)))
    assert len(pieces_as_in_mujoco(kiln_session, models, states)) == 3  # Straight, folded, curved.


@pytest.mark.parametrize("solid", ["sphere", "cylinder"])
def test_tendons_wrap_as_in_mujoco(kiln_session, solid):
    model = model_of(f"""
    <default><site group="5"/><geom group="5"/></default>
    <worldbody>
      <site name="a"/><site name="side"/><site name="b"/>
      <geom name="drum" type="{solid}" size=".3 1" pos=".1 0 0" euler="20 30 0"/>
      <body><freejoint/><geom size=".1"/></body>
    </worldbody>
    <tendon>
      <spatial><site site="a"/><geom geom="drum" sidesite="side"/><site site="b"/></spatial>
    </tendon>""")
    model.site_sameframe[:] = 0
    random, models = np.random.default_rng(0), [copy.copy(model) for _ in range(200)]
    for each in models:
        each.site_pos[:] = random.normal(size=(3, 3)) * [[0.7], [0.4], [0.7]]
    counts = pieces_as_in_mujoco(kiln_session, models, list(map(data_of, models)))
    assert {1, 3} <= counts


def pieces_as_in_mujoco(session, models, states):
    """Compares the worlds' tendons with their scenes', and gives how many pieces they have."""
    renderer = Renderer(session, models[0], worlds=len(models), look="classic", site_groups=[])
    renderer.update(states, models)
    counts, rows = set(), renderer.scene.look_options["classic"].geoms.numpy()
    for row, model, data in zip(rows, models, states, strict=True):
        ours, scene = row[row["shape"] != ClassicShape.NONE], scene_of(model, data)
        theirs = [geom for geom in scene.geoms[: scene.ngeom] if geom.size[2] > 1e-7]
        reach = 1e-3 * model.tendon_range[0, 1] + 1e-4
        counts.add(len(theirs))
        assert len(ours) == len(theirs)
        np.testing.assert_allclose(ours["position"], [g.pos for g in theirs], atol=reach)
        np.testing.assert_allclose(ours["surface"]["size"], [g.size for g in theirs], atol=reach)
        np.testing.assert_allclose(ours["surface"]["rgba"], [g.rgba for g in theirs], atol=1e-3)
        np.testing.assert_allclose(ours["matrix"][0], theirs[0].mat.ravel(), atol=0.01)
    return counts
