"""Colour, against the formulas of MuJoCo's lighting and texturing."""

import mujoco
import numpy as np
import pytest

from tests.bench.renderer import caster
from tests.mujoco.models import (
    ABOVE,
    CENTRE,
    HEIGHT,
    NO_HEADLIGHT,
    WIDTH,
    data_of,
    draw,
    model_of,
    picture_of,
    renderer_of,
)

ALBEDO = np.array([0.8, 0.6, 0.4])
UP = np.array([0, 0, 1])
EVEN_LIGHT = '<visual><headlight ambient="1 1 1" diffuse="0 0 0" specular="0 0 0"/></visual>'


def floor(lights, visual=NO_HEADLIGHT, material='specular="0"'):
    return model_of(f"""{visual}
      <asset><material name="m" rgba=".8 .6 .4 1" {material}/></asset>
      <worldbody>{ABOVE}{lights}<geom type="plane" size="0 0 1" material="m"/></worldbody>""")


def rays_of(model):
    return caster.camera_directions(model, data_of(model), WIDTH, HEIGHT).reshape(HEIGHT, WIDTH, 3)


def floor_points(model):
    return 2 * UP + 2 * rays_of(model)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def assert_color(color, expected, share=1.0):
    wanted = np.broadcast_to(255 * np.clip(expected, 0, 1), color.shape)
    assert (np.abs(color - wanted) <= 1.01).all(axis=-1).mean() >= share, (color, wanted)


@pytest.mark.parametrize(
    ("lights", "visual", "brightness"),
    [
        ("", NO_HEADLIGHT, 0.3),
        ("", '<visual><headlight ambient=".2 .2 .2" diffuse=".5 .5 .5"/></visual>', 0.7),
        ('<light type="directional" dir="3 0 -4" diffuse="1 1 1"/>', NO_HEADLIGHT, 0.8),
        ('<light pos="0 0 -1" ambient=".25 .25 .25"/>' * 2, NO_HEADLIGHT, 0.5),
        ('<light type="directional" ambient="1 1 1" active="false"/>', NO_HEADLIGHT, 0),
    ],
)
def test_even_light(kiln_session, lights, visual, brightness):
    assert_color(picture_of(kiln_session, floor(lights, visual))["color"], ALBEDO * brightness)


@pytest.mark.parametrize("kind", ["point", "spot"])
def test_a_lamp_fades_with_distance_and_a_spot_with_angle(kiln_session, kind):
    model = floor(f"""<light type="{kind}" pos=".2 0 1" dir=".3 .1 -1" diffuse="1 .9 .8"
                      attenuation=".5 .3 .2" cutoff="35" exponent="3"/>""")
    out = floor_points(model) - (0.2, 0, 1)
    distance = np.linalg.norm(out, axis=-1)
    light = -unit(out) @ UP / (0.5 + 0.3 * distance + 0.2 * distance**2)
    if kind == "spot":
        cosine = unit(out) @ unit(np.array([0.3, 0.1, -1]))
        light *= np.where(cosine > np.cos(np.radians(35)), cosine**3, 0)
    expected = light[..., None] * ALBEDO * (1, 0.9, 0.8)
    assert_color(picture_of(kiln_session, model)["color"], expected, share=0.999)


def test_highlights_and_emission(kiln_session):
    model = floor(
        '<light type="directional" dir=".6 0 -.8" diffuse="0 0 0" specular=".9 .5 .1"/>',
        material='specular=".7" shininess=".125" emission=".2"',
    )
    half = unit(-unit(rays_of(model)) + (-0.6, 0, 0.8))
    expected = 0.2 * ALBEDO + 0.7 * half[..., 2:] ** 16 * (0.9, 0.5, 0.1)
    assert_color(picture_of(kiln_session, model)["color"], expected)


@pytest.mark.parametrize(
    ("shadows", "light", "geom", "left"),
    [
        (True, "true", "true", 0.3),
        (True, "false", "true", 1),
        (True, "true", "false", 1),
        (False, "true", "true", 1),
    ],
)
def test_a_shadow_leaves_three_tenths(kiln_session, shadows, light, geom, left):
    model = floor(f"""<light type="directional" dir=".6 0 -.8" diffuse="1 1 1"
                             castshadow="{light}"/>
                      <geom size=".2" pos="-.6 0 .8" castshadow="{geom}"/>""")
    color = picture_of(kiln_session, model, shadows=shadows)["color"]
    assert_color(color[CENTRE], ALBEDO * 0.8 * left)


@pytest.mark.parametrize(("rgba", "seen"), [("", ALBEDO), ('rgba="0 .5 1 1"', (0, 0.5, 1))])
def test_a_geoms_own_colour_wins_over_its_materials(kiln_session, rgba, seen):
    model = floor(f'<geom size=".3" material="m" {rgba}/>', EVEN_LIGHT)
    assert_color(picture_of(kiln_session, model)["color"][CENTRE], seen)


@pytest.mark.parametrize("look", ["warp", "classic"])
def test_a_colour_over_1_is_lit_before_it_is_clamped(kiln_session, look):
    dim = EVEN_LIGHT.replace("1 1 1", ".25 .25 .25")
    model = floor('<geom size=".3" rgba="255 2 -1 1"/>', dim)
    color = picture_of(kiln_session, model, look=look)["color"]
    assert_color(color[CENTRE], (1, 0.5, 0))
    assert_color(color[0, 0], ALBEDO / 4)


@pytest.mark.filterwarnings("ignore:kiln.mujoco does not draw translucency")
def test_what_has_any_alpha_is_opaque(kiln_session):
    model = floor('<geom size=".3" material="m" rgba="0 .5 1 .3"/>', EVEN_LIGHT)
    renderer = renderer_of(kiln_session, model)
    assert_color(draw(renderer)["color"][0][CENTRE], (0, 0.5, 1))
    renderer.update(data_of(model), {"geom_rgba": model.geom_rgba * (1, 0, 1, 0.5)})
    assert_color(draw(renderer)["color"][0][CENTRE], (0, 0, 1))


def test_by_default_a_distant_texture_is_not_averaged(kiln_session):
    model = ramped('type="plane" size="0 0 1"', "")
    model.mat_texrepeat = 30
    assert picture_of(kiln_session, model)["color"][..., 0].std() > 60
    assert picture_of(kiln_session, model, mipmaps=True)["color"][..., 0].std() < 30


def ramped(geom, material, assets=""):
    """Its texture's red is u, and its green v."""
    model = model_of(f"""{EVEN_LIGHT}
      <asset>{assets}
        <texture name="t" type="2d" builtin="flat" width="256" height="256"/>
        <material name="m" texture="t" texrepeat="2 3" {material}/>
      </asset>
      <worldbody>{ABOVE}<geom {geom} material="m"/></worldbody>""")
    v, u = np.indices((256, 256))
    model.tex_data = np.stack([u, v, 0 * u], axis=-1).ravel()
    return model


SLAB = " ".join(f"{x} {y} {z}" for x in (-1.7, 1.7) for y in (-1.3, 1.3) for z in (-0.2, 0))


@pytest.mark.parametrize(
    ("geom", "uniform", "u_of", "v_of"),
    [
        ('type="plane" size="4 2 1"', False, lambda x: (x + 4) / 8, lambda y: (2 - y) / 4),
        ('type="plane" size="4 2 1"', True, lambda x: (x + 4) / 2, lambda y: (2 - y) / 2),
        ('type="plane" size="0 0 1"', True, lambda x: x / 2 - 1 / 4, lambda y: -y / 2 - 1 / 6),
        (
            'type="box" size="1.7 1.3 1" pos="0 0 -1"',
            True,
            lambda x: (x + 1.7) / 2,
            lambda y: (1.3 - y) / 2,
        ),
    ],
)
def test_a_texture_repeats_as_its_material_says(kiln_session, geom, uniform, u_of, v_of):
    model = ramped(geom, f'texuniform="{str(uniform).lower()}"')
    x, y, _ = floor_points(model).transpose(2, 0, 1)
    expected = np.stack([2 * u_of(x) % 1, 3 * v_of(y) % 1, 0 * x], axis=-1)
    # The rest are on a seam, where the ramp's ends are blended.
    assert_color(picture_of(kiln_session, model)["color"], expected, share=0.93)


def test_a_mesh_has_its_own_uvs(kiln_session):
    pyramid = """<mesh name="p" vertex="-2 -2 0  2 -2 0  2 2 0  -2 2 0  0 0 -1"
      texcoord="0 .3  .5 .3  .5 0  0 0  0 0" face="0 1 2  0 2 3  1 0 4  2 1 4  3 2 4  0 3 4"/>"""
    model = ramped('type="mesh" mesh="p"', 'texuniform="true"', pyramid)
    x, y, _ = floor_points(model).transpose(2, 0, 1)
    expected = np.stack([(x + 2) / 4, 0.9 * (2 - y) / 4, 0 * x], axis=-1)
    assert_color(picture_of(kiln_session, model)["color"], expected)


def test_textures_can_be_left_out(kiln_session):
    model = ramped('type="plane" size="0 0 1"', "")
    assert_color(picture_of(kiln_session, model, textures=False)["color"], 1)


def test_a_mesh_is_smooth_where_it_is_round_and_flat_at_its_edges(kiln_session):
    spec = mujoco.MjSpec.from_string(f"""<mujoco>
      <visual><headlight ambient="0 0 0" diffuse="1 1 1" specular="0 0 0"/></visual>
      <asset>
        <mesh name="ball" builtin="sphere" params="2" scale=".5 .5 .5"/>
        <mesh name="slab" vertex="{SLAB}" smoothnormal="true"/>
      </asset>
      <worldbody>{ABOVE}
        <geom type="mesh" mesh="ball" rgba="1 1 1 1"/><geom type="mesh" mesh="slab" rgba="1 1 1 1"/>
      </worldbody></mujoco>""")
    model = spec.compile()
    picture = picture_of(kiln_session, model)
    assert_color(picture["color"][picture["label"] == 1], 1)
    on_ball = picture["label"] == 0
    points = (2 * UP + picture["depth"][..., None] * rays_of(model))[on_ball]
    # Flat faces would be 8 levels off on average.
    assert np.abs(picture["color"][on_ball, 0] - 255 * unit(points)[:, 2]).mean() < 3


@pytest.mark.parametrize(
    ("towards", "face"),
    [((1, 0, 0), 0), ((-1, 0, 0), 1), ((0, 0, 1), 2), ((0, 0, -1), 3), ((0, -1, 0), 4)],
)
def test_the_skybox_shows_its_faces_if_asked(kiln_session, towards, face):
    model = model_of(f"""
      <asset><texture type="skybox" builtin="flat" width="4" height="4"/></asset>
      <worldbody><camera name="bench" zaxis="{" ".join(str(-x) for x in towards)}"/></worldbody>""")
    model.tex_data = np.repeat(40 * np.arange(1, 7), 4 * 4 * 3)
    assert (picture_of(kiln_session, model, skybox=True)["color"] == 40 * (face + 1)).all()
    assert not picture_of(kiln_session, model)["color"].any()
