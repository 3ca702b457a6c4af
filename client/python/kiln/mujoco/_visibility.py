"""Hides what a model does not show, and leaves alone what the user has hidden."""

from collections.abc import Sequence

import numpy as np

import kiln
from kiln.mujoco._device import Device
from kiln.mujoco._scene import ModelScene


class Visibility:
    """Remembers which bytes of `scene.visible` the renderer cleared, since it sets only those."""

    translucent: kiln.Buffer
    """For each label, whether a kernel has shown its instances with an alpha under 1."""

    def __init__(self, device: Device, scene: ModelScene, labels: int) -> None:
        self._session = device.session
        self._scene = scene
        # `[instances, worlds]`, so that it grows at its end.
        self._cleared = device.empty
        self.translucent = device.session.buffer(shape=labels, dtype=np.uint8)

    def hide(self, instances: Sequence[int]) -> None:
        """In all worlds, as they are added."""
        if instances:
            visible, cleared = self._buffers(max(instances) + 1)
            shown, flags = visible.numpy(), cleared.numpy().reshape(-1, self._scene.worlds)
            shown[:, instances], flags[list(instances)] = 0, 1
            visible.write(shown)
            cleared.write(flags.ravel())

    def argument(self, instances: int) -> dict[str, object]:
        """For a kernel: visibility.slang's `Visibility`, of at least that many of the scene's."""
        return self.argument_of(*self._buffers(instances))

    def argument_of(self, visible: kiln.Buffer, cleared: kiln.Buffer) -> dict[str, object]:
        return {"visible": visible, "cleared": cleared, "translucent": self.translucent}

    def _buffers(self, instances: int) -> tuple[kiln.Buffer, kiln.Buffer]:
        # Widening has graphs recorded again, which come here too.
        visible = self._scene.narrow("visible", instances)
        session, old = self._session, self._cleared
        if old.nbytes < visible.nbytes:
            wider = session.buffer(shape=visible.nbytes, dtype=np.uint8, label="hidden geoms")
            if old.nbytes:
                session.copy(old, wider[: old.nbytes]).wait()  # A fault must not lose the flags.
            self._cleared = wider
        return visible, self._cleared
