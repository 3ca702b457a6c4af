"""Kiln's half of the benchmark runs, and checks its pictures. Its figures are not judged here."""

import json
import subprocess
import sys

from tests.bench.renderer import parts

COMMAND = [sys.executable, "-m", "tests.bench.renderer", "--quick", "--no-peer", "--adapter=cpu"]


def rows_of(folder, *arguments):
    status = subprocess.call([*COMMAND, f"--out={folder}", *arguments])
    return status, json.loads((folder / "renderer.json").read_text())["rows"]


def test_every_part_is_measured(tmp_path):
    # The terrain needs an environment of its own, which has mjlab's generator. OpenCL would
    # compile the renderer, and `./dev check opencl` runs its part.
    chosen = [part for part in parts.PARTS if part not in ("terrain", "opencl", *parts.NEED_PEER)]
    status, rows = rows_of(tmp_path, *chosen, "--scenes", "primitives", "cloth")
    assert [row["error"] for row in rows] == [None] * 28
    # These are differences of two times, which noise can make negative.
    differences = ("an export", "a frame's wall time")
    assert all(row["kiln"] > 0 or row["work"].startswith(differences) for row in rows)
    assert len({row["details"]["checksum"] for row in rows[:4]}) == 4
    assert len((tmp_path / "renderer.md").read_text().splitlines()) == 2 + len(rows)
    assert status == 0


def test_a_part_that_fails_ends_no_other(tmp_path):
    status, (failed, measured) = rows_of(tmp_path, "latency", "triangles", f"--models={tmp_path}")
    assert (failed["work"], failed["kiln"]) == ("latency", None)
    assert "kitchen.mjb" in failed["error"]
    assert measured["kiln"] > 0
    assert status == 1
