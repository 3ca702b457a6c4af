"""Draws each scene with Kiln and with MuJoCo Warp, for docs/mujoco.md.

./dev python -m tests.bench.renderer.side_by_side docs/images/mujoco.jpg
"""

import argparse
import warnings
from pathlib import Path

from matplotlib.figure import Figure

import kiln
from tests.bench.renderer import agreement, scenes
from tests.bench.renderer.peer import PeerRig
from tests.bench.renderer.rig import Rig

_SIZE = 224


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("picture", type=Path)
    path = parser.parse_args().picture
    warnings.filterwarnings("ignore", "kiln.mujoco does not draw", kiln.KilnWarning)
    figure = Figure(figsize=(9.4, 5), layout="constrained")
    columns = figure.subplots(2, len(scenes.NAMES), subplot_kw={"xticks": [], "yticks": []}).T
    with kiln.LocalDaemon() as daemon, kiln.connect(daemon.address) as session:
        for scene, (above, below) in zip(scenes.NAMES, columns, strict=True):
            poses = scenes.Poses(scenes.build(scene), 1)
            ours = Rig(session, poses, 1, _SIZE, "shadows")
            ours.pose(0)
            ours.sensor.render()
            theirs = PeerRig(poses, 1, _SIZE, "shadows")
            theirs.draw()
            apart = agreement.compare(ours.pictures(), theirs.pictures())["levels_apart"]
            above.set_title(f"{scene}: {apart:.1f}/255 apart", fontsize=10)
            above.imshow(ours.pictures()["color"][0])
            below.imshow(theirs.pictures()["color"][0])
    for axes, name in zip(columns[0], ("Kiln", "MuJoCo Warp"), strict=True):
        axes.set_ylabel(name)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    main()
