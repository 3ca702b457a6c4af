"""Holds Kiln's stand-in to MuJoCo's own OpenGL renderer, in the packages that people run."""
