"""A model's geoms, with what the classic look needs beyond their materials."""

from kiln.mujoco._assets import Asset
from kiln.mujoco._batch import Batch
from kiln.mujoco._classic_look.surfaces import MATERIAL_FIELDS, Surfaced
from kiln.mujoco._geoms import Geoms
from kiln.mujoco._part import Context
from kiln.mujoco._world_mask import WorldMask

_OF_KERNEL = ("geom_size", "geom_rbound", "geom_rgba", "geom_matid")


class ClassicGeoms(Geoms, Surfaced):
    fields = (*Geoms.fields, *_OF_KERNEL, *MATERIAL_FIELDS)

    def __init__(self, context: Context, batch: Batch) -> None:
        super().__init__(context, batch)
        # These are drawn in the order of their ids. Those that are added later are drawn before.
        self._in_order = len(self._added)
        self._finish(batch, context.all_worlds)

    def _repeats_as_given(self, _shape: Asset | None, /) -> bool:
        return True  # A classic camera fits a texture to its shape.

    def apply(self, batch: Batch, worlds: WorldMask) -> None:
        count = len(self._added)
        super().apply(batch, worlds)
        self._finish(batch, worlds if len(self._added) == count else self._context.all_worlds)

    def _finish(self, batch: Batch, worlds: WorldMask) -> None:
        if not self._added:
            return
        context, device = self._context, self._context.device
        args = {"worlds": worlds.argument, "geoms": context.model.ngeom}
        args |= {"materials": self._materials(batch), "surfaces": context.scene.classic_surfaces}
        args |= batch.on_device(_OF_KERNEL) | device.upload(instances=self._instances())
        args |= {"in_order": self._in_order, "states": self._tables.get("states", device.empty)}
        device.dispatch("geoms.slang", "finish_geoms", worlds.count * len(self._added), args)
