"""Draws the scenes with `kiln.mujoco.Renderer(look="classic")`, and saves them as play.py does.

It takes the variants that keep MuJoCo's default options, and look through a model's camera.
"""

import argparse
import warnings
from pathlib import Path

import mujoco
import numpy as np

import kiln
import kiln.mujoco
from tests.frameworks import scenes, view
from tests.frameworks.scenes.variant import VERSION, Variant
from tests.frameworks.view import Array


def _is_drawn(variant: Variant) -> bool:
    if "orthographic" in variant.name and VERSION < (3, 14):
        return False  # `mujoco.Renderer` gave such a camera's depth as if it had perspective.
    if variant.name == "over 180 degrees":
        return False  # A batch refuses that `fovy` by name.
    changes = variant.shown, variant.flags, variant.options, variant.upload, variant.edit
    return isinstance(variant.camera, str) and tuple(variant.since) <= VERSION and not any(changes)


def draw(
    session: kiln.Session,
    model: mujoco.MjModel,
    data: mujoco.MjData,
    camera: str,
    size: tuple[int, int],
) -> dict[str, Array]:
    """In the second of two worlds, and in MuJoCo's conventions."""
    with kiln.mujoco.Renderer(
        session,
        model,
        worlds=2,
        look="classic",
        cameras={camera: size},
        outputs=("color", "depth", "label"),
    ) as renderer:
        renderer.update([data], indices=[1])
        frame = renderer.render()[camera]
        color, depth, label = (frame[name].numpy()[1] for name in ("color", "depth", "label"))
    depth = np.where(depth > 0, depth, model.vis.map.zfar * model.stat.extent)
    return {"color": color, "depth": depth, "segmentation": renderer.label_objects[label]}


def _play(session: kiln.Session, variant: Variant) -> dict[str, Array]:
    model = mujoco.MjModel.from_xml_string(variant.xml, dict(variant.files))
    data = mujoco.MjData(model)
    if variant.prepare:
        variant.prepare(model, data)
    mujoco.mj_forward(model, data)
    return draw(session, model, data, str(variant.camera), variant.size)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="+", metavar="scene:NAME")
    arguments = parser.parse_args()
    warnings.filterwarnings("error", "kiln.mujoco does not draw")
    with kiln.LocalDaemon() as daemon, kiln.connect(daemon.address) as session:
        for case in arguments.cases:
            variants = filter(_is_drawn, scenes.SCENES[case.removeprefix("scene:")]())
            pictures = {variant.name: _play(session, variant) for variant in variants}
            view.save(pictures, arguments.folder / f"{case}.npz")


if __name__ == "__main__":
    main()
