"""What changes in MuJoCo and in the packages over it, module by module."""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from kiln.mujoco._standin import _dm_control
from kiln.mujoco._standin._gl import GLContext
from kiln.mujoco._standin._hooks import Patch
from kiln.mujoco._standin._refusals import WINDOW, refusing

_Names = Mapping[str, object]


def _mujoco(module: ModuleType) -> _Names:
    # These import `mujoco`.
    from kiln.mujoco._classic import structs  # noqa: PLC0415
    from kiln.mujoco._standin import _calls  # noqa: PLC0415

    structs.zero_new_scenes()
    names = {name: value for name, value in _calls.BINDINGS.items() if name in vars(module)}
    # Older releases of `mujoco.Renderer` look there.
    vars(sys.modules["mujoco._render"]).update(names)
    return names | {"GLContext": GLContext}


def _gl_context(name: str) -> Patch:
    """For a module that would load OpenGL, or read MUJOCO_GL, to define one class."""
    return Patch(lambda _: {name: GLContext}, runs_module=False)


def _refuse(*names: str, why: str = WINDOW, runs_module: bool = True) -> Patch:
    return Patch(
        lambda module: {name: refusing(f"{module.__name__}.{name}", why) for name in names},
        runs_module,
    )


def _gymnasium(module: ModuleType) -> _Names:
    def choose_backend(viewer: Any, width: int, height: int) -> None:  # noqa: ANN401
        viewer.backend, viewer.opengl_context = "kiln", GLContext(width, height)

    for value in vars(module).values():
        if isinstance(value, type) and "_get_opengl_backend" in vars(value):
            setattr(value, "_get_opengl_backend", choose_backend)  # noqa: B010
    window = refusing('render_mode="human"', f'{WINDOW}; use "rgb_array"')
    # Gym has the second name.
    return {name: window for name in ("WindowViewer", "Viewer") if name in vars(module)}


@contextlib.contextmanager
def _a_valid_backend(_: ModuleType) -> Iterator[None]:
    """robosuite 1.4 checks MUJOCO_GL as it loads."""
    given = os.environ.get("MUJOCO_GL")
    os.environ["MUJOCO_GL"] = "egl"
    try:
        yield
    finally:
        if given is None:
            del os.environ["MUJOCO_GL"]
        else:
            os.environ["MUJOCO_GL"] = given


def _opencv_window(name: str) -> Patch:
    """robosuite imports OpenCV just for this window, and OpenCV's usual wheel links to libGL."""

    @contextlib.contextmanager
    def around(module: ModuleType) -> Iterator[None]:
        path = list(sys.path)
        try:
            yield
        except ImportError as error:
            sys.path[:] = path  # OpenCV leaves its own folder first, where it hides `typing`.
            why = f"that window is OpenCV's, which does not load ({error})"
            setattr(module, name, refusing(f"robosuite's {name}", why))

    return Patch(lambda _: {}, around=around)


_FILAMENT = "it stands in only for the classic renderer"

PATCHES = {
    "mujoco": Patch(_mujoco),
    "mujoco.gl_context": _gl_context("GLContext"),
    "mujoco.rendering.classic.gl_context": _gl_context("GLContext"),
    "mujoco.egl": _gl_context("GLContext"),
    "mujoco.glfw": _gl_context("GLContext"),
    "mujoco.osmesa": _gl_context("GLContext"),
    "mujoco.viewer": _refuse("launch", "launch_from_path", "launch_passive"),
    # `python -m mujoco.viewer` runs under another name, and gets this far.
    "mujoco._simulate": Patch(lambda _: {"Simulate": refusing("mujoco.viewer", WINDOW)}),
    "mujoco.studio.launch_native": _refuse("launch", "run"),
    "mujoco.experimental.studio.launch_native": _refuse("launch", "run"),
    "mujoco._render_filament": Patch(
        lambda _: {"Context": refusing("Filament's mujoco.mjrf.Context", _FILAMENT)}
    ),
    "glfw": _refuse("create_window", why=f"{WINDOW}; use mujoco.GLContext for a hidden one"),
    "dm_control._render": Patch(_dm_control.backend, runs_module=False),
    "dm_control.mujoco.engine": Patch(_dm_control.reuse_scenes),
    "dm_control.viewer.gui": _refuse("RenderWindow", runs_module=False),
    "gym.envs.mujoco.mujoco_rendering": Patch(_gymnasium),
    "gymnasium.envs.mujoco.mujoco_rendering": Patch(_gymnasium),
    "robosuite.renderers.context.egl_context": _gl_context("EGLGLContext"),
    "robosuite.renderers.context.glfw_context": _gl_context("GLFWGLContext"),
    "robosuite.renderers.context.osmesa_context": _gl_context("OSMesaGLContext"),
    "robosuite.utils.binding_utils": Patch(
        lambda _: {"_MUJOCO_GL": "egl", "GLContext": GLContext}, around=_a_valid_backend
    ),
    "robosuite.utils.opencv_renderer": _opencv_window("OpenCVRenderer"),
    "robosuite.renderers.viewer.opencv_renderer": _opencv_window("OpenCVViewer"),
}
