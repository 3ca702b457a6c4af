"""Follows the model's fields, which mjlab's events and its users write in place."""

import torch
import warp as wp

from kiln.mujoco import Renderer


class ModelFields:
    streamed: dict[str, wp.array]
    """Those with a row for each world that `enqueue` takes. `follow` looks after the rest."""

    def __init__(self, renderer: Renderer, model: object, data: object) -> None:
        """`model` and `data` are MuJoCo Warp's."""
        self._renderer, self._data = renderer, data
        streamable, others = renderer.fields_of(model, data)
        worlds = renderer.scene.worlds
        self.streamed = {
            name: array
            for name, array in streamable.items()
            if worlds > 1 and array.shape[0] == worlds and array.ndim > 1
        }
        self._watched = others | {n: a for n, a in streamable.items() if n not in self.streamed}
        self._bytes = [wp.to_torch(a).reshape(-1).view(torch.uint8) for a in self._watched.values()]
        self._last: torch.Tensor | None = None

    def follow(self) -> None:
        """Updates the renderer if any of the others has changed. The data must have its poses."""
        now = torch.cat(self._bytes)
        if self._last is None or not torch.equal(now, self._last):
            self._renderer.update(self._data, self._watched)
            self._last = now
