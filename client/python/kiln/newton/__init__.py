"""Draws Newton's models. Start from `Renderer`. It needs the `newton` package."""

from kiln.newton._renderer import Renderer

__all__ = ["Renderer"]
