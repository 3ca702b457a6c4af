"""What takes the place of every kind of GL context."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator

from kiln.mujoco._standin._framebuffer import Framebuffer


class GLContext:
    """Holds no resources. It tells an `MjrContext` its device, and `mjr_rectangle` its target."""

    # Destructors make contexts current at exit, when a module's own names may have gone.
    _thread = threading.local()

    def __init__(self, max_width: int, max_height: int, device_id: int = -1) -> None:
        self.device_id = device_id
        """As robosuite gives it; negative for any."""
        self.bound: Callable[[], Framebuffer | None] = lambda: None
        """A weak reference to the framebuffer that was last used while this was current."""

    @classmethod
    def current(cls) -> GLContext:
        """This thread's. It gets one if the program has made none."""
        context: GLContext | None = getattr(cls._thread, "context", None)
        if context is None:
            context = cls._thread.context = cls(0, 0)
        return context

    def make_current(self) -> None:
        self._thread.context = self

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        previous = self.current()
        self.make_current()
        try:
            yield
        finally:
            previous.make_current()

    def free(self) -> None:
        """Has nothing to free."""
