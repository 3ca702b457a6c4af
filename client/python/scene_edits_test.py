"""Scenes that go on changing: room that grows, indices that are freed, and Ctrl-C."""

import os
import pickle
import signal
import sys
import threading

import numpy as np
import pytest

import kiln
from kiln._scene._scene_part import ScenePart


def floor_scene(session, **room):
    """Two worlds with a white floor, and a function that gives the colour seen in each."""
    scene = session.scene(worlds=2, **room)
    scene.add_plane(color=(1, 1, 1))
    camera = scene.add_camera(1, 1, position=(0, 0, 9), outputs="albedo", encoding="linear")
    return scene, lambda: camera.render()["albedo"].numpy().reshape(2, 3).tolist()


def add_aside(scene, count):
    return [scene.add_sphere(1, position=(99, 0, 0)) for _ in range(count)]


def test_a_new_textured_material_in_each_episode_takes_no_more_memory(kiln_session):
    scene, seen = floor_scene(kiln_session)
    assert scene.material_parameters.shape[1] == 16
    used = []
    for episode in range(60):
        image = np.full((64, 64, 3), 255 * (episode % 2), np.uint8)
        index = scene.index_of(kiln_session.material(base_color_map=image))
        scene.materials.write([[-1], [index]])
        assert seen() == [[255] * 3, image[0, 0].tolist()]
        used.append(kiln_session.memory().device.used_bytes)
    assert scene.material_parameters.shape[1] == 16
    assert max(used[30:]) <= max(used[:30])


def test_a_list_of_indices_keeps_its_materials_until_they_are_released(kiln_session):
    scene, seen = floor_scene(kiln_session)
    seen()
    colors = [(0, 0, 1), (0, 1, 0), (0, 1, 1), (1, 0, 0), (1, 0, 1), (1, 1, 0)]
    palette = [scene.index_of(kiln_session.material(base_color=color)) for color in colors]
    released = []
    for episode in range(30):
        with kiln_session.material(base_color=(0, 0, 0)) as black:
            released.append(scene.index_of(black))
        chosen = palette[episode % 6]
        scene.materials.write(np.where([[True], [False]], chosen, np.int32(released[-1])))
        assert seen() == [[255 * part for part in colors[episode % 6]], [0, 0, 0]]
    assert max(released) < 16
    assert pickle.loads(pickle.dumps(palette)) == list(range(6))


def test_a_buffer_that_is_held_widens_with_its_scene_and_its_slices_and_graphs_raise(session):
    scene, seen = floor_scene(session)
    colors, first_world = scene.colors, scene.colors[:1]
    colors.write([[(1, 0, 0)], [(0, 1, 0)]])
    saved = session.buffer(colors.numpy())
    with session.capture() as reset:
        colors.write(saved)
    add_aside(scene, 20)
    assert scene.colors is colors
    assert colors.shape == (2, 48, 3)
    assert seen() == [[255, 0, 0], [0, 255, 0]]

    lid = scene.add_plane(position=(0, 0, 1))
    wide = colors.numpy()
    wide[:, lid.index] = [(0, 0, 1), (1, 1, 0)]
    colors.write(wide)
    for stale in (first_world.numpy, lambda: reset.launch().wait()):
        with pytest.raises(kiln.Error, match="replaced by a larger one"):
            stale()
    assert seen() == [[0, 0, 255], [255, 255, 0]]


def test_a_view_goes_on_working_and_keeps_its_buffer_from_widening(kiln_session):
    scene, seen = floor_scene(kiln_session)
    view = np.from_dlpack(scene.colors)
    add_aside(scene, 20)
    with pytest.raises(kiln.Error, match="view"):
        scene.colors.numpy()
    if view.flags.writeable:
        view[1, 0] = 0, 0, 1
        assert seen() == [[255, 255, 255], [0, 0, 255]]
    del view
    assert scene.colors.shape == (2, 48, 3)


@pytest.mark.parametrize("others", [0, 20])
@pytest.mark.parametrize("on_device", [False, True])
def test_writing_back_a_copy_spares_an_instance_that_was_added_since(session, others, on_device):
    scene, seen = floor_scene(session)
    copy = scene.colors.numpy()
    lid = scene.add_plane(position=(0, 0, 1), color=(1, 0, 1))
    add_aside(scene, others)
    assert scene.colors.numpy()[0, lid.index].tolist() == [1, 0, 1]
    copy[:, 0] = 0, 1, 0
    copy[1, lid.index, 0] = 0
    scene.colors.write(session.buffer(copy) if on_device else copy)
    assert seen() == [[255, 0, 255], [0, 0, 255]]
    if not on_device:
        assert scene.colors.numpy()[:, lid.index].tolist() == [[1, 0, 1], [0, 0, 1]]
    lid.remove()
    assert seen() == [[0, 255, 0]] * 2


@pytest.fixture(params=["plane", "height_field", "model", "light"])
def add(request, kiln_session, tmp_path):
    """Adds something to a scene of `kiln_session`, and gives its index."""
    (tmp_path / "tile.obj").write_text("v -1 -1 1\nv 1 -1 1\nv 0 1 1\nf 1 2 3\n")
    model = kiln_session.load(tmp_path / "tile.obj")
    return {
        "plane": lambda scene: scene.add_plane(position=(0, 0, 1), color=(0, 0, 0)).index,
        "height_field": lambda scene: scene.add_height_field(np.ones((2, 2))).index,
        "model": lambda scene: scene.add_model(model, color=(0, 0, 0))[0].index,
        "light": lambda scene: scene.add_ambient_light((1, 1, 1)).index + 1,
    }[request.param]


def test_ctrl_c_while_an_addition_waits_leaves_nothing(kiln_session, worker_stopped, add):
    scene, seen = floor_scene(kiln_session)

    def interrupted():
        threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
        add(scene)

    with worker_stopped(), pytest.raises(KeyboardInterrupt):
        interrupted()
    assert seen() == [[255] * 3] * 2
    assert add(scene) == 1


def test_ctrl_c_once_the_daemon_has_answered_leaves_nothing(kiln_session, add):
    scene, seen = floor_scene(kiln_session)

    def interrupt(frame, event, _argument):
        if event == "call" and frame.f_code is ScenePart.__init__.__code__:
            raise KeyboardInterrupt

    sys.setprofile(interrupt)  # Python unsets it when it raises.
    with pytest.raises(KeyboardInterrupt):
        add(scene)
    assert seen() == [[255] * 3] * 2
    assert add(scene) == 1
