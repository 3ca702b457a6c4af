"""Follows the model's fields, which mjlab's events and its users write in place."""

import itertools
import operator
from collections.abc import Iterable

import torch
import warp as wp
from mjlab.sim.sim_data import WarpBridge

from kiln import extend
from kiln.mjlab import _kernels
from kiln.mujoco import Renderer

_UNCOUNTED = (
    "a field of the model was written other than through env.sim.model, so a frame has shown its "
    "old value; from now on each step waits to compare the fields"
)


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

    def __init__(
        self, renderer: Renderer, model: WarpBridge, data: WarpBridge, *, may_wait: bool
    ) -> None:
        """Unless it `may_wait`, it compares those only after a write that mjlab's tensors saw."""
        self._renderer, self._data, self._may_wait = renderer, data.struct, may_wait
        streamable, others = renderer.fields_of(model.struct, data.struct)
        worlds = renderer.scene.worlds
        self.streamed = {
            name: array
            for name, array in streamable.items()
            if worlds > 1 and array.shape[0] == worlds and array.ndim > 1
        }
        self._watched = others | {n: a for n, a in streamable.items() if n not in self.streamed}
        self._writes = Writes(model, self._watched)
        self._bytes = [wp.to_torch(a).reshape(-1).view(torch.uint8) for a in self._watched.values()]
        with torch.inference_mode(mode=False):  # It is written both in that mode and out of it.
            self._kept, self._is_applied = torch.cat(self._bytes), False

        kept = wp.from_torch(self._kept)
        addresses = [each.data_ptr() for each in self._bytes]
        starts = list(itertools.accumulate(map(len, self._bytes), initial=0))
        self._differs = wp.zeros(1, int, kept.device)
        self._comparison = [
            wp.array(addresses, wp.uint64, device=kept.device),
            wp.array(starts, int, device=kept.device),
            kept,
            self._differs,
        ]
        self._report = wp.zeros(1, int, "cpu", pinned=kept.device.is_cuda)
        self._reported = self._report.numpy()

    def follow(self) -> None:
        """Updates the renderer if any of the others has changed. The data must have its poses."""
        if not self._may_wait and self._reported[0]:
            self._may_wait = True
            extend.warn(_UNCOUNTED)
        if self._may_wait or self._writes.are_new():
            now = torch.cat(self._bytes)
            if not (self._is_applied and torch.equal(now, self._kept)):
                self._renderer.update(self._data, self._watched)
                self._kept.copy_(now)
                self._is_applied = True
            self._writes.note()

    def audit(self) -> None:
        """Has the device look for a change that `follow` has missed, for the next one to see."""
        if not self._may_wait:
            wp.launch(_kernels.compare_bytes, len(self._kept), self._comparison)
            wp.copy(self._report, self._differs)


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
