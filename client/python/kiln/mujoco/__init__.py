"""Draws MuJoCo's models: batches with `Renderer`, and unchanged programs' after `install`.

Both need the `mujoco` package. Importing this one does not import it, since that loads OpenGL.
"""

import importlib
from typing import TYPE_CHECKING

from kiln.mujoco._standin import install

if TYPE_CHECKING:
    from kiln.mujoco._renderer import Renderer
else:

    def __getattr__(name: str) -> object:
        if name != "Renderer":
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        # This names a MuJoCo that is too old, before another module misses something in it.
        importlib.import_module("kiln.mujoco._versions")
        from kiln.mujoco._renderer import Renderer  # noqa: PLC0415

        return Renderer


__all__ = ["Renderer", "install"]
