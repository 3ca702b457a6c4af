"""The stand-in beside MuJoCo's OpenGL renderer, in unchanged programs."""
