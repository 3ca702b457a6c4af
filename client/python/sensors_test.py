"""Lenses against OpenCV, lidars, noise, and what a frame says of itself."""

import math

import cv2
import numpy as np
import pytest

import kiln

WIDTH, HEIGHT = 96, 64
RADIUS = 3


def project_with_opencv(lens, points, extrinsics, intrinsics, distortion):
    fx, fy, cx, cy = intrinsics
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]], np.float64)
    turn, shift = cv2.Rodrigues(extrinsics[:3, :3])[0], extrinsics[:3, 3]
    if lens == "orthographic":
        return cv2.transform(points[None], extrinsics[:2])[0] * (fx, fy) + (cx, cy)
    project = cv2.fisheye.projectPoints if lens == "fisheye" else cv2.projectPoints
    return project(points[None], turn, shift, matrix, np.float64(distortion or [0] * 4))[0]


@pytest.mark.parametrize(
    ("lens", "distortion"),
    [
        ("pinhole", None),
        ("radial_tangential", (-0.28, 0.07, 0.002, -0.001, 0.01)),
        ("radial_tangential", (0.5, 0.1, 0.01, 0.02, 0.003, 0.7, 0.15, 0.005)),
        ("fisheye", (0.05, -0.02, 0.01, -0.002)),
        ("orthographic", None),
    ],
)
def test_what_a_pixel_sees_lands_on_it_in_opencv(kiln_session, lens, distortion):
    # Inside a sphere, the normal says which point of the world a pixel sees.
    scene = kiln_session.scene(worlds=2)
    scene.add_sphere(RADIUS)
    camera = scene.add_camera(
        WIDTH,
        HEIGHT,
        lens=lens,
        distortion=distortion,
        intrinsics=(60, 62, 45.3, 33.1),
        position=(0.5, -1, 0.3),
        look_at=(-1, 2, 1),
        outputs="normal",
    )
    intrinsics = np.array([(60, 62, 45.3, 33.1), (50, 48, 49, 30)], np.float32)
    camera.intrinsics.write(intrinsics[1:], worlds=[1])
    distortions = [distortion, distortion and [term / 2 for term in distortion]]
    if distortion:
        camera.distortion.write([np.pad(distortions[1], (0, 8 - len(distortion)))], worlds=[1])
    frame = camera.render()
    assert (frame.intrinsics.numpy() == intrinsics).all()

    pixels = np.dstack(np.meshgrid(range(WIDTH), range(HEIGHT))).reshape(-1, 2)
    for world in range(2):
        points = -RADIUS * frame["normal"].numpy()[world].reshape(-1, 3).astype(np.float64)
        extrinsics = frame.extrinsics.numpy()[world].astype(np.float64)
        landed = project_with_opencv(
            lens, points, extrinsics, intrinsics[world], distortions[world]
        )
        assert np.linalg.norm(landed.reshape(-1, 2) - pixels, axis=1).max() < 0.05


def test_only_a_lens_that_takes_a_distortion_has_one_for_each_world(kiln_session):
    scene = kiln_session.scene(worlds=2)
    assert scene.add_camera(1, 1, lens="radial_tangential").distortion.shape == (2, 8)
    with pytest.raises(kiln.Error, match="has no distortion"):
        _ = scene.add_camera(1, 1).distortion


def test_a_cameras_options_reach_it(session):
    scene = session.scene(bodies=1)
    grey = session.material(shading="unlit", base_color=(0.4, 0.4, 0.4))
    scene.add_plane(material=grey, label=1)
    scene.add_plane(position=(0, 0, 1), quat_wxyz=(0, 1, 0, 0), label=2)  # It faces down.
    scene.add_plane(body=0, position=(0, 0, 2), label=3)

    def seen(name, **options):
        camera = scene.add_camera(1, 1, body=0, position=(0, 0, 3), outputs=name, **options)
        return camera.render()[name].numpy().ravel().tolist()

    assert seen("label") == [3]
    assert seen("label", ignore_body=True) == [2]
    assert seen("label", ignore_bodies=np.array([0])) == [2]
    with pytest.raises(kiln.InvalidArgumentError, match="ignore_bodies takes a list"):
        seen("label", ignore_bodies=0)
    assert seen("label", near=1.5, cull_backfaces=True) == [1]
    assert seen("label", far=0.5) == [-1]
    assert seen("color", near=2.5, channels=4, encoding="linear") == [102, 102, 102, 255]


def test_a_frame_says_where_its_sensor_was_and_is_counted(session):
    scene = session.scene(worlds=2)
    lidar = scene.add_lidar(directions=[(1, 0, 0)], position=(1, 2, 3))
    lidar.mounts.write([(4, 5, 6, 0, 0, 0, 1)], worlds=[1])
    lidar.render()
    frame = lidar.render(worlds=[1])
    assert frame.poses.numpy().tolist() == [[1, 2, 3, 1, 0, 0, 0], [4, 5, 6, 0, 0, 0, 1]]
    assert frame.numbers.numpy().tolist() == [1, 2]
    assert list(frame.keys()) == list(lidar.outputs) == ["range"]
    with pytest.raises(kiln.Error, match="only a camera's frame has extrinsics"):
        frame.extrinsics.numpy()
    lidar.release()
    with pytest.raises(kiln.Error, match="released"):
        lidar.mounts.numpy()


def test_a_spinning_lidar_and_the_same_rays_as_a_table_see_a_wall_come_closer(session):
    scene = session.scene()
    scene.add_box((1, 50, 50), position=(11, 0, 0))
    elevation, azimuth = np.radians(np.meshgrid([-10, 20], [30, 15, 0, -15], indexing="ij"))
    level = np.cos(elevation)
    directions = np.dstack([level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)])
    times = np.tile(np.arange(4) / 4, (2, 1))
    expected = (10 - 8 * 0.5 * times) / directions[..., 0]

    spinning = scene.add_lidar(
        elevations_degrees=(-10, 20),
        columns=4,
        first_azimuth_degrees=30,
        end_azimuth_degrees=-30,
        sweep_seconds=0.5,
    )
    table = scene.add_lidar(
        directions=directions,
        origins=np.broadcast_to((2, 0, 0), directions.shape),
        times=times,
        position=(-2, 0, 0),
        sweep_seconds=0.5,
    )
    for lidar in (spinning, table):
        lidar.velocities.write([(8, 0, 0, 0, 0, 0)])
        assert lidar.render()["range"].numpy()[0] == pytest.approx(expected, rel=1e-5)


def test_range_noise_is_normal_and_independent_and_grows_as_it_is_told(kiln_session):
    scene = kiln_session.scene(worlds=2)
    scene.add_sphere(1)
    radii = np.float32([2, 10])
    scene.scales.write(np.tile(radii[:, None, None], 3))
    noise = kiln.RangeNoise(stddev=(0.01, 0.002, 0.001), dropout=0.1, seed=3)
    lidar = scene.add_lidar(elevations_degrees=np.linspace(-60, 60, 50), columns=400, noise=noise)
    ranges = np.stack([lidar.render()["range"].numpy() for _ in range(2)])  # [frames, worlds, ...]
    stddevs = 0.01 + 0.002 * radii + 0.001 * radii**2
    errors = (ranges - radii[:, None, None]) / stddevs[:, None, None]
    errors[ranges == 0] = 0

    limit = 5 / math.sqrt(ranges[:, 0].size)  # Five standard errors of a unit variable's mean.
    for world in range(2):
        kept = np.sort(errors[:, world][ranges[:, world] != 0])
        assert len(kept) / ranges[:, world].size == pytest.approx(0.9, abs=0.3 * limit)
        normal_cdf = (1 + np.vectorize(math.erf)(kept / math.sqrt(2))) / 2
        assert np.abs(normal_cdf - np.linspace(0, 1, len(kept))).max() < limit / 2
        assert kept.std() == pytest.approx(1, abs=limit)
    for axis in range(errors.ndim):
        assert abs((errors * np.roll(errors, 1, axis)).mean()) < limit


def test_a_scene_with_some_of_the_worlds_draws_their_noise(kiln_session):
    def ranges(worlds, first_world):
        scene = kiln_session.scene(worlds=worlds)
        scene.add_sphere(1)
        noise = kiln.RangeNoise(stddev=0.01, seed=0, first_world=first_world)
        return scene.add_lidar(elevations_degrees=[0], columns=8, noise=noise).render()["range"]

    whole = ranges(3, first_world=0).numpy()
    assert (whole[0] != whole[1]).all()
    np.testing.assert_equal(ranges(2, first_world=1).numpy(), whole[1:])


def test_wrong_sensor_options_are_refused_by_name(kiln_session):
    scene = kiln_session.scene()
    ray = [(1, 0, 0)]
    for call, words in [
        (lambda: scene.add_camera(1, 1, lens="wide"), "lens takes one of 'pinhole'"),
        (lambda: scene.add_camera(1, 1, distortion=0.1), "distortion takes a list of numbers"),
        (lambda: scene.add_camera(1, 1, fov_y_degrees=9, height_metres=1), "only one of"),
        (lambda: scene.add_camera(1, 1, noise=0.1), "noise takes a kiln.RangeNoise"),
        (lambda: scene.add_camera(1, 1, noise=kiln.RangeNoise(stddev=[1] * 4)), "stddev takes"),
        (scene.add_lidar, "either elevations_degrees and columns"),
        (lambda: scene.add_lidar(directions=ray, columns=4), "either elevations_degrees"),
        (lambda: scene.add_lidar(directions=(1, 0, 0)), r"\(n, 3\) or \(rows, columns, 3\)"),
        (lambda: scene.add_lidar(directions=ray, times=[0, 1]), r"times have shape \(1,\)"),
        (lambda: scene.add_lidar(directions=ray, label="top").velocities, "'top' has no veloc"),
    ]:
        with pytest.raises(kiln.Error, match=words):
            call()


def test_a_camera_takes_a_calibration_as_opencv_gives_it(kiln_session):
    scene = kiln_session.scene()
    scene.add_sphere(RADIUS)
    matrix, distortion = np.array([[9, 0, 3], [0, 8, 4], [0, 0, 1.0]]), [-0.2, 0.1, 0.01, 0, 0.02]
    plain, calibrated = (
        scene.add_camera(8, 8, intrinsics=k, distortion=d, outputs="normal").render()["normal"]
        for k, d in [((9, 8, 3, 4), distortion), (matrix, np.array([distortion]))]
    )
    assert (plain.numpy() == calibrated.numpy()).all()
    with pytest.raises(kiln.InvalidArgumentError, match=r"intrinsics takes .* \[\[fx, 0, cx\]"):
        scene.add_camera(8, 8, intrinsics=matrix.T)


def test_likely_slips_are_told_the_way(kiln_session):
    depth = kiln_session.scene().add_camera(1, 1, outputs="depth").render()["depth"]
    with pytest.raises(kiln.InvalidArgumentError, match=r"index its \.numpy\(\)"):
        depth[0]
    with pytest.raises(kiln.InvalidArgumentError, match=r"in session\.buffer"):
        kiln_session.mesh(np.zeros((2, 3, 3), "f4"), [(0, 1, 2)])


def test_a_world_that_was_never_drawn_shows_that_nothing_is_hit(kiln_session):
    scene = kiln_session.scene(worlds=2)
    outputs = ("color", "depth", "normal", "instance", "label")
    camera = scene.add_camera(3, 1, outputs=outputs, channels=4)
    lidar = scene.add_lidar(elevations_degrees=[0], columns=3, outputs=("range", "label"))
    for sensor in (camera, lidar):
        frame = sensor.render(indices=[1])
        assert (frame["label"].numpy() == -1).all()
        for name in sensor.outputs:
            never_drawn, empty = frame[name].numpy()
            np.testing.assert_array_equal(never_drawn, empty, name)
