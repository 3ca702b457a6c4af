"""Kiln's pictures are those of Newton's own `SensorCamera`."""

import dataclasses

import newton
import numpy as np
import pytest
import warp as wp
from newton.sensors import SensorCamera

import kiln
from tests.newton import models
from tests.newton.agreement import CASES, DEFAULT, NOTHING, RICH, SIZE, Pair, measure, moved

PARTICLE, SURFACE = 0xFFFFFFFE, 0xFFFFFFFD


def agree(pair, state=None):
    """Gives Kiln's pictures. Each shape is judged by itself, so a small one cannot go missing."""
    ours, theirs = pair.draw(state)
    agreement = measure(ours, theirs)
    assert agreement.same_shape > 0.999
    assert agreement.depth_error < 3e-4
    # Newton's cones and barrels shadow themselves.
    model = pair.model
    types, bulges = model.shape_type.numpy(), model.shape_scale.numpy()[:, 2] > 0
    is_spotted = (types == newton.GeoType.CONE) | (types == newton.GeoType.CYLINDER) & bulges
    is_spotted &= pair.theirs.default_render_config.enable_shadows
    is_plain = ~np.isin(theirs["shape"], np.flatnonzero(is_spotted))
    assert np.abs(ours["color"].astype(int) - theirs["color"])[is_plain].mean() < 1
    for shape in np.unique(theirs["shape"]):
        where = theirs["shape"] == shape
        assert (ours["shape"][where] != shape).sum() <= 1 + 0.03 * where.sum(), shape
        if shape not in np.flatnonzero(is_spotted):
            where &= ours["shape"] == shape
            levels = np.abs(ours["color"][where].astype(int) - theirs["color"][where]).max(axis=1)
            assert (levels > 3).sum() <= 2 + 0.05 * where.sum(), shape
    return ours


def edit(array, change):
    array.assign(change(array.numpy().copy()))


@pytest.mark.parametrize("case", CASES)
def test_pictures_agree(kiln_session, case):
    make, config = CASES[case]
    model = make()
    agree(Pair(kiln_session, model, config), moved(model))


def test_each_visible_shape_is_in_the_picture(kiln_session):
    model = models.every_shape()
    seen = set(np.unique(agree(Pair(kiln_session, model))["shape"]))
    unseen = {label for shape, label in enumerate(model.shape_label) if shape not in seen}
    assert unseen == {"hidden", "clear"}


def test_edits_to_the_model_show_at_the_next_update(kiln_session):
    model, random = models.unlike_worlds(), np.random.default_rng(2)
    pair = Pair(kiln_session, model, RICH)
    before = agree(pair)
    edit(model.shape_color, lambda old: random.random(old.shape))
    edit(model.shape_scale, lambda old: old * random.uniform(0.5, 1.3, old.shape))
    edit(model.shape_transform, lambda old: old + np.array([0.1, 0, 0, 0, 0, 0, 0]))
    edit(model.camera_transform, lambda old: old + np.array([0, 0, 0.2, 0, 0, 0, 0]))
    edit(model.camera_focal_length, lambda old: old * random.uniform(0.8, 1.2, old.shape))
    model.shape_opacity = wp.array([0, *[1] * (model.shape_count - 1)], dtype=float, device="cpu")
    model.shape_flags[1:2].zero_()
    model.bvh_build_shapes(model.state())
    after = agree(pair)
    assert {0, 1} <= set(np.unique(before["shape"])) - set(np.unique(after["shape"]))


def test_edits_to_deformables_show_at_the_next_update(kiln_session):
    model, random = models.deformables(), np.random.default_rng(3)
    pair = Pair(kiln_session, model, RICH)
    edit(model.tri_color, lambda old: random.random(old.shape))
    edit(model.particle_radius, lambda old: old * random.uniform(0.5, 1.5, old.shape))
    assert {PARTICLE, SURFACE} <= set(np.unique(agree(pair, moved(model))["shape"]))


@pytest.mark.parametrize("mode", ["SIMULATION_ONLY", "VISUAL_ONLY"])
def test_either_kind_of_surface_can_be_left_out(kiln_session, mode):
    model, chosen = models.deformables(), SensorCamera.DeformableSurfaceMode[mode]
    agree(Pair(kiln_session, model, RICH, deformable_surface_mode=chosen), moved(model))


def test_each_switch_of_the_configuration_is_followed(kiln_session):
    config = dataclasses.replace(
        DEFAULT,
        enable_global_world=False,
        enable_ambient_lighting=False,
        enable_particles=False,
        enable_backface_culling=False,
        output_color_space=newton.utils.ColorSpace.LINEAR,
    )
    model = models.deformables()
    pair, state = Pair(kiln_session, model, config), moved(model)
    assert not agree(pair, state)["color"].any()
    for each in (pair.ours, pair.theirs):
        each.create_default_light(direction=wp.vec3(0, 0.6, -0.8))
    edit(state.particle_q, lambda old: old * (-1, 1, 1))  # It turns the cloth inside out.
    assert set(np.unique(agree(pair, state)["shape"])) == {SURFACE, NOTHING}


@pytest.mark.parametrize("axis", ["X", "Y"])
def test_light_comes_from_above_whichever_axis_is_up(kiln_session, axis):
    builder = newton.ModelBuilder(up_axis=axis)
    up = np.array(builder.up_vector)
    builder.add_shape_sphere(-1, xform=models.at(*up), radius=0.7)
    builder.add_ground_plane()
    builder.add_camera(-1, xform=models.looking(up + np.array([0, 0, 3]), up, up), label="eye")
    pair = Pair(kiln_session, builder.finalize("cpu"), RICH)
    place = {"position": up + np.array([0, 0, 3]), "look_at": up, "fov_y_degrees": 45}
    aimed = pair.ours.add_camera("aimed", SIZE, **place)
    assert (agree(pair)["color"] == aimed.render()["color"].numpy()).mean() > 0.99
    for each in (pair.ours, pair.theirs):
        each.set_ambient_light((0.1, 0.5, 0.2), (0.6, 0.1, 0.2))
        each.create_default_light(enable_shadows=False, color=(0.2, 0.3, 0.4))
    agree(pair)


def test_other_flags_draw_other_shapes(kiln_session):
    model, flags = models.every_shape(), newton.ShapeFlags.COLLIDE_SHAPES
    pair = Pair(kiln_session, model)
    pair.ours = kiln.newton.Renderer(
        kiln_session,
        model,
        cameras={"*eye": SIZE},
        outputs=("color", "depth", "label"),
        shape_flags=flags,
    )
    model.bvh_build_shapes(model.state(), shape_flags=flags)
    assert model.shape_label.index("hidden") in agree(pair)["shape"]


def select(model, variants):
    model.select_body_variants(wp.array(variants, dtype=wp.int32, device="cpu"))


def test_bodies_take_other_variants(kiln_session):
    model = models.with_variants()
    pair = Pair(kiln_session, model)
    for variants in ([0, 1, 2, 1], [2, 0, 1, 0]):
        select(model, variants)
        agree(pair)


def test_a_variants_mesh_must_be_in_some_world_at_the_start(kiln_session):
    model = models.with_variants()
    early = Pair(kiln_session, model)
    select(model, [3, 0, 1, 2])
    with pytest.raises(kiln.Error, match="a mesh that is new to it: make another renderer"):
        early.draw()
    with pytest.warns(kiln.KilnWarning, match="normals and textures of meshes that came with"):
        late = Pair(kiln_session, model)
    agree(late)
    select(model, [0, 3, 3, 0])
    agree(late)
