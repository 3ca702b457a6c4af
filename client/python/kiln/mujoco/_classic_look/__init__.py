"""The look of MuJoCo's OpenGL renderer, for a batch of worlds.

Kernels here do for each world what `mjv_updateScene` does with its default options. The rules of
drawing are the classic camera's, and the assets and settings are `_classic`'s.
"""

from kiln.mujoco._classic_look.look import Classic

__all__ = ["Classic"]
