"""Classic cameras, against OpenGL's formulas. tests/frameworks compares them with MuJoCo itself."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import kiln
from kiln import layouts
from kiln.layouts import ClassicBlending, ClassicLightKind, ClassicShape

HEIGHT = 10


def geom(shape, size, position=(0, 0, 0), label=0, **surface):
    made = layouts.full(1, layouts.CLASSIC_GEOM)
    made["shape"], made["position"], made["label"] = shape, position, label
    for name, value in {"size": size, **surface}.items():
        made["surface"][name] = value
    return made


def light(kind=ClassicLightKind.DIRECTIONAL, **values):
    made = layouts.full(1, layouts.CLASSIC_LIGHT)
    for name, value in {"kind": kind, **values}.items():
        made[name] = value
    return made


def look_of(session, geoms=(), lights=(), **values):
    settings = layouts.full(1, layouts.CLASSIC_SETTINGS)
    for name, value in values.items():
        settings[name] = value
    return kiln.ClassicLook(
        settings=session.buffer(settings),
        lights=session.buffer(np.concatenate(lights or [light(ClassicLightKind.NONE)])[None]),
        geoms=session.buffer(np.concatenate(geoms)[None]) if geoms else None,
    )


def overhead(scene, look, side=9, metres=9, outputs=("color", "depth", "label"), **options):
    camera = scene.add_camera(
        side,
        side,
        lens="orthographic",
        height_metres=metres,
        position=(0, 0, HEIGHT),
        outputs=outputs,
        classic=look,
        **{"cull_backfaces": True, **options},
    )
    frame = camera.render()
    return {name: frame[name].numpy()[0] for name in outputs}


def floor(**surface):
    return geom(ClassicShape.PLANE, (8, 8, 1), **surface)


def test_light_is_clamped_before_the_texture_tints_it(session):
    scene = session.scene()
    texels = session.texture(np.full((2, 2, 4), (153, 51, 51, 255), np.uint8))
    index = scene.index_of(session.material(base_color_map=texels))
    lights = [light(diffuse=0.8, specular=1), light(diffuse=0.8)]
    look = look_of(session, [floor(texture=index, specular=1)], lights)
    assert (overhead(scene, look)["color"] == (153, 51, 51)).all()


def test_a_spot_is_lit_only_at_the_corners_of_a_planes_cells(kiln_session):
    spot = light(ClassicLightKind.SPOT, position=(0, 0, 1), cutoff_degrees=10)
    pictures = overhead(kiln_session.scene(), look_of(kiln_session, [floor()], [spot]))
    # The cells are 2 m wide, and only the corner under the light is in its cone.
    assert_allclose(pictures["color"][4, 2:7, 0], [0, 127.5, 255, 127.5, 0], atol=0.6)


@pytest.mark.parametrize("slices", [3, 6, 28])
def test_a_cylinder_is_a_regular_prism(kiln_session, slices):
    look = look_of(kiln_session, [geom(ClassicShape.CYLINDER, (1, 1, 1), label=7)], slices=slices)
    labels = overhead(kiln_session.scene(), look, 256, 2.5)["label"]
    along = (np.arange(256) - 127.5) * 2.5 / 256
    sides = np.exp(-2j * np.pi * (np.arange(slices) + 0.5) / slices)[:, None, None]
    inside = (((along - 1j * along[:, None]) * sides).real < np.cos(np.pi / slices)).all(axis=0)
    assert ((labels == 7) == inside).all()


def test_a_sphere_is_the_hull_of_its_corners(kiln_session):
    look = look_of(kiln_session, [geom(ClassicShape.ELLIPSOID, (1, 1, 1))], slices=4, stacks=2)
    depth = overhead(kiln_session.scene(), look, 64, 2.2)["depth"]
    across = np.abs((np.arange(64) - 31.5) * 2.2 / 64)
    top = 1 - across - across[:, None]  # Of an octahedron.
    assert_allclose(depth, np.where(top > 0, HEIGHT - top, 0), atol=1e-4)


def test_what_blends_is_drawn_twice_and_is_opaque_in_other_outputs(session):
    panes = [((1, 0, 0, 0.2), 2), ((0, 1, 0, 0.5), 4)]
    geoms = [floor(rgba=(0, 0, 1, 1), emission=1)] + [
        geom(ClassicShape.BOX, (1, 1, 0.1), (0, 0, z), z, rgba=rgba, emission=1)
        for rgba, z in panes
    ]
    pictures = overhead(session.scene(), look_of(session, geoms))
    expected = np.array([0.0, 0, 1])
    for (*rgb, alpha), _ in panes[::-1] + panes:
        expected += alpha * (np.array(rgb) - expected)
    assert_allclose(pictures["color"][4, 4], 255 * expected, atol=0.6)
    assert pictures["label"][4, 4] == 4
    assert pictures["depth"][4, 4] == pytest.approx(HEIGHT - 4.1)
    as_opengl = overhead(session.scene(), look_of(session, geoms, has_color_pass_depth=1))
    assert as_opengl["depth"][4, 4] == pytest.approx(HEIGHT)

    added = overhead(session.scene(), look_of(session, geoms, blending=ClassicBlending.ADDITIVE))
    assert_allclose(added["color"][4, 4], (51, 127.5, 255), atol=0.6)


def test_the_last_of_coinciding_surfaces_is_seen(kiln_session):
    scene = kiln_session.scene()
    for label in (1, 2):
        scene.add_box((3, 3, 1), label=label)
    boxes = [geom(ClassicShape.BOX, (1, 1, 1), label=label) for label in (3, 4)]
    assert overhead(scene, look_of(kiln_session, boxes))["label"][4, 2:5].tolist() == [1, 4, 4]


@pytest.mark.parametrize(
    ("clip", "shadows", "expected"), [(8, True, 0), (1, True, 1), (8, False, 1)]
)
def test_a_shadow_takes_all_of_its_light_within_its_map(kiln_session, clip, shadows, expected):
    sun = light(position=(-4, 0, 4), direction=(1, 0, -1), casts_shadow=1, ambient=0.5, diffuse=0)
    roof = geom(ClassicShape.BOX, (0.8, 0.8, 0.01), (1, 0, 2))
    look = look_of(kiln_session, [floor(), roof], [sun], shadow_clip=clip)
    row = overhead(kiln_session.scene(), look, shadows=shadows)["color"][4, :, 0]
    assert_allclose(row[[1, 7]], [127.5, 127.5 * expected], atol=0.6)


def test_lights_beyond_eight_take_no_room_for_shadows_and_may_still_cast_them(kiln_session):
    sun = light(position=(-4, 0, 4), direction=(1, 0, -1), casts_shadow=1, ambient=0.5, diffuse=0)
    roof = geom(ClassicShape.BOX, (0.8, 0.8, 0.01), (1, 0, 2))
    geoms = [floor(), roof] + [geom(ClassicShape.NONE, 0)] * 1000
    look = look_of(kiln_session, geoms, [light(ClassicLightKind.NONE)] * 999 + [sun], shadow_clip=8)
    before = kiln_session.memory().device.used_bytes
    camera = kiln_session.scene().add_camera(
        9, 9, lens="orthographic", height_metres=9, position=(0, 0, HEIGHT), classic=look
    )
    assert_allclose(camera.render()["color"].numpy()[0, 4, [1, 7], 0], [127.5, 0], atol=0.6)
    # A list of footprints for each light would take 24 MB.
    assert kiln_session.memory().device.used_bytes - before < 2 << 20


def test_only_the_first_reflective_geom_is_a_mirror(kiln_session):
    def mirror(x):
        return geom(
            ClassicShape.BOX,
            (1, 3, 0.5),
            (x, 0, -0.5),
            rgba=(0, 0, 0.2, 1),
            emission=1,
            reflectance=0.4,
        )

    wall = geom(ClassicShape.BOX, (9, 0.1, 9), (0, 3, 0), rgba=(1, 0, 0, 1), emission=1)
    scene, look = kiln_session.scene(), look_of(kiln_session, [mirror(-1), mirror(1), wall])
    camera = scene.add_camera(9, 9, position=(0, -3, 3), look_at=(0, 0, 0), classic=look)
    row = camera.render()["color"].numpy()[0, 4]
    assert row[[3, 5]].tolist() == [[102, 0, 51], [0, 0, 51]]


def test_an_edge_covers_some_of_four_samples(kiln_session):
    shares = []
    for edge in (-0.45, -0.25, 0, 0.25, 0.45):
        look = look_of(
            kiln_session, [geom(ClassicShape.BOX, (5, 5, 1), (edge - 5, 0, 0), emission=1)]
        )
        shares.append(overhead(kiln_session.scene(), look)["color"][4, 4, 0])
    assert_allclose(shares, np.arange(5) * 255 / 4, atol=0.6)


def test_a_cube_shows_a_face_on_each_side_of_a_shape(kiln_session):
    faces = np.zeros((6, 4, 4, 4), np.uint8)
    faces[..., 0] = 40 * np.arange(6)[:, None, None]
    cube = kiln_session.texture(faces, kind="array")
    scene = kiln_session.scene()
    scene.add_sphere(1, material=kiln_session.material(base_color_map=cube))
    for classic in (None, look_of(kiln_session)):
        for face, position in enumerate(np.kron(np.eye(3), [[3], [-3]])):
            camera = scene.add_camera(
                1,
                1,
                fov_y_degrees=1,
                position=position,
                look_at=(0, 0, 0),
                outputs="albedo",
                encoding="linear",
                classic=classic,
            )
            assert camera.render()["albedo"].numpy().ravel().tolist() == [40 * face, 0, 0]


def test_a_cube_of_one_layer_is_as_six_alike(kiln_session):
    face = np.random.default_rng(0).integers(0, 256, (1, 5, 5, 4), np.uint8)
    pictures = []
    for layers in (face, face.repeat(6, axis=0)):
        scene, cube = kiln_session.scene(), kiln_session.texture(layers, kind="array", levels="all")
        scene.add_sphere(1, material=kiln_session.material(base_color_map=cube))
        camera = scene.add_camera(32, 32, position=(1, 1, 1), look_at=(0, 0, 0), outputs="albedo")
        pictures.append(camera.render()["albedo"].numpy())
    assert len(np.unique(pictures[0])) > 100
    assert (pictures[0] == pictures[1]).all()


def test_an_instance_follows_its_material_until_its_surface_is_written(session):
    scene = session.scene(worlds=2)
    box = scene.add_box((1, 1, 1), material=session.material(base_color=(0.2, 0.4, 0.6)))
    scene.add_ambient_light((1, 1, 1))
    camera = scene.add_camera(1, 1, fov_y_degrees=5, position=(0, 0, 5), classic=look_of(session))
    surfaces = scene.classic_surfaces.numpy()
    surfaces[1, box.index, scene.classic_surfaces.fields["emission"]] = 1
    scene.classic_surfaces.write(surfaces)
    assert camera.render()["color"].numpy().reshape(2, 3).tolist() == [
        [51, 102, 153],
        [102, 204, 255],
    ]


def test_a_masked_world_keeps_its_picture(kiln_session):
    scene, look = kiln_session.scene(worlds=2), look_of(kiln_session, [floor(emission=1)])
    camera = scene.add_camera(2, 2, position=(0, 0, 1), classic=look)
    assert camera.render(indices=[1])["color"].numpy()[:, 0, 0, 0].tolist() == [0, 255]


def test_no_bytes_in_its_buffers_fault_or_reach_another_world():
    random = np.random.default_rng(0)
    special = np.float32([0, -1, 1, 0.5, 3, np.nan, np.inf, -np.inf, 1e-40, 1e30]).view(np.uint32)
    words = np.concatenate([special, np.arange(10, dtype=np.uint32), np.uint32([2**31, 2**32 - 1])])

    def spoiled(good):
        rows = np.stack([good] * 64)
        some = rows[1:].view(np.uint32)
        chosen = random.random(some.shape) < 0.08
        some[chosen] = random.choice(words, chosen.sum())
        return rows

    with (
        kiln.LocalDaemon(["--backends", "cpu"]) as daemon,
        kiln.connect(daemon.address, "cpu") as session,
    ):
        scene = session.scene(worlds=64)
        cube = scene.index_of(
            session.material(
                base_color_map=session.texture(
                    np.full((6, 2, 2, 4), 99, np.uint8), kind="array", levels="all"
                )
            )
        )
        mesh = scene.index_of(session.mesh(np.eye(3), [(0, 1, 2)]))
        geoms = [
            geom(shape, (1, 1, 1), (shape - 4, 0, 1), rgba=(1, 1, 1, 1 - shape % 2 / 2))
            for shape in ClassicShape
        ]
        geoms = np.concatenate(
            [geom(ClassicShape.PLANE, (0, 0, 1), reflectance=0.5, texture=cube), *geoms]
        )
        geoms["mesh"] = mesh
        settings = layouts.full(1, layouts.CLASSIC_SETTINGS)
        settings["skybox"], settings["haze"] = cube, 0.3
        lights = np.concatenate(
            [light(kind, position=(0, 0, 5), casts_shadow=1) for kind in ClassicLightKind]
        )
        good = {"settings": settings, "lights": lights[None], "geoms": geoms[None]}
        bad = {
            "settings": spoiled(settings)[:, 0],
            "lights": spoiled(lights),
            "geoms": spoiled(geoms),
        }
        pictures = []
        for arrays in (good, bad):
            look = kiln.ClassicLook(**{name: session.buffer(each) for name, each in arrays.items()})
            camera = scene.add_camera(24, 16, position=(0, -6, 2), look_at=(0, 0, 1), classic=look)
            pictures.append(camera.render()["color"].numpy()[0])
        assert len(np.unique(pictures[0])) > 20
        assert (pictures[0] == pictures[1]).all()


def test_what_it_cannot_draw_is_refused_by_name(session):
    scene, look = session.scene(worlds=3), look_of(session)
    two_rows = session.buffer(layouts.full((2, 5), layouts.CLASSIC_GEOM))
    on_host = session.host_buffer(layouts.full(1, layouts.CLASSIC_SETTINGS))
    for options, message in [
        ({"lens": "fisheye"}, "pinhole or orthographic"),
        ({"supersampling": 2}, "supersampling is 2"),
        (
            {"classic": kiln.ClassicLook(settings=look.settings, geoms=two_rows)},
            "640 bytes for each of 3 worlds",
        ),
        ({"classic": kiln.ClassicLook(settings=look.lights)}, "settings"),
        ({"classic": kiln.ClassicLook(settings=on_host)}, "host buffer"),
    ]:
        with pytest.raises(kiln.InvalidArgumentError, match=message):
            scene.add_camera(4, 4, **{"classic": look} | options)
