"""Draws MJCF files for `kiln render`, which runs this and writes the files.

client/cli/render/renderer.h has the arguments.
This sends the adapter's name, and then the parts' names with a NUL between each two. From then on
it answers each message of float32 `[worlds, 7]` camera poses with "DEVICE_NS OUTPUTS", and for
each output with "NAME DTYPE SIZE..." and then its bytes.
"""

import argparse
import sys
import warnings
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln._parent import Parent
from kiln.mujoco import Renderer, _bodies

_GEOM_GROUPS = (0, 1, 2)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python3 -m kiln.mujoco", description="A part of `kiln render`: run that instead."
    )
    for name in ("file", "address", "adapter", "outputs", "look"):
        parser.add_argument(f"--{name}", required=True)
    for name in ("worlds", "width", "height", "supersampling"):
        parser.add_argument(f"--{name}", type=int, required=True)
    for name in ("fov-y-degrees", "near"):
        parser.add_argument(f"--{name}", type=float, required=True)
    parser.add_argument("--shadows", action=argparse.BooleanOptionalAction, required=True)
    return parser.parse_args()


def _one_line(message: object) -> str:
    return " ".join(str(message).split())


def _load(file: Path) -> mujoco.MjModel:
    # MuJoCo knows only extensions in lower case.
    name = str(file.with_suffix(file.suffix.lower()))
    return mujoco.MjModel.from_xml_path(name, {name: file.read_bytes()})


def _ball_around(model: mujoco.MjModel) -> tuple[NDArray[np.float64], float]:
    """The centre and radius of the box around what is drawn, but for planes."""
    data = _bodies.at_rest(model)
    geoms = np.isin(model.geom_group, _GEOM_GROUPS)
    geoms &= model.geom_type != mujoco.mjtGeom.mjGEOM_PLANE
    turns, boxes = data.geom_xmat[geoms].reshape(-1, 3, 3), model.geom_aabb[geoms]
    centres = data.geom_xpos[geoms] + np.einsum("gij,gj->gi", turns, boxes[:, :3])
    reaches = np.einsum("gij,gj->gi", np.abs(turns), boxes[:, 3:])
    points = np.concatenate([centres - reaches, centres + reaches, data.flexvert_xpos])
    if not len(points):
        raise ValueError(f"it has nothing but planes to draw in the groups {_GEOM_GROUPS}")
    least, greatest = points.min(axis=0), points.max(axis=0)
    return (least + greatest) / 2, float(np.linalg.norm(greatest - least) / 2)


def _part_names(model: mujoco.MjModel, objects: NDArray[np.int32]) -> list[str]:
    """For rows of `Renderer.label_objects`. A geom without a name takes its body's."""
    names = [mujoco.mj_id2name(model, kind, index) or "" for index, kind in objects.tolist()]
    for geom, body in enumerate(model.geom_bodyid):
        names[geom] = names[geom] or model.body(body).name
    return names


def _serve(parent: Parent, session: kiln.Session, options: argparse.Namespace) -> None:
    try:
        model = _load(Path(options.file))
        centre, radius = _ball_around(model)
    except OSError as error:
        sys.exit(f"{options.file}: cannot read the file: {error.strerror}")
    except ValueError as error:
        sys.exit(f"{options.file}: {_one_line(error)}")
    is_classic = options.look == "classic"
    # The classic look has its shadows anyway, and its sky and floor are as large as its `far`.
    of_look: dict[str, Any] = (
        {"look": "classic"} if is_classic else {"shadows": options.shadows, "far": None}
    )
    renderer = Renderer(
        session,
        model,
        worlds=options.worlds,
        geom_groups=_GEOM_GROUPS,
        skybox=True,
        mipmaps=True,
        near=options.near * radius,
        supersampling=options.supersampling,
        **of_look,
    )
    camera = renderer.scene.add_camera(
        options.width,
        options.height,
        fov_y_degrees=options.fov_y_degrees,
        outputs=options.outputs.split(","),
    )
    adapter = session.adapter
    parent.send_words(f"{adapter.backend}:{adapter.ordinal}", f"({adapter.name})")
    labelled = renderer.label_objects[: -1 if is_classic else renderer.scene.default_label]
    parent.send("\0".join(_part_names(model, labelled)).encode())

    while message := parent.receive():
        views = np.frombuffer(message, np.float32).reshape(-1, 7).copy()
        views[:, :3] = centre + radius * views[:, :3]
        camera.mounts.write(views)
        frame = camera.render(timed=True)
        parent.send_words(frame.wait().device_ns or 0, len(frame.keys()))
        for name in frame:
            array = frame[name].numpy()
            parent.send_words(name, array.dtype, *array.shape)
            parent.send(array.data)


def main() -> None:
    options = _parse_arguments()
    parent = Parent()

    def remark(message: object, *_: object) -> None:
        print(f"warning: {_one_line(message)}", file=sys.stderr)

    warnings.showwarning = remark  # type: ignore[assignment]
    # Or else MuJoCo leaves a log in the caller's folder.
    mujoco.set_mju_user_warning(remark)
    try:
        with kiln.connect(options.address, options.adapter, name="kiln render") as session:
            _serve(parent, session, options)
    except kiln.Error as error:
        sys.exit(_one_line(error))


if __name__ == "__main__":
    main()
