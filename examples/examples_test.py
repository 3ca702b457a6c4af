"""Runs the examples."""

import subprocess
import sys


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
