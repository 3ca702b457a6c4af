"""Plays cases, and saves each one's pictures in a folder, as CASE.npz.

It runs in a case's own environment, under whichever renderer that has.
"""

import argparse
import gc
import re
import sys
import traceback
from collections.abc import Iterator
from pathlib import Path
from unittest import mock

import mujoco
import numpy as np

from tests.frameworks import scenes, tasks, view
from tests.frameworks.view import Pictures, View

_OPENGL = re.compile(r"/lib(OSMesa|EGL|GLX?|OpenGL)[._]\S*")


def _episode(case: str) -> Iterator[View]:
    package, name = case.split(":")
    play = scenes.play if package == "scene" else getattr(tasks, package)
    return iter(play(name))


def _record(case: str, *outputs: str) -> Pictures:
    gc.collect()  # An earlier episode's context must not be freed while this one's is current.
    return {
        each.name: {output: np.array(getattr(each, output)()) for output in outputs}
        for each in _episode(case)
    }


def _record_reference(case: str) -> Pictures:
    """Depth is from a second episode, without multisampling, which moves it off pixels' centres."""
    make_context = mujoco.MjrContext.__init__

    def make_plain_context(context: mujoco.MjrContext, model: mujoco.MjModel, *rest: int) -> None:
        model.vis.quality.offsamples = 0
        model.vis.quality.shadowsize = 0  # Shadows take most of the time, and change no depth.
        make_context(context, model, *rest)

    pictures = _record(case, "color", "segmentation")
    with mock.patch.object(mujoco.MjrContext, "__init__", make_plain_context):
        # Gymnasium-Robotics brings its kinematics up to date when it is asked for colour.
        plain = _record(case, "color", "depth")
    return {name: outputs | {"depth": plain[name]["depth"]} for name, outputs in pictures.items()}


def _record_without_opengl(case: str) -> Pictures:
    pictures = _record(case, "color", "depth", "segmentation")
    if library := _OPENGL.search(Path("/proc/self/maps").read_text()):
        raise RuntimeError(f"{library[0]} was loaded")
    return pictures


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("cases", nargs="+", metavar="PACKAGE:TASK")
    parser.add_argument("--reference", action="store_true", help="the renderer is MuJoCo's own")
    arguments = parser.parse_args()
    record = _record_reference if arguments.reference else _record_without_opengl
    failures = 0
    for case in arguments.cases:
        try:
            view.save(record(case), arguments.folder / f"{case}.npz")
        except Exception:  # The other cases can still be played.
            print(f"{case} failed:\n{traceback.format_exc()}", file=sys.stderr)
            failures += 1
    sys.exit(failures > 0)


if __name__ == "__main__":
    main()
