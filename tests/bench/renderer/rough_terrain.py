"""mjlab's rough terrain, from its own generator. That runs only in mjlab's environment.

There, `python -m tests.bench.renderer.rough_terrain FILE` saves it.
"""

import dataclasses
import subprocess
import sys
from pathlib import Path

import mujoco
import numpy as np

from tests.bench.renderer import props

FILE = "rough_terrain.npz"


def generated() -> Path:
    """The file in mjlab's environment. Both are made when they are first needed."""
    from tools import check_integration, workspace  # noqa: PLC0415 (saved models need no checkout)

    python = check_integration.python_for("mjlab")
    file = python.parents[1] / FILE
    if not file.exists():
        subprocess.check_call([python, "-m", __name__, file], cwd=workspace.ROOT)
    return file


def load(folder: Path | None) -> props.Arrays:
    with np.load(generated() if folder is None else folder / FILE) as file:
        return dict(file)


def _save(file: str) -> None:
    from mjlab.terrains import TerrainGenerator  # noqa: PLC0415
    from mjlab.terrains.config import ROUGH_TERRAINS_CFG  # noqa: PLC0415

    spec = mujoco.MjSpec()
    TerrainGenerator(dataclasses.replace(ROUGH_TERRAINS_CFG, seed=0)).compile(spec)
    # The border around the patches is flat.
    patches = (ROUGH_TERRAINS_CFG.num_rows, ROUGH_TERRAINS_CFG.num_cols)
    half_extents = np.multiply(patches, ROUGH_TERRAINS_CFG.size) / 2
    arrays = props.arrays_of(spec.compile()) | {"half_extents": half_extents}
    np.savez_compressed(file, allow_pickle=False, **arrays)


if __name__ == "__main__":
    _save(sys.argv[1])
