"""MuJoCo's classic look: what its OpenGL renderer takes from a model and from an `MjvScene`."""

from kiln.mujoco._classic.drawing import Drawing
from kiln.mujoco._classic.scene_renderer import SceneRenderer

__all__ = ["Drawing", "SceneRenderer"]
