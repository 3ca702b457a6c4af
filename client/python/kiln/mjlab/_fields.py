"""Follows the model's fields, which mjlab's events and its users write in place."""

import itertools
import operator
from collections.abc import Iterable

import torch
import warp as wp
from mjlab.sim.sim_data import WarpBridge

from kiln.mjlab import _kernels
from kiln.mujoco import Renderer


class Writes:
    """Tells with no wait whether arrays were written through mjlab's tensors, as PyTorch counts."""

    def __init__(self, bridge: WarpBridge, names: Iterable[str]) -> None:
        with torch.inference_mode(mode=False):  # A tensor that is made in that mode counts nothing.
            self._tensors = [operator.attrgetter(name)(bridge)._tensor for name in names]
        self._can_count = not any(each.is_inference() for each in self._tensors)
        self._counts: list[int] | None = None

    def are_new(self) -> bool:
        """Since the last `note`, or if there was none."""
        return not self._can_count or self._count() != self._counts

    def note(self) -> None:
        self._counts = self._count() if self._can_count else None

    def _count(self) -> list[int]:
        return [each._version for each in self._tensors]


class ModelFields:
    streamed: dict[str, wp.array]
    """Those with a row for each world that `enqueue` takes. `follow` looks after the rest."""

    def __init__(self, renderer: Renderer, model: WarpBridge, data: WarpBridge) -> None:
        self._renderer, self._data = renderer, data.struct
        streamable, others = renderer.fields_of(model.struct, data.struct)
        worlds = renderer.scene.worlds
        self.streamed = {
            name: array
            for name, array in streamable.items()
            if worlds > 1 and array.shape[0] == worlds and array.ndim > 1
        }
        self._watched = others | {n: a for n, a in streamable.items() if n not in self.streamed}
        self._bytes = [wp.to_torch(a).reshape(-1).view(torch.uint8) for a in self._watched.values()]
        with torch.inference_mode(mode=False):  # It is written both in that mode and out of it.
            self._kept, self._is_applied = torch.cat(self._bytes), False

        kept = wp.from_torch(self._kept)
        addresses = [each.data_ptr() for each in self._bytes]
        starts = list(itertools.accumulate(map(len, self._bytes), initial=0))
        self._differs = wp.zeros(1, int, kept.device)
        self._arguments = [
            wp.array(addresses, wp.uint64, device=kept.device),
            wp.array(starts, int, device=kept.device),
            kept,
            self._differs,
        ]
        self._comparison = wp.launch(
            _kernels.compare_bytes, len(kept), self._arguments, device=kept.device, record_cmd=True
        )

    def follow(self) -> None:
        """Updates the renderer if any of the others has changed. The data must have its poses.

        It waits for the device, since nothing on the host shows that a kernel has written one.
        """
        self._comparison.launch()
        if self._differs.numpy()[0] or not self._is_applied:
            self._renderer.update(self._data, self._watched)
            self._kept.copy_(torch.cat(self._bytes))
            self._differs.zero_()
            self._is_applied = True


class Scenery:
    """Has the host make room for what mjlab's tensors change of fixed geoms, as no replay can."""

    def __init__(
        self, renderer: Renderer, model: WarpBridge, data: WarpBridge, fields: ModelFields
    ) -> None:
        self._renderer, self._data = renderer, data.struct
        self._looks = {n: a for n, a in fields.streamed.items() if n.startswith(("geom_", "mat_"))}
        poses = [name for name in renderer.arrays_of(data.struct) if name.startswith("geom_")]
        self._writes = Writes(model, self._looks), Writes(data, poses)

    def follow(self) -> None:
        if any(each.are_new() for each in self._writes):
            self._renderer.enqueue(self._data, None, model=self._looks, sensors=())
            for each in self._writes:
                each.note()
