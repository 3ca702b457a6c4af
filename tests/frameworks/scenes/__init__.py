"""Small scenes, each for one feature of the classic look, drawn with `mujoco.Renderer`.

A scene is a function that yields variants of a model. The first is plain, and each of the others
is also judged on just the pixels in which it differs from that one.
"""

from collections.abc import Iterator

from tests.frameworks.scenes import cameras, decorations, lights, shapes, surfaces, textures
from tests.frameworks.view import View

SCENES = {
    scene.__name__: scene
    for module in (cameras, decorations, lights, shapes, surfaces, textures)
    for scene in module.SCENES
}


def play(name: str) -> Iterator[View]:
    for variant in SCENES[name]():
        yield from variant.play()
