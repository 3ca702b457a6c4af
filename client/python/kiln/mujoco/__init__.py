"""Draws MuJoCo's models: batches with `Renderer`, and unchanged programs' after `install`.

Both need the `mujoco` package. Importing this one does not import it, since that loads OpenGL.
"""

from typing import TYPE_CHECKING

from kiln.mujoco._standin import install

if TYPE_CHECKING:
    from kiln.mujoco._renderer import Renderer
else:

    def __getattr__(name: str) -> object:
        if name != "Renderer":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        from kiln.mujoco._renderer import Renderer  # noqa: PLC0415

        return Renderer


__all__ = ["Renderer", "install"]
