"""Stands in for MuJoCo's OpenGL renderer. docs/opengl.md says what it does for users.

`_hooks` applies `_patches` to modules as they load. That puts `_calls`, `_context` and `_gl` in the
places of the `mjr_` functions, `MjrContext` and the GL contexts. A context's `_framebuffer` has a
`_client` draw, on the running daemon or on that of the `_job`, which its `_supervisor` holds.
"""

import multiprocessing

from kiln.mujoco._standin import _hooks, _job, _patches


def install() -> None:
    """Has MuJoCo's offscreen rendering go through Kiln, here and in children, as `kiln run` does.

    Call it before or after importing `mujoco` and the packages over it. Only before can it keep
    them from loading OpenGL, and a renderer that already exists stays OpenGL's. It starts nothing:
    the first renderer connects. A second call does nothing.
    """
    _install_in(_job.name())


def _install_in(job: str) -> "_Inheritance":
    _job.enter(job)
    _hooks.install(_patches.PATCHES)
    inheritance = _Inheritance(job)
    multiprocessing.current_process()._config["kiln"] = inheritance  # type: ignore[attr-defined]  # noqa: SLF001
    return inheritance


class _Inheritance:
    """Installs the stand-in where it is unpickled, as each of multiprocessing's children does.

    The environment reaches neither those of a fork server that already runs, nor of `python -I`.
    """

    def __init__(self, job: str) -> None:
        self._job = job

    def __reduce__(self) -> tuple[object, ...]:
        return _install_in, (self._job,)
