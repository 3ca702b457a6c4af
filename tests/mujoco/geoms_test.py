"""What is drawn, and where: against MuJoCo's own ray caster."""

import mujoco
import numpy as np
import pytest

import kiln
from tests.bench.renderer import caster
from tests.mujoco.models import (
    ABOVE,
    ASLANT,
    CENTRE,
    FLEXES,
    HEIGHT,
    WIDTH,
    WORKSHOP,
    assert_as_cast,
    data_of,
    draw,
    model_of,
    picture_of,
    renderer_of,
)

URDF = """
<robot name="arm">
  <mujoco><compiler discardvisual="false"/></mujoco>
  <link name="base"><visual><geometry><box size="1 1 0.2"/></geometry></visual></link>
  <link name="arm">
    <inertial><mass value="1"/><inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/></inertial>
    <visual>
      <origin xyz="0 0 0.4"/><geometry><cylinder radius="0.1" length="0.8"/></geometry>
      <material name="red"><color rgba="1 0 0 1"/></material>
    </visual>
  </link>
  <joint name="shoulder" type="continuous">
    <parent link="base"/><child link="arm"/><axis xyz="0 1 0"/>
  </joint>
</robot>"""


def test_every_type_of_geom_is_where_mj_ray_finds_it(kiln_session):
    model = model_of(WORKSHOP)
    picture = picture_of(kiln_session, model)
    assert set(range(model.ngeom)) <= set(picture["label"].flat)
    assert_as_cast(model, data_of(model), picture["depth"], picture["label"])


def test_a_height_field_is_solid_from_below(kiln_session):
    model = model_of("""
      <asset><hfield name="h" nrow="2" ncol="2" size=".6 .5 .5 .2" elevation="1 0 .5 1"/></asset>
      <worldbody>
        <camera name="bench" pos="-1.5 1.5 -1" zaxis="-1.5 1.5 -1"/><geom type="hfield" hfield="h"/>
      </worldbody>""")
    picture = picture_of(kiln_session, model)
    assert (picture["label"] == 0).mean() > 0.1
    assert_as_cast(model, data_of(model), picture["depth"], picture["label"])


def test_a_urdf_moves_with_its_joint(kiln_session):
    spec = mujoco.MjSpec.from_string(URDF)
    spec.worldbody.add_camera(name="bench", pos=(0, -2, 1), zaxis=(0, -2, 0.8))
    model = spec.compile()
    states = [data_of(model, angle) for angle in (0, 1)]
    renderer = renderer_of(kiln_session, model, worlds=2)
    renderer.update(states)
    pictures = draw(renderer)
    for world, data in enumerate(states):
        assert_as_cast(model, data, pictures["depth"][world], pictures["label"][world])
    arm = pictures["color"][pictures["label"] == 1].mean(axis=0)
    assert arm[0] > 3 * arm[1]


@pytest.mark.parametrize(("groups", "label"), [((0, 1, 2), 0), ((0, 3), 1), ((), -1)])
def test_only_the_chosen_groups_are_drawn(kiln_session, groups, label):
    geoms = '<geom size=".3"/><geom size=".2" pos="0 0 1" group="3"/>'
    model = model_of(f"<worldbody>{ABOVE}{geoms}</worldbody>")
    assert picture_of(kiln_session, model, geom_groups=groups)["label"][CENTRE] == label


def test_a_geom_with_no_alpha_is_hidden(kiln_session):
    model = model_of(f"""
      <asset><material name="air" rgba="1 1 1 0"/></asset>
      <worldbody>{ABOVE}
        <geom size=".3"/><geom size=".4" rgba="1 0 0 0"/><geom size=".5" material="air"/>
      </worldbody>""")
    assert set(picture_of(kiln_session, model)["label"].flat) == {-1, 0}


def test_the_highest_id_wins_a_tie(kiln_session):
    box = '<geom type="box" size=".5 .5 .1"/>'
    model = model_of(f"<worldbody>{ABOVE}{box * 3}</worldbody>")
    assert set(picture_of(kiln_session, model)["label"].flat) == {-1, 2}


@pytest.mark.parametrize(("options", "depth"), [({}, 1), ({"cull_backfaces": False}, 0.5)])
def test_a_camera_sees_out_of_its_geom_unless_culling_is_off(kiln_session, options, depth):
    model = model_of(f'<worldbody>{ABOVE}<geom size="1"/><geom size=".5" pos="0 0 2"/></worldbody>')
    assert picture_of(kiln_session, model, **options)["depth"][CENTRE] == pytest.approx(depth)


@pytest.mark.parametrize(("top", "depth"), [(1.6, 0), (1.4, 0.6), (0.6, 1.4), (0.4, 0)])
def test_the_models_planes_clip(kiln_session, top, depth):
    model = model_of(f"""
      <statistic extent="2"/><visual><map znear=".25" zfar=".75"/></visual>
      <worldbody>{ABOVE}<geom type="plane" size="0 0 1" pos="0 0 {top}"/></worldbody>""")
    np.testing.assert_allclose(picture_of(kiln_session, model)["depth"], depth, rtol=1e-5)


@pytest.mark.parametrize(
    ("lens", "column", "row"),
    [
        # The ball is 0.4 to the right, 0.2 up and 2 deep.
        ('fovy="90"', 24.5 * 0.2, 24.5 * 0.1),
        ('projection="orthographic" fovy="2"', 24.5 * 0.4, 24.5 * 0.2),
        (
            f'resolution="{WIDTH} {HEIGHT}" sensorsize=".065 .049" focalpixel="50 80" '
            'principalpixel="3 -2"',
            50 * 0.2 - 3,
            80 * 0.1 - 2,
        ),
        # A square sensor loses its top and bottom.
        ('resolution="10 10" sensorsize=".01 .01" focal=".01 .01"', 65 * 0.2, 65 * 0.1),
        ('fovy="30" distortion="-1"', 91.43 * 0.2 * 0.95, 91.43 * 0.1 * 0.95),
        # Its angle is 0.22, and the distorted one 0.22 * (1 + 2 * 0.22 ** 2).
        ('fovy="30" projection="fisheye" distortion="2"', 91.43 * 0.2158, 91.43 * 0.1079),
    ],
)
def test_each_lens_puts_a_ball_where_its_formula_does(kiln_session, lens, column, row):
    model = model_of(f"""
      <worldbody>
        <camera name="bench" pos="0 0 2" {lens}/><geom size=".12" pos=".4 .2 0"/>
      </worldbody>""")
    centre = np.argwhere(picture_of(kiln_session, model)["label"] == 0).mean(axis=0)
    np.testing.assert_allclose(centre - CENTRE, (-row, column), atol=0.35)


@pytest.mark.parametrize(
    ("grid", "top"), [('dim="2" count="4 4 1"', 0.05), ('dim="3" count="4 4 2"', 0.15)]
)
def test_a_flex_follows_its_points(kiln_session, grid, top):
    model = model_of(f"""
      <worldbody>{ABOVE}
        <geom size=".01" pos="5 0 0"/>
        <flexcomp name="f" type="grid" {grid} spacing=".3 .3 .3" radius=".05" rgba="0 1 0 1">
          <edge equality="true"/>
        </flexcomp>
      </worldbody>""")
    states = [data_of(model), data_of(model)]
    # The second world's is turned over, and lifted.
    states[1].flexvert_xpos = states[1].flexvert_xpos * (1, -1, -1) + (0, 0, 0.5)
    renderer = renderer_of(kiln_session, model, worlds=2)
    renderer.update(states)
    pictures = draw(renderer)
    assert pictures["depth"][:, CENTRE[0], CENTRE[1]] == pytest.approx([2 - top, 1.5 - top])
    assert pictures["label"][:, CENTRE[0], CENTRE[1]].tolist() == [model.ngeom] * 2
    assert (pictures["color"][:, CENTRE[0], CENTRE[1]].argmax(axis=1) == 1).all()


@pytest.mark.parametrize("side", ["1 0 0", "-1 0 0", "0 1 0", "0 -1 0"])
def test_a_sheet_has_a_rim(kiln_session, side):
    model = model_of(f"""
      <worldbody>
        <camera name="bench" pos="{side}" zaxis="{side}"/>
        <flexcomp name="f" type="grid" dim="2" count="4 4 1" spacing=".3 .3 .3" radius=".05">
          <edge equality="true"/>
        </flexcomp>
      </worldbody>""")
    assert picture_of(kiln_session, model)["depth"][CENTRE] == pytest.approx(0.55)


def test_a_cable_is_where_mj_ray_flex_finds_it(kiln_session):
    model = model_of(f"""
      <worldbody>{ABOVE}
        <flexcomp name="f" type="grid" dim="1" count="5 1 1" spacing=".4 .4 .4" radius=".15">
          <edge equality="true"/>
        </flexcomp>
      </worldbody>""")
    data = data_of(model, np.random.default_rng(0).uniform(-0.3, 0.3, model.nq))
    renderer = renderer_of(kiln_session, model)
    renderer.update(data)
    rays = caster.camera_directions(model, data, WIDTH, HEIGHT)
    edges_only = 0, False, True, False, False
    cast = [mujoco.mj_rayFlex(model, data, *edges_only, 0, data.cam_xpos[0], ray) for ray in rays]
    assert np.mean(np.greater(cast, 0)) > 0.05
    assert np.isclose(draw(renderer)["depth"].ravel(), np.clip(cast, 0, None), 1e-4).mean() > 0.999


@pytest.mark.parametrize("grid", ['dim="1" count="4 1 1"', 'dim="2" count="4 4 1"'])
def test_a_flex_with_no_alpha_is_hidden(kiln_session, grid):
    model = model_of(f"""
      <worldbody>{ABOVE}
        <flexcomp name="f" type="grid" {grid} spacing=".3 .3 .3" radius=".05" rgba="0 1 0 0">
          <edge equality="true"/>
        </flexcomp>
      </worldbody>""")
    assert not picture_of(kiln_session, model)["depth"].any()


@pytest.mark.parametrize(
    ("mjcf", "said"),
    [
        ('<worldbody><geom name="pane" size="1" rgba="1 1 1 .5"/></worldbody>', "opaque: 'pane'"),
        (
            '<asset><material name="m" reflectance=".5"/></asset>'
            '<worldbody><geom size="1" material="m"/></worldbody>',
            "reflections of materials: 'm'",
        ),
        (
            '<asset><texture name="t" type="2d" builtin="flat" width="2" height="2"/>'
            '<material name="m"><layer texture="t" role="normal"/></material></asset>'
            '<worldbody><geom size="1" material="m"/></worldbody>',
            "layers but rgb of materials: 'm'",
        ),
        (
            '<worldbody><site name="a"/><site name="b" pos="1 0 0"/></worldbody>'
            '<tendon><spatial><site site="a"/><site site="b"/></spatial></tendon>',
            "tendons: #0",
        ),
        (
            '<deformable><skin name="s" vertex="0 0 0 1 0 0 0 1 0" face="0 1 2">'
            '<bone body="world" bindpos="0 0 0" bindquat="1 0 0 0" vertid="0 1 2" '
            'vertweight="1 1 1"/></skin></deformable>',
            "skins: 's'",
        ),
        (
            '<asset><material name="m"/></asset>'
            + FLEXES.replace('name="cable"', 'name="c" material="m"'),
            "materials of flexes: 'c'$",
        ),
        ('<worldbody><light name="dome" type="image"/></worldbody>', "point lights: 'dome'"),
    ],
)
def test_what_is_not_drawn_is_named(kiln_session, mjcf, said):
    with pytest.warns(kiln.KilnWarning, match=said):
        renderer_of(kiln_session, model_of(f"{mjcf}<worldbody>{ASLANT}</worldbody>"))
