"""Scans a street from a moving car, and plots it: `./dev python examples/lidar_scan.py`."""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

import kiln

CLASSES = ("road", "building", "vehicle", "tree", "person")
ROAD, BUILDING, VEHICLE, TREE, PERSON = range(len(CLASSES))
SPEED = 14.0


def add_car(scene: kiln.Scene, x: float, y: float, body: int | None = None) -> None:
    scene.add_box((2.2, 0.9, 0.35), body=body, position=(x, y, 0.6), label=VEHICLE)
    scene.add_box((1.2, 0.8, 0.3), body=body, position=(x - 0.2, y, 1.25), label=VEHICLE)


def create_street(session: kiln.Session) -> kiln.Scene:
    """It runs along X. Body 0 is the car that scans it."""
    random = np.random.default_rng(4)
    scene = session.scene(bodies=1)
    scene.add_plane(color=(0.2, 0.2, 0.2), label=ROAD)
    add_car(scene, 0, 0, body=0)
    add_car(scene, 14, 3)
    for x in range(-36, 37, 12):
        for side in (-1, 1):
            depth, height = random.uniform(3, 5), random.uniform(3, 8)
            scene.add_box((5, depth, height), position=(x, side * 17, height), label=BUILDING)
            scene.add_cylinder(0.2, 1.2, position=(x + 5, side * 9, 1.2), label=TREE)
            scene.add_ellipsoid((1.5, 1.5, 2), position=(x + 5, side * 9, 4), label=TREE)
        add_car(scene, x + random.uniform(-3, 3), -5)
        scene.add_capsule(0.25, 0.6, position=(x + random.uniform(-5, 5), 7, 0.85), label=PERSON)
    return scene


def plot(points: NDArray[Any], ranges: NDArray[Any], labels: NDArray[Any]) -> Figure:
    figure = Figure(figsize=(8, 5.6), layout="constrained")
    above, unrolled = figure.subplots(2, height_ratios=(4, 1))
    for label, name in enumerate(CLASSES):
        x, y, _ = points[(labels == label) & (ranges > 0)].T
        above.scatter(x, y, s=1.5, linewidths=0, label=name, color=f"C{(label - 1) % 8}")
        print(f"{name}: {len(x)} points")
    above.set(xlim=(-35, 35), ylim=(-17, 17), aspect=1, xlabel="forward (m)", ylabel="left (m)")
    above.legend(markerscale=5, ncols=len(CLASSES), loc="upper center")
    unrolled.imshow(np.ma.masked_equal(ranges, 0), extent=(180, -180, -25, 10), aspect="auto")
    unrolled.set(xlabel="range, by azimuth (degrees)", ylabel="elevation")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--beams", type=int, default=64)
    parser.add_argument("--columns", type=int, default=1024)
    parser.add_argument("--out", type=Path, default=Path("lidar_scan.png"))
    options = parser.parse_args()

    with kiln.LocalDaemon() as daemon, kiln.connect(daemon.address) as session:
        lidar = create_street(session).add_lidar(
            elevations_degrees=np.linspace(10, -25, options.beams),
            columns=options.columns,
            first_azimuth_degrees=180,
            end_azimuth_degrees=-180,
            body=0,
            position=(0, 0, 1.8),
            ignore_body=True,
            far=60,
            outputs=("points", "range", "label"),
            sweep_seconds=0.1,
            noise=kiln.RangeNoise(stddev=0.02, dropout=0.01),
        )
        lidar.velocities.write([(SPEED, 0, 0, 0, 0, 0)])
        frame = lidar.render()
        figure = plot(*(frame[name].numpy()[0] for name in ("points", "range", "label")))
    figure.savefig(options.out)
    print(f"The plot is {options.out.absolute()}")


if __name__ == "__main__":
    main()
