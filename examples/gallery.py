"""Draws every output of a camera and of a lidar: `./dev python examples/gallery.py`.

By default it replaces the pictures of docs/sensors.md.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from matplotlib import colormaps
from numpy.typing import NDArray
from PIL import Image

import kiln

Picture: TypeAlias = NDArray[np.uint8]

CAMERA_OUTPUTS = ("color", "albedo", "depth", "range", "normal", "instance", "label")
LIDAR_OUTPUTS = ("range", "intensity", "normal", "instance", "label", "points")
GROUND, SOLID, MESH = range(3)
FAR = 9.0


def chequer(dark: tuple[int, ...], light: tuple[int, ...], squares: int) -> Picture:
    rows, columns = np.indices((128, 128)) * squares // 128
    return np.where((rows + columns)[..., None] % 2, light, dark).astype(np.uint8)


def torus(session: kiln.Session) -> kiln.Mesh:
    """It stands on its rim, and is coloured by its normals."""
    rings, steps = 48, 24
    around, across = np.indices((rings, steps)).reshape(2, -1)
    turn, twist = 2 * np.pi * around / rings, 2 * np.pi * across / steps
    spoke = np.stack([np.cos(turn), np.zeros_like(turn), np.sin(turn)], axis=1)
    normals = spoke * np.cos(twist)[:, None] + np.outer(np.sin(twist), (0, 1, 0))
    a, b, c, d = (
        (around + i) % rings * steps + (across + j) % steps
        for i, j in [(0, 0), (0, 1), (1, 1), (1, 0)]
    )
    triangles = np.concatenate([np.stack([a, b, c], axis=1), np.stack([a, c, d], axis=1)])
    vertices = 0.42 * spoke + 0.16 * normals
    return session.mesh(vertices, triangles, normals=normals, colors=(0.5 + 0.45 * spoke) ** 2)


def create_scene(session: kiln.Session) -> kiln.Scene:
    scene = session.scene()
    tiles = chequer((120, 125, 135), (205, 205, 200), 2)
    scene.add_plane(material=session.material(base_color_map=tiles), label=GROUND)
    x, y = np.meshgrid(np.linspace(-1, 1, 40), np.linspace(-1, 1, 40))
    hills = (1 - x**2) * (1 - y**2) * (0.9 + 0.3 * np.sin(7 * x) * np.cos(4 * y)) - 0.01
    scene.add_height_field(
        hills, (2.5, 1), position=(-0.8, 2.6, 0), color=(0.15, 0.35, 0.1), label=GROUND
    )

    glossy = session.material(roughness=0.3)
    brass = session.material(base_color=(1, 0.7, 0.25), metallic=0.7, roughness=0.45)
    lattice = chequer((0, 0, 0, 0), (190, 130, 70, 255), 5)
    crate = session.material(base_color_map=lattice, alpha_cutoff=0.5)
    lamp = session.material(base_color=(0, 0, 0), emissive=(1, 0.8, 0.4))
    scene.add_sphere(0.4, position=(0.1, -0.7, 0.4), material=brass, label=SOLID)
    scene.add_box((0.4, 0.4, 0.4), position=(1.3, 0.3, 0.41), material=crate, label=SOLID)
    scene.add_sphere(0.1, position=(1.2, -0.8, 0.1), material=lamp, label=SOLID)
    red, blue, teal = (
        session.material(base_color=color, roughness=0.3)
        for color in [(0.7, 0.05, 0.05), (0.05, 0.2, 0.7), (0, 0.5, 0.4)]
    )
    scene.add_capsule(0.22, 0.4, position=(-1.3, 0.4, 0.62), material=red, label=SOLID)
    scene.add_cylinder(0.25, 0.6, position=(1.2, 1.8, 0.6), material=blue, label=SOLID)
    scene.add_ellipsoid((0.4, 0.25, 0.2), position=(-1, -0.8, 0.2), material=teal, label=SOLID)
    scene.add_mesh(torus(session), position=(-0.2, 0.8, 0.58), material=glossy, label=MESH)

    scene.add_directional_light((0.6, 0.5, -0.8), color=(1, 0.95, 0.85), shadow=True)
    scene.add_point_light((1.2, -0.8, 0.25), color=(0.06, 0.04, 0.01))
    scene.add_ambient_light((0.2, 0.23, 0.3))
    sky = np.linspace((30, 80, 190), (210, 225, 245), 32).astype(np.uint8)
    scene.add_sky(map=np.concatenate([sky, sky[::-1]])[:, None])
    return scene


def paint(name: str, values: NDArray[Any]) -> Picture:
    """One world's output, in colours. A miss is black."""
    if values.dtype == np.uint8:
        return values
    if name == "normal":
        colors = (values + 1) / 2 * values.any(axis=-1, keepdims=True)
    elif values.dtype == np.int32:
        colors = colormaps["tab10"](values % 10)[..., :3] * (values >= 0)[..., None]
    elif name == "intensity":
        colors = colormaps["gray"](np.sqrt(values))[..., :3]
    else:
        colors = colormaps["turbo_r"](values / FAR)[..., :3] * (values > 0)[..., None]
    return np.asarray(255 * colors).round().astype(np.uint8)


def plot_from_above(points: NDArray[Any], instances: NDArray[Any], side: int) -> Picture:
    """Forward is up, from the bottom's middle, and the picture is six metres across."""
    rows, columns = (((6, 3) - points[..., :2]) * side / 6).astype(int).transpose(2, 0, 1)
    shown = (instances >= 0) & (np.minimum(rows, columns) >= 0) & (np.maximum(rows, columns) < side)
    picture = np.zeros((side, side, 3), np.uint8)
    picture[rows[shown], columns[shown]] = paint("instance", instances)[shown]
    return picture


def draw(scene: kiln.Scene, width: int) -> Iterator[tuple[str, Picture]]:
    def shoot(options: kiln.CameraOptions) -> kiln.Frame:
        view: kiln.CameraOptions = {
            "position": (0.5, -2.1, 1.4),
            "look_at": (0, 0.3, 0.45),
            "supersampling": 3,
        }
        return scene.add_camera(width, width * 3 // 4, **(view | options)).render()

    frame = shoot({"position": (0.6, -3.4, 1.6), "fov_y_degrees": 45, "outputs": CAMERA_OUTPUTS})
    for name in frame:
        yield f"camera-{name}", paint(name, frame[name].numpy()[0])

    lenses: list[kiln.CameraOptions] = [
        {"lens": "radial_tangential", "distortion": (-0.3, 0.1)},
        {"lens": "fisheye", "intrinsics": np.array([0.3, 0.3, 0.5, 0.375]) * width},
        {"lens": "orthographic", "height_metres": 3.2, "position": (2, -4, 3.5)},
    ]
    for lens in lenses:
        yield f"lens-{lens['lens']}", shoot(lens)["color"].numpy()[0]

    scan = scene.add_lidar(
        elevations_degrees=np.linspace(10, -40, width * 2 // 5),
        columns=width,
        first_azimuth_degrees=60,
        end_azimuth_degrees=-60,
        position=(0, -2.2, 1),
        quat_wxyz=(1, 0, 0, 1),
        far=FAR,
        outputs=LIDAR_OUTPUTS,
    ).render()
    outputs = {name: scan[name].numpy()[0] for name in scan}
    yield (
        "lidar-points",
        plot_from_above(outputs.pop("points"), outputs["instance"], width * 2 // 3),
    )
    for name, values in outputs.items():
        yield f"lidar-{name}", paint(name, values)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--width", type=int, default=240)
    parser.add_argument("--out", type=Path, default=Path(__file__).parents[1] / "docs/images")
    options = parser.parse_args()
    options.out.mkdir(parents=True, exist_ok=True)
    with kiln.LocalDaemon() as daemon, kiln.connect(daemon.address) as session:
        for name, picture in draw(create_scene(session), options.width):
            Image.fromarray(picture).save(options.out / f"{name}.png", optimize=True)
    print(f"The pictures are in {options.out.absolute()}")


if __name__ == "__main__":
    main()
