"""The benchmark runs, and checks its results. Its figures are not judged here."""

import json
import subprocess


def test_every_row_is_measured():
    command = ["tests/bench/kiln-bench", "--quick", "--json", "--adapter", "cpu"]
    report = json.loads(subprocess.check_output(command))
    rows = {row["work"]: row for row in report["rows"]}
    assert report["backend"] == "cpu"
    assert len(rows) == 23
    assert all(row["kiln"] is not None for row in rows.values())
    assert rows["dispatch and wait"]["met"] is None  # Its baseline needs CUDA.
    (opencl,) = (row for row in rows.values() if row["baseline_name"] == "OpenCL in process")
    assert opencl["baseline"] > 0
    assert "does not run here" in rows["8 small clients, beside MPS"]["baseline_name"]
    tcp = rows["dispatch and wait over TCP"]
    assert tcp["met"] == (tcp["kiln"] / tcp["baseline"] <= 1.5)
