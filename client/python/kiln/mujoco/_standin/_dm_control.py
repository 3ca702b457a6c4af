"""What changes in dm_control."""

import contextlib
import functools
import inspect
import threading
import weakref
from collections.abc import Iterator, Mapping
from types import ModuleType
from typing import Any

from kiln.mujoco._standin._gl import GLContext


def backend(_: ModuleType) -> Mapping[str, object]:
    """All that `dm_control._render` has."""
    from dm_control._render import base, executor  # noqa: PLC0415

    class Renderer(base.ContextBase):  # type: ignore[misc]
        """Any thread may use it, so it has none of its own, which a fork would lose."""

        def __init__(self, max_width: int, max_height: int) -> None:
            self._gl = GLContext(max_width, max_height)
            super().__init__(max_width, max_height, executor.PassthroughRenderExecutor)

        def make_current(self) -> object:
            self._gl.make_current()
            return self._render_executor.execution_context()

        def _do_nothing(self, *sizes: int) -> None:
            pass

        _platform_init = _platform_make_current = _platform_free = _do_nothing

    return {"Renderer": Renderer, "BACKEND": "kiln", "USING_GPU": True}


class _ScenePool:
    """What the engine has for its module `wrapper`. Within `reusing`, its scenes are reused."""

    def __init__(self, wrapper: ModuleType) -> None:
        self._wrapper = wrapper
        self._thread = threading.local()
        # By model, for as long as that lives. Threads that render at once each take their own.
        self._spares: weakref.WeakKeyDictionary[object, list[Any]] = weakref.WeakKeyDictionary()

    def __getattr__(self, name: str) -> object:
        return getattr(self._wrapper, name)

    @contextlib.contextmanager
    def reusing(self, model: object) -> Iterator[None]:
        """Has this thread's next scene be a spare one, and takes that back if all goes well."""
        spares = self._spares.setdefault(model, [])
        try:
            scene = spares.pop()
        except IndexError:
            scene = self._wrapper.MjvScene(model)
        # `mjv_updateScene` centres endless planes on the cameras that the scene had before.
        for eye in scene.camera:
            eye.pos.fill(0)
        self._thread.scene = scene
        try:
            yield
        finally:
            self._thread.scene = None
        spares.append(scene)

    def MjvScene(self, *arguments: object, **keywords: object) -> object:  # noqa: N802
        spare, self._thread.scene = getattr(self._thread, "scene", None), None
        return self._wrapper.MjvScene(*arguments, **keywords) if spare is None else spare


def reuse_scenes(engine: ModuleType) -> Mapping[str, object]:
    """`Physics.render` makes a scene for each picture, which takes far longer than the drawing.

    Only a `scene_callback` can see that scene, so the other calls share theirs.
    """
    wrapper, make_and_render = _ScenePool(engine.wrapper), engine.Physics.render
    place = list(inspect.signature(make_and_render).parameters).index("scene_callback") - 1

    @functools.wraps(make_and_render)
    def render(self: Any, *arguments: object, **keywords: object) -> object:  # noqa: ANN401
        if len(arguments) > place or keywords.get("scene_callback") is not None:
            return make_and_render(self, *arguments, **keywords)
        with wrapper.reusing(self.model):
            return make_and_render(self, *arguments, **keywords)

    engine.Physics.render = render
    return {"wrapper": wrapper}
