"""What takes the place of every kind of GL context."""

import contextlib
import threading
from collections.abc import Callable, Iterator

from kiln.mujoco._standin._framebuffer import Framebuffer


class GLContext:
    """Holds no resources. It tells an `MjrContext` its device, and `mjr_rectangle` its target."""

    def __init__(self, max_width: int, max_height: int, device_id: int = -1) -> None:
        self.device_id = device_id
        """As robosuite gives it; negative for any."""
        self.bound: Callable[[], Framebuffer | None] = lambda: None
        """A weak reference to the framebuffer that was last used while this was current."""

    def make_current(self) -> None:
        current.context = self

    @contextlib.contextmanager
    def as_current(self) -> Iterator[None]:
        previous = current.context
        self.make_current()
        try:
            yield
        finally:
            previous.make_current()

    def free(self) -> None:
        """Has nothing to free."""


class _Current(threading.local):
    """Each thread starts with a context, so a program need not make one."""

    def __init__(self) -> None:
        self.context = GLContext(0, 0)


current = _Current()
