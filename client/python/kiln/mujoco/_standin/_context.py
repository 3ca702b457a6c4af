"""What takes the place of `mujoco.MjrContext`."""

import weakref
from typing import Any

import mujoco
import numpy as np

from kiln.mujoco._standin import _client, _fonts, _gl, _refusals
from kiln.mujoco._standin._framebuffer import Framebuffer

GL_RGB = 0x1907
GL_BGR = 0x80E0

_OFFSCREEN = int(mujoco.mjtFramebuffer.mjFB_OFFSCREEN)
_SETTABLE = frozenset({"offWidth", "offHeight", "readDepthMap", "readPixelFormat"})
_FONT_FIELDS = frozenset({"charHeight", "charHeightBig", "charWidth", "charWidthBig"})


def _blank(struct: type = mujoco.MjrContext) -> Any:  # noqa: ANN401
    """MuJoCo's own, which needs no OpenGL while it has no model."""
    return struct()


_FIELDS = frozenset(name for name in dir(_blank()) if not name.startswith("_"))


def _fields_from(model: mujoco.MjModel, fontscale: int) -> dict[str, object]:
    vis, extent = model.vis, model.stat.extent
    fog_rgba = np.array(vis.rgba.fog)
    fog_rgba.flags.writeable = False
    return {
        "offWidth": vis.global_.offwidth,
        "offHeight": vis.global_.offheight,
        "offSamples": vis.quality.offsamples,
        "offFBO": 1,  # Programs ask whether there is one.
        "glInitialized": 1,
        "currentBuffer": _OFFSCREEN,
        "readPixelFormat": GL_RGB,
        "lineWidth": vis.global_.linewidth,
        "shadowClip": float(np.float32(extent * vis.map.shadowclip)),
        "shadowScale": vis.map.shadowscale,
        "shadowSize": vis.quality.shadowsize,
        "fogStart": float(np.float32(extent * vis.map.fogstart)),
        "fogEnd": float(np.float32(extent * vis.map.fogend)),
        "fogRGBA": fog_rgba,
        "fontScale": min(max((int(fontscale) + 25) // 50 * 50, 100), 300),
        "ntexture": model.ntex,
        "nskin": model.nskin,
    }


class MjrContext:
    """Is like a context of EGL's, which has an offscreen buffer and no window.

    It is no subclass of MuJoCo's, so a function of OpenGL's that is given one raises, and does not
    crash. The fields that hold OpenGL's own names for things are 0.
    """

    readDepthMap = int(mujoco.mjtDepthMap.mjDEPTH_ZERONEAR)  # noqa: N815
    _framebuffer: Framebuffer | None = None

    def __init__(self, model: mujoco.MjModel | None = None, fontscale: int = 0, /) -> None:
        if model is None:
            return
        if not isinstance(model, mujoco.MjModel):
            raise TypeError(f"MjrContext takes a mujoco.MjModel, not {type(model).__name__}")
        vars(self).update(_fields_from(model, fontscale))
        with _client.lock:
            client = _client.RenderClient(model, _gl.GLContext.current().device_id)
        self._framebuffer = Framebuffer(client, self.offWidth, self.offHeight)
        self.bind()

    def bind(self) -> Framebuffer:
        """Gives the offscreen buffer, and makes it that of the calls that take no context."""
        if self._framebuffer is None:
            raise mujoco.FatalError("No OpenGL framebuffer available")
        _gl.GLContext.current().bound = weakref.ref(self._framebuffer)
        return self._framebuffer

    def free(self) -> None:
        """Frees its memory, and gives its fields their defaults. It may be called again."""
        framebuffer = self._framebuffer
        vars(self).clear()
        if framebuffer is not None:
            framebuffer.client.release()

    def __getattr__(self, name: str) -> Any:  # noqa: ANN401
        if name in _FONT_FIELDS and self.fontScale:
            font = _fonts.font(self.fontScale, is_big=name.endswith("Big"))
            return font.height if name.startswith("charHeight") else font.widths
        if name not in _FIELDS:
            raise AttributeError(f"'MjrContext' object has no attribute {name!r}")
        return getattr(_blank(), name)

    def __setattr__(self, name: str, value: Any) -> None:  # noqa: ANN401
        if name in _SETTABLE:
            vars(self)[name] = int(value)
        elif name not in _FIELDS:
            vars(self)[name] = value
        elif not np.array_equal(float(value), getattr(self, name)):
            why = "set it in the model's `vis`, and then make the context"
            raise _refusals.error(
                f"a change of MjrContext.{name}",
                _refusals.WINDOW if name == "currentBuffer" else why,
            )

    def __reduce__(self) -> str:
        raise TypeError("cannot pickle or copy an MjrContext")
