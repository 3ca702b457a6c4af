"""Draws MuJoCo's models. Start from `Renderer`. It needs the `mujoco` package."""

from kiln.mujoco._renderer import Renderer

__all__ = ["Renderer"]
