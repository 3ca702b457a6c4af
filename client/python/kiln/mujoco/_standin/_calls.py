"""What takes the places of the `mjr_` functions, with the bindings' own names for parameters."""

# ruff: noqa: N802, PLR0917

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, TypeVar

import mujoco
import numpy as np

from kiln.mujoco import _versions
from kiln.mujoco._standin import _fonts, _gl, _refusals, _text
from kiln.mujoco._standin._client import RenderClient, lock
from kiln.mujoco._standin._context import GL_BGR, GL_RGB, MjrContext
from kiln.mujoco._standin._framebuffer import Framebuffer, Pixels, Rect

_Call = TypeVar("_Call", bound=Callable[..., object])
_Text = str | bytes

_ZERO_NEAR = int(mujoco.mjtDepthMap.mjDEPTH_ZERONEAR)
_AUX = "it has no auxiliary buffers, which are for a program's own OpenGL"

BINDINGS: dict[str, object] = {"MjrContext": MjrContext}
"""By their names in `mujoco`. `mjr_findRect` and the few others that are left need no OpenGL."""


def _binding(call: _Call) -> _Call:
    """Adds it to `BINDINGS`. A context that OpenGL made before `install` still goes to OpenGL."""
    real, real_context = getattr(mujoco, call.__name__), mujoco.MjrContext
    parameters = list(inspect.signature(call).parameters)
    place = parameters.index("con") if "con" in parameters else len(parameters)

    @functools.wraps(call)
    def binding(*arguments: Any, **keywords: Any) -> object:  # noqa: ANN401
        con = arguments[place] if place < len(arguments) else keywords.get("con")
        if type(con) is not MjrContext and isinstance(con, real_context):
            return real(*arguments, **keywords)
        with lock:
            return call(*arguments, **keywords)

    BINDINGS[call.__name__] = binding
    return call


def _rect(viewport: mujoco.MjrRect) -> Rect:
    return Rect(viewport.left, viewport.bottom, viewport.width, viewport.height)


@_binding
def mjr_render(viewport: mujoco.MjrRect, scn: mujoco.MjvScene, con: MjrContext) -> None:
    framebuffer, rect = con.bind(), _rect(viewport)
    if rect.is_empty or (scn.ngeom == 0 and _has_no_camera(scn)):
        return
    if scn.stereo:  # With no window, every kind is side by side.
        whole, rect = rect, rect._replace(width=rect.width // 2)
        if whole.width % 2:
            framebuffer.clear(whole)
        _render_view(framebuffer, rect, scn, con, eye=0)
        rect = rect._replace(left=rect.left + rect.width)
        _render_view(framebuffer, rect, scn, con, eye=1)
        framed = whole if _versions.FRAME_HOLDS_BOTH_EYES else rect
    else:
        _render_view(framebuffer, rect, scn, con, eye=None)
        framed = rect
    if (thickness := scn.framewidth) > 0:
        left, bottom, width, height = framed
        for offset_x, offset_y in (0, 0), (width - thickness, height - thickness):
            framebuffer.blend(Rect(left + offset_x, bottom, thickness, height), scn.framergb)
            framebuffer.blend(Rect(left, bottom + offset_y, width, thickness), scn.framergb)
    framebuffer.viewport, framebuffer.tests_depth = rect, True


def _has_no_camera(scene: mujoco.MjvScene) -> bool:
    """As before the first `mjv_updateScene`."""
    return bool(sum(eye.frustum_near for eye in scene.camera) / 2 < mujoco.mjMINVAL)


def _render_view(
    framebuffer: Framebuffer, rect: Rect, scene: mujoco.MjvScene, con: MjrContext, eye: int | None
) -> None:
    if rect.width == 0:
        return
    drawing = framebuffer.client.renderer.record(scene, rect.width, rect.height, eye)
    framebuffer.add(rect, drawing)
    if drawing.labelled and not scene.flags[mujoco.mjtRndFlag.mjRND_SEGMENT]:
        pen = _text.Pen(framebuffer, con.fontScale, mujoco.mjtFont.mjFONT_SHADOW)
        _text.write_labels(pen, rect, scene, eye, drawing.labelled)


def _shaped(name: str, array: Pixels, shape: tuple[int, ...]) -> Pixels:
    """A view of the start of a program's array, which may have any shape and be too long."""
    if not isinstance(array, np.ndarray):
        raise TypeError(f"{name} must be a NumPy array, not {type(array).__name__}")
    if array.shape == shape:
        return array
    if not array.flags.c_contiguous:
        raise ValueError(f"{name} buffer must be C-contiguous")
    size = math.prod(shape)
    if array.size < size:
        raise ValueError(
            f"{name} buffer is too small for viewport: it has {array.size} elements, and "
            f"{shape[1]}x{shape[0]} pixels take {size}"
        )
    return array.reshape(-1)[:size].reshape(shape)


@_binding
def mjr_readPixels(
    rgb: Pixels | None, depth: Pixels | None, viewport: mujoco.MjrRect, con: MjrContext
) -> None:
    framebuffer, rect = con.bind(), _rect(viewport)
    if rect.is_empty or (rgb is None and depth is None):
        return
    if rgb is not None:
        if con.readPixelFormat not in (GL_RGB, GL_BGR):
            what = f"MjrContext.readPixelFormat = {con.readPixelFormat:#x}"
            raise _refusals.error(what, "it has GL_RGB and GL_BGR")
        rgb = _shaped("rgb", rgb, (rect.height, rect.width, 3))
    if depth is not None:
        depth = _shaped("depth", depth, (rect.height, rect.width))
    if not framebuffer.bounds.covers(rect):
        whole, rect = rect, rect.clipped_to(framebuffer.bounds)
        rgb, depth = (None if each is None else each[rect.within(whole)] for each in (rgb, depth))
    colors, depths = framebuffer.read(rect, rgb is not None, depth is not None)
    if rgb is not None and colors is not None:
        rgb[...] = colors if con.readPixelFormat == GL_RGB else colors[..., ::-1]
    if depth is not None and depths is not None:
        if con.readDepthMap == _ZERO_NEAR:
            np.subtract(1, depths, out=depth)
        else:
            depth[...] = depths


@_binding
def mjr_drawPixels(
    rgb: Pixels | None, depth: Pixels | None, viewport: mujoco.MjrRect, con: MjrContext
) -> None:
    if depth is not None:
        raise _refusals.error("mjr_drawPixels of depth", "give None for it")
    framebuffer, rect = con.bind(), _rect(viewport)
    if rgb is not None and not rect.is_empty:
        image = _shaped("rgb", np.ascontiguousarray(rgb, np.uint8), (rect.height, rect.width, 3))
        framebuffer.paste(rect, image)


@_binding
def mjr_setBuffer(framebuffer: int, con: MjrContext) -> None:
    con.bind()  # Where there is only one buffer, MuJoCo takes it for either.


@_binding
def mjr_restoreBuffer(con: MjrContext) -> None:
    con.bind()


@_binding
def mjr_resizeOffscreen(width: int, height: int, con: MjrContext) -> None:
    framebuffer = con.bind()
    if width < 0 or height < 0:
        raise ValueError(f"the offscreen buffer cannot be {width}x{height}")
    con.offWidth, con.offHeight = width, height
    if framebuffer.bounds != (0, 0, width, height):
        framebuffer.resize(con.offWidth, con.offHeight)


@_binding
def mjr_maxViewport(con: MjrContext) -> mujoco.MjrRect:
    return mujoco.MjrRect(0, 0, con.offWidth, con.offHeight)


def _before_upload(con: MjrContext) -> RenderClient:
    framebuffer = con.bind()
    framebuffer.flush()  # What was rendered keeps the old asset.
    return framebuffer.client


@_binding
def mjr_uploadTexture(m: mujoco.MjModel, con: MjrContext, texid: int) -> None:
    _before_upload(con).run(lambda renderer: renderer.upload_texture(m, texid))


@_binding
def mjr_uploadMesh(m: mujoco.MjModel, con: MjrContext, meshid: int) -> None:
    _before_upload(con).run(lambda renderer: renderer.upload_mesh(m, meshid))


@_binding
def mjr_uploadHField(m: mujoco.MjModel, con: MjrContext, hfieldid: int) -> None:
    _before_upload(con).run(lambda renderer: renderer.upload_hfield(m, hfieldid))


@_binding
def mjr_rectangle(viewport: mujoco.MjrRect, r: float, g: float, b: float, a: float) -> None:
    framebuffer, rect = _gl.GLContext.current().bound(), _rect(viewport)
    if framebuffer is None:
        raise mujoco.FatalError("mjr_rectangle needs an MjrContext that this thread has used")
    if not rect.is_empty:
        framebuffer.blend(rect, (r, g, b), a)
        framebuffer.viewport, framebuffer.tests_depth = rect, False


def _pen(con: MjrContext, font: int) -> _text.Pen:
    framebuffer = con.bind()
    framebuffer.tests_depth = False
    return _text.Pen(framebuffer, con.fontScale, font)


@_binding
def mjr_text(
    font: int, txt: _Text, con: MjrContext, x: float, y: float, r: float, g: float, b: float
) -> None:
    _pen(con, font).write_within(con.bind().viewport, txt, x, y, (r, g, b))


@_binding
def mjr_overlay(
    font: int,
    gridpos: int,
    viewport: mujoco.MjrRect,
    overlay: _Text,
    overlay2: _Text | None,
    con: MjrContext,
) -> None:
    if not (rect := _rect(viewport)).is_empty:
        _pen(con, font).overlay(rect, gridpos, overlay, overlay2 or "")


@_binding
def mjr_label(
    viewport: mujoco.MjrRect,
    font: int,
    txt: _Text | None,
    r: float,
    g: float,
    b: float,
    a: float,
    rt: float,
    gt: float,
    bt: float,
    con: MjrContext,
) -> None:
    if not (rect := _rect(viewport)).is_empty:
        has_shadow = int(font) == int(mujoco.mjtFont.mjFONT_SHADOW)  # A label's is not drawn.
        pen = _pen(con, mujoco.mjtFont.mjFONT_NORMAL if has_shadow else font)
        mjr_rectangle(viewport, r, g, b, a)
        pen.write_centered(rect, txt or "", (rt, gt, bt))


@_binding
def mjr_changeFont(fontscale: int, con: MjrContext) -> None:
    if int(fontscale) not in _fonts.SCALES:
        raise mujoco.FatalError(f"Invalid fontscale {fontscale}: it is one of mjtFontScale")
    vars(con)["fontScale"] = int(fontscale)


@_binding
def mjr_finish() -> None:
    """Each read waits for what it needs."""


@_binding
def mjr_getError() -> int:
    return 0  # Errors are raised.


BINDINGS |= {
    name: _refusals.refusing(name, why)
    for name, why in {
        "mjr_blitBuffer": _refusals.WINDOW,
        "mjr_addAux": _AUX,
        "mjr_setAux": _AUX,
        "mjr_blitAux": _AUX,
        "mjr_figure": "it draws no plots",
    }.items()
}
