"""Makes the calls that draw in 2D on OpenGL and on Kiln, and prints each one's greatest difference.

One process can do both, since a context that was made before `install` stays OpenGL's.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import mujoco
import numpy as np
from mujoco import MjrRect
from numpy.typing import NDArray

import kiln.mujoco

_WIDTH, _HEIGHT = 320, 240
_WHOLE, _PART = MjrRect(0, 0, _WIDTH, _HEIGHT), MjrRect(11, 7, 281, 203)

# Only its labels show.
_MODEL = mujoco.MjModel.from_xml_string(f"""
<mujoco>
  <visual>
    <global offwidth="{_WIDTH}" offheight="{_HEIGHT}"/><headlight active="0"/>
    <quality offsamples="0" shadowsize="0"/>
  </visual>
  <worldbody>
    <light diffuse="0 0 0" specular="0 0 0"/>
    <geom name="first" size=".01" pos=".31 .1 0" rgba="0 0 0 1"/>
    <geom name="Second, at 2" size=".01" pos="-.4 0 .23" rgba="0 0 0 1"/>
  </worldbody>
</mujoco>""")


def _scene(labelled: bool = False, **fields: object) -> mujoco.MjvScene:
    data, option, camera = mujoco.MjData(_MODEL), mujoco.MjvOption(), mujoco.MjvCamera()
    mujoco.mj_forward(_MODEL, data)
    mujoco.mjv_defaultFreeCamera(_MODEL, camera)
    option.label = mujoco.mjtLabel.mjLABEL_GEOM if labelled else mujoco.mjtLabel.mjLABEL_NONE
    option.geomgroup[0] = labelled
    scene = mujoco.MjvScene(_MODEL, 10)
    mujoco.mjv_updateScene(_MODEL, data, option, None, camera, mujoco.mjtCatBit.mjCAT_ALL, scene)
    for name, value in fields.items():
        setattr(scene, name, value)
    return scene


def _draw_over_a_wall(con: Any) -> None:  # noqa: ANN401
    scene, black = _scene(ngeom=1), np.array([0, 0, 0, 1], np.float32)
    shape = np.array([9, 9, 0.01]), np.zeros(3), np.eye(3).ravel()
    mujoco.mjv_initGeom(scene.geoms[0], mujoco.mjtGeom.mjGEOM_BOX, *shape, black)
    mujoco.mjr_render(_WHOLE, _scene(), con)
    mujoco.mjr_render(MjrRect(0, 0, 20, 20), scene, con)
    mujoco.mjr_drawPixels(np.full(2700, 99, np.uint8), None, MjrRect(0, 0, 30, 30), con)


def _calls(con: Any) -> Iterator[tuple[str, Callable[..., None], tuple[object, ...]]]:  # noqa: ANN401
    text, fonts = "Ag|~ 0.5\n\nwide, WWW\n", mujoco.mjtFont.__members__.values()
    for place, second in itertools.product(mujoco.mjtGridPos.__members__.values(), ("", "1\n22")):
        yield f"{place} {second!r}", mujoco.mjr_overlay, (0, place, _PART, text, second, con)
    for font in fonts:
        yield f"overlay {font}", mujoco.mjr_overlay, (font, 0, _PART, "Title", "body", con)
        yield f"text {font}", mujoco.mjr_text, (font, "Some text", con, 0.31, 0.52, 1, 0.5, 0)
        colors = 1, 0, 0, 0.4, 0, 1, 1
        yield f"label {font}", mujoco.mjr_label, (_PART, font, "Label", *colors, con)
    yield (
        "pixels",
        mujoco.mjr_drawPixels,
        (np.arange(90, dtype="u1"), None, MjrRect(-1, 3, 5, 6), con),
    )
    yield "labels", mujoco.mjr_render, (_PART, _scene(labelled=True), con)
    yield "labels in stereo", mujoco.mjr_render, (_PART, _scene(labelled=True, stereo=2), con)
    for stereo in 0, 1:
        framed = _scene(stereo=stereo, framewidth=3, framergb=(1, 0.5, 0))
        yield f"a frame in stereo {stereo}", mujoco.mjr_render, (_PART, framed, con)
    yield "pixels behind a wall", _draw_over_a_wall, (con,)
    yield "no camera", mujoco.mjr_render, (_PART, mujoco.MjvScene(_MODEL, 1), con)
    for scale in mujoco.mjtFontScale.__members__.values():
        mujoco.mjr_changeFont(scale, con)
        for font in fonts:
            yield f"{scale} {font}", mujoco.mjr_text, (font, "Qy", con, 0.1, 0.1, 1, 1, 1)


def _pictures(con: Any) -> Iterator[tuple[str, NDArray[np.uint8]]]:  # noqa: ANN401
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, con)
    for name, call, arguments in _calls(con):
        mujoco.mjr_render(_WHOLE, _scene(), con)
        mujoco.mjr_label(_WHOLE, 0, "", 0.2, 0.4, 0.9, 0.8, 0, 0, 0, con)
        call(*arguments)
        picture = np.zeros((_HEIGHT, _WIDTH, 3), np.uint8)
        mujoco.mjr_readPixels(picture, None, _WHOLE, con)
        yield name, picture


def main() -> None:
    opengl = mujoco.GLContext(_WIDTH, _HEIGHT)
    opengl.make_current()
    real = mujoco.MjrContext(_MODEL, 150)
    kiln.mujoco.install()
    ours = mujoco.MjrContext(_MODEL, 150)
    assert type(real) is not type(ours)
    for (name, expected), (_, found) in zip(_pictures(real), _pictures(ours), strict=True):
        print(f"{name}: {np.abs(expected.astype(int) - found).max()}")
    real.free()
    opengl.free()


if __name__ == "__main__":
    main()
