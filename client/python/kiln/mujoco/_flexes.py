"""A model's flexes, as MuJoCo Warp colours them."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco._batch import Batch
from kiln.mujoco._flex_shapes import CABLE, FlexShapes, outline_of
from kiln.mujoco._part import Columns, Context, Part, Preview
from kiln.mujoco._world_mask import WorldMask


class _Added(NamedTuple):
    instances: list[kiln.Instance]
    material: kiln.Material


class Flexes(Part):
    """Adds each flex to a scene once some world draws it.

    A flex has its own colour, whatever the materials of its elements are.
    """

    fields = ("flex_rgba", "flex_group")

    def __init__(self, context: Context, batch: Batch, shapes: FlexShapes) -> None:
        super().__init__(context)
        self._shapes = shapes
        self._added: dict[int, _Added] = {}
        if first := self._missing(batch):
            preview = Preview(context, len(first))
            instances = [(flex, i, i) for i, flex in enumerate(first)]
            self._dispatch(batch, 1, instances, preview.args)
            added = list(map(self._add, first, preview.materials(batch)))
            hidden = [each.index for at in preview.hidden() for each in added[at].instances]
            context.visibility.hide(hidden)
            if preview.needs_buffers:
                self.apply(batch, context.all_worlds)

    def _are_shown(self, batch: Batch) -> NDArray[np.bool_]:
        return self._context.draws(batch.on_host("flex_group"))

    def _missing(self, batch: Batch) -> list[int]:
        needed = np.flatnonzero(self._are_shown(batch).any(axis=0)).tolist()
        return [flex for flex in needed if flex not in self._added]

    def _add(self, flex: int, material: kiln.Material) -> _Added:
        model, scene = self._context.model, self._context.scene
        if model.flex_dim[flex] == CABLE:
            instances = self._shapes.add_cable(flex, scene.add_capsule, material)
        else:
            instances = self._shapes.add_mesh(flex, outline_of(model, flex), material)
        self._added[flex] = _Added(instances, material)
        return self._added[flex]

    def apply(self, batch: Batch, worlds: WorldMask) -> None:
        context, scene = self._context, self._context.scene
        for flex in self._missing(batch):
            self._add(flex, context.materials.make_plain())
            worlds = context.all_worlds
        instances = [
            (flex, instance.index, material)
            for flex, added in self._added.items()
            for material in [scene.index_of(added.material)]
            for instance in added.instances
        ]
        if instances:
            columns = Columns.holding([each[1:] for each in instances])
            self._dispatch(batch, scene.worlds, instances, context.surface_args(worlds, columns))

    def _dispatch(
        self,
        batch: Batch,
        worlds: int,
        instances: Sequence[tuple[int, int, int]],
        args: Mapping[str, object],
    ) -> None:
        model, device = self._context.model, self._context.device
        args = {**args, "geoms": model.ngeom, "flexes": model.nflex}
        args |= batch.on_device(["flex_rgba"])
        args |= device.upload(instances=np.array(instances, "i4"), are_shown=self._are_shown(batch))
        device.dispatch("flexes.slang", "apply_flexes", worlds * len(instances), args)
