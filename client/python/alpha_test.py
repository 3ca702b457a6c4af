"""Translucent materials, as the CPU's precompiled kernels draw them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kiln


def overhead(scene, width, height=1, **options):
    """One metre of the ground for each pixel, from 10 m."""
    return scene.add_camera(
        width,
        height,
        lens="orthographic",
        height_metres=height,
        position=(0, 0, 10),
        encoding="linear",
        outputs=("color", "depth"),
        **options,
    )


def test_a_stack_of_panes_is_composited_in_order(session):
    random = np.random.default_rng(0)
    colors, heights = random.random((50, 4)) * (1, 1, 1, 0.2), random.permutation(50) / 10
    # Each covers the columns up to its own edge, so a tile's rays differ in how far they go.
    edges = random.integers(1, 13, 50)
    scene = session.scene()
    for color, height, edge in zip(colors, heights, edges, strict=True):
        material = session.material(shading="unlit", base_color=color)
        scene.add_plane((edge, 9), position=(-6, 0, height), material=material)

    expected, depth = np.zeros((12, 3)), np.zeros(12)
    for pane in np.argsort(heights):
        alpha, covered = colors[pane, 3], np.s_[: edges[pane]]
        expected[covered] = alpha * colors[pane, :3] + (1 - alpha) * expected[covered]
        depth[covered] = 10 - heights[pane]
    frame = overhead(scene, 12, 6).render()
    assert_allclose(frame["color"].numpy()[0], np.tile(255 * expected, (6, 1, 1)), atol=1)
    assert_allclose(frame["depth"].numpy()[0], np.tile(depth, (6, 1)), rtol=1e-5)


@pytest.mark.parametrize(
    ("options", "channels", "alpha"),
    [
        ({}, 4, 0.4),
        ({}, 3, 1),
        ({"ignore_map_alpha": True}, 4, 1),
        ({"alpha_mode": "opaque"}, 4, 1),
        ({"alpha_cutoff": 0.3}, 4, 1),
        ({"alpha_cutoff": 0.3, "alpha_mode": "blend"}, 4, 0.4),
    ],
)
def test_an_images_alpha_blends_and_lightens_its_shadow(kiln_session, options, channels, alpha):
    image = np.uint8([[(0, 0, 0, 102)[:channels]]])
    material = kiln_session.material(shading="unlit", base_color_map=image, **options)
    scene = kiln_session.scene()
    scene.add_plane(color=(1, 1, 1))
    scene.add_plane((0.5, 9), position=(-1, 0, 1), material=material)
    scene.add_directional_light((1, 0, -1), color=np.full(3, np.sqrt(2)), shadow=True)
    # The pane, its shadow, and the bare floor.
    color = overhead(scene, 3).render()["color"].numpy()[0, 0, :, 0]
    assert_allclose(color, [255 * (1 - alpha), 255 * (1 - alpha), 255], atol=1)


def test_what_casts_and_shows_a_shadow(kiln_session):
    scene = kiln_session.scene(worlds=2)
    scene.add_plane(color=(1, 1, 1))
    scene.add_plane((0.5, 9), position=(-0.5, 0, 11))
    scene.add_plane((0.5, 9), position=(0.5, 0, 11), casts_shadow=False)
    sun = scene.add_directional_light((0, 0, -1))
    lights = scene.lights.numpy()
    lights[1, sun.index, scene.lights.fields["shadow"]] = 1
    scene.lights.write(lights)

    def reds(**options):
        return overhead(scene, 2, **options).render()["color"].numpy()[:, 0, :, 0].tolist()

    assert reds() == [[255, 255], [0, 255]]
    assert reds(shadows=False) == [[255, 255], [255, 255]]


def test_an_unknown_alpha_mode_is_refused(kiln_session):
    with pytest.raises(kiln.InvalidArgumentError, match=r"alpha_mode.*'blend'.*'glass'"):
        kiln_session.material(alpha_mode="glass")
