"""Writing back a copy of a per-world buffer after one of its columns has gone to a new thing."""

import numpy as np
import pytest

RED, GREEN, BLUE = [255, 0, 0], [0, 255, 0], [0, 0, 255]


def watched_scene(session, output="albedo", **room):
    """Two worlds, and a function that gives the colour seen in each."""
    scene = session.scene(worlds=2, **room)
    camera = scene.add_camera(1, 1, position=(0, 0, 9), outputs=output, encoding="linear")
    return scene, lambda: camera.render()[output].numpy().reshape(2, 3).tolist()


def test_a_new_material_in_each_episode_keeps_its_colour(kiln_session):
    scene, seen = watched_scene(kiln_session)
    scene.add_plane(color=(1, 1, 1))
    indices = set()
    for color in np.random.default_rng(0).integers(256, size=(40, 3)):
        table = scene.material_parameters.numpy()
        index = scene.index_of(kiln_session.material(base_color=color / 255))
        scene.materials.write([[index]] * 2)
        scene.material_parameters.write(table)
        assert seen() == [color.tolist()] * 2
        indices.add(int(index))
    assert len(indices) < 16


def test_a_material_that_comes_with_an_instance_keeps_its_colour(kiln_session):
    scene, seen = watched_scene(kiln_session)
    old = scene.add_plane(material=kiln_session.material(base_color=(1, 0, 0)))
    table = scene.material_parameters.numpy()
    old.remove()
    scene.add_plane(material=kiln_session.material(base_color=(0, 1, 0)))
    scene.material_parameters.write(table)
    assert seen() == [GREEN] * 2


def test_a_material_that_stays_is_restored_from_a_copy(kiln_session):
    scene, seen = watched_scene(kiln_session)
    red = kiln_session.material(base_color=(1, 0, 0))
    scene.add_plane(material=red)
    table = scene.material_parameters.numpy()
    scene.material_parameters.write(np.ones_like(table))
    scene.add_sphere(1, position=(99, 0, 0), material=red)
    assert scene.index_of(red) == 0
    scene.material_parameters.write(table)
    assert seen() == [RED] * 2


def test_a_material_can_be_added_during_a_capture(kiln_session):
    scene, seen = watched_scene(kiln_session)
    table, green = scene.material_parameters.numpy(), kiln_session.material(base_color=(0, 1, 0))
    with kiln_session.capture():
        scene.add_plane(material=green)
    scene.material_parameters.write(table)
    assert seen() == [GREEN] * 2


def test_a_new_light_keeps_its_colour(kiln_session):
    scene, seen = watched_scene(kiln_session, "color")
    scene.add_plane(color=(1, 1, 1))
    old = scene.add_ambient_light((1, 0, 0))
    lights = scene.lights.numpy()
    old.remove()
    scene.add_ambient_light((0, 1, 0))
    scene.lights.write(lights)
    assert seen() == [GREEN] * 2


def test_a_new_instance_is_not_hidden_as_the_old_one_was(kiln_session):
    scene, seen = watched_scene(kiln_session)
    old = scene.add_plane()
    scene.visible.write([[0], [0]])
    visible = scene.visible.numpy()
    old.remove()
    scene.add_plane(color=(0, 1, 0))
    scene.visible.write(visible)
    assert seen() == [GREEN] * 2


@pytest.fixture
def replaced(kiln_session):
    """A scene whose red floor has made way for a green one, and its colours from before that."""
    scene, seen = watched_scene(kiln_session)
    old = scene.add_plane(color=(1, 0, 0))
    copy = scene.colors.numpy()
    old.remove()
    assert scene.add_plane(color=(0, 1, 0)).index == old.index
    return scene.colors, copy, seen


@pytest.mark.parametrize(
    "write",
    [
        lambda colors, copy: colors.write(copy),
        lambda colors, copy: colors.write(copy.copy()),
        lambda colors, copy: colors.write(copy[:, :1]),
        lambda colors, copy: colors.write(copy[1:], 1),
        lambda colors, copy: colors[1:].write(copy[1:]),
        lambda colors, copy: colors.write(copy[[1]], indices=[1]),
        lambda colors, copy: colors.write(copy, mask=[True, False]),
        lambda colors, copy: (colors.numpy(), colors.write(copy), colors.write(copy)),
    ],
)
def test_a_new_instance_keeps_its_colour(replaced, write):
    colors, copy, seen = replaced
    write(colors, copy)
    assert seen() == [GREEN] * 2
    assert copy[0, 0].tolist() == [1, 0, 0]


def test_what_was_written_for_the_new_instance_stays(replaced):
    colors, copy, seen = replaced
    colors.write([[(0, 0, 1)], [(0, 1, 0)]])
    colors.write(copy)
    assert seen() == [BLUE, GREEN]


def test_a_column_that_was_edited_is_written(replaced):
    colors, copy, seen = replaced
    copy[1, 0] = 0, 0, 1
    colors.write(copy)
    assert seen() == [RED, BLUE]


@pytest.mark.parametrize("make", [lambda colors: colors.numpy(), lambda c: np.zeros(c.shape, "f4")])
def test_the_old_values_can_be_given_on_purpose(replaced, make):
    colors, _copy, seen = replaced
    fresh = make(colors)
    fresh[:, 0] = 1, 0, 0
    colors.write(fresh)
    assert seen() == [RED] * 2
