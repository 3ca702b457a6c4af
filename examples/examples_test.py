"""Runs the examples."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


def test_saxpy():
    assert subprocess.check_output(["examples/saxpy"], text=True).split() == [
        "12",
        "24",
        "36",
        "48",
    ]


def test_the_demo_moves_and_says_where_its_pictures_are(tmp_path):
    said = subprocess.check_output(
        ["examples/kiln-demo", "--worlds=2", "--steps=3", f"--out={tmp_path}"], text=True
    )
    assert str(tmp_path) in said
    assert "pictures a second" in said
    # Three outputs at three steps, no two alike.
    assert len({sheet.read_bytes() for sheet in tmp_path.glob("*.png")}) == 3 * 3


def test_the_boxes_fall_until_all_have_landed():
    said = subprocess.check_output([sys.executable, "examples/falling_boxes.py"], text=True)
    landed = [int(line.split()[2]) for line in said.splitlines()]
    assert (landed[0], landed[-1]) == (0, 64)
    assert landed == sorted(landed)


def test_the_simulation_is_exact_after_its_neighbours_crashes():
    said = subprocess.check_output([sys.executable, "examples/crashing_neighbour.py"], text=True)
    assert said.count("the neighbour: ") == 3
    assert said.endswith(" 0 cells differ from NumPy's\n")


def test_the_policy_learns_to_point_at_the_ball():
    command = [sys.executable, "examples/mujoco_policy.py", "--worlds=16", "--episodes=20"]
    said = subprocess.check_output(command, text=True)
    misses = [float(line.split()[-2]) for line in said.splitlines()]
    # One that is blind misses by 34 degrees on average.
    assert misses[-1] < 10 < misses[0]


def test_the_balls_fall_freely_and_then_bounce():
    said = subprocess.check_output(["examples/bouncing_balls"], text=True)
    tops = {float(line.split()[0]): float(line.split()[-2]) for line in said.splitlines()}
    for seconds in (0.2, 0.4, 0.6):
        assert tops[seconds] == pytest.approx(2.2 - 9.81 * seconds**2 / 2, abs=0.01)
    # They land at 5.9 m/s after 0.606 s, and leave at half of that.
    assert tops[0.8] == pytest.approx(0.4 + 2.97 * 0.194 - 9.81 * 0.194**2 / 2, abs=0.03)


def test_the_cameras_noise_is_that_of_its_model():
    said = subprocess.check_output([sys.executable, "examples/camera_noise.py"], text=True)
    figures = [(float(line.split()[3]), float(line.split()[5])) for line in said.splitlines()]
    # 400 of 2000 electrons, whose noise with the read-out's is 25.
    assert figures == [pytest.approx((0.2 * gain, 0.0125 * gain), rel=0.04) for gain in range(1, 5)]


def test_the_lidar_sees_each_kind_of_thing_in_the_street(tmp_path):
    plot = tmp_path / "scan.png"
    command = ["examples/lidar_scan.py", "--beams=16", "--columns=256", f"--out={plot}"]
    said = subprocess.check_output([sys.executable, *command], text=True)
    counts = [int(count) for count in re.findall(r": (\d+) points", said)]
    assert len(counts) == 5
    assert min(counts) > 0
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_each_adapter_solves_the_triangular_system(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))  # OpenCL's driver needs a folder.
    saved = tmp_path / "system.npz"
    command = ["examples/triangular_solve.py", "--rows=600", f"--save={saved}"]
    subprocess.check_call([sys.executable, *command])
    arrays = dict(np.load(saved))
    dense = np.diag(arrays.pop("diagonal").astype(float))
    rows = np.repeat(np.arange(len(dense)), np.diff(arrays.pop("starts")))
    np.add.at(dense, (rows, arrays.pop("columns")), arrays.pop("values"))
    expected = np.linalg.solve(dense, arrays.pop("right_side"))
    assert {"cpu:0", "opencl:0"} <= arrays.keys()
    for solution in arrays.values():
        np.testing.assert_allclose(solution, expected, atol=1e-5)


def test_the_gallery_draws_each_picture_that_the_guide_shows(tmp_path):
    subprocess.check_call(
        [sys.executable, "examples/gallery.py", "--width=40", f"--out={tmp_path}"]
    )
    guide = Path("docs/sensors.md").read_text()
    pictures = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    assert pictures.keys() == set(re.findall(r"images/((?:camera|lens|lidar)-\w+\.png)", guide))
    assert len(set(pictures.values())) == len(pictures)
