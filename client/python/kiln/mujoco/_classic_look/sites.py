"""A model's sites."""

from collections.abc import Container, Mapping, Sequence

import mujoco
import numpy as np

import kiln
from kiln.mujoco import _versions
from kiln.mujoco._batch import Batch
from kiln.mujoco._classic_look.groups import in_groups
from kiln.mujoco._classic_look.slots import GeomSlots
from kiln.mujoco._classic_look.surfaces import MATERIAL_FIELDS, Surfaced
from kiln.mujoco._device import NEEDS_KINEMATICS
from kiln.mujoco._fields import Layout
from kiln.mujoco._part import Context, Mover
from kiln.mujoco._world_mask import WorldMask

_SITE_ARRAYS = ("site_xpos", "site_xquat", "site_xmat")
_OF_KERNEL = ("site_type", "site_size", "site_rgba", "site_matid")
# As sites.slang has it.
_SITE = np.dtype(
    [("id", "u4"), ("slot", "u4"), ("mesh_position", "f4", 3), ("mesh_rotation", "f4", 9)]
)


def site_arrays(model: mujoco.MjModel, has: Container[str]) -> dict[str, Layout]:
    """What `sites_argument` needs of data that `has` "site_xquat" or not."""
    name, size = ("site_xquat", 4) if "site_xquat" in has else ("site_xmat", 9)
    shapes = {"site_xpos": (model.nsite, 3), name: (model.nsite, size)}
    return {name: Layout(shape) for name, shape in shapes.items() if model.nsite}


def sites_argument(context: Context, arrays: Mapping[str, kiln.Buffer]) -> dict[str, object]:
    """For a kernel: classic_geoms.slang's `Sites`."""
    buffers = {name: arrays.get(name, context.device.empty) for name in _SITE_ARRAYS}
    return {"count": context.model.nsite, **buffers}


class Sites(Surfaced, Mover):
    fields = (*_OF_KERNEL, "site_group", *MATERIAL_FIELDS)
    fixed = ("site_dataid",)
    optional = ("site_xquat",)

    def __init__(
        self, context: Context, batch: Batch, slots: GeomSlots, groups: Sequence[int]
    ) -> None:
        super().__init__(context)
        self._slots, self._groups = slots, groups
        ids = np.arange(context.model.nsite if groups else 0)
        self._mesh_ids = batch.first["site_dataid"][ids].tolist()
        drawn = np.zeros(len(ids), _SITE)
        drawn["id"], drawn["slot"] = ids, slots.reserve(mujoco.mjtObj.mjOBJ_SITE, ids)
        for site, mesh in zip(drawn, self._mesh_ids, strict=True):
            site["mesh_position"], site["mesh_rotation"] = _versions.site_mesh_frame(
                context.model, mesh
            )
        self._drawn = context.device.upload(drawn=drawn)

    def __bool__(self) -> bool:
        return bool(self._mesh_ids)

    def apply(self, batch: Batch, worlds: WorldMask) -> None:
        context, device = self._context, self._context.device
        if not self:
            return
        are_shown = in_groups(batch.on_host("site_group"), self._groups)
        meshes = np.full((len(batch.assets), len(self._mesh_ids)), -1, np.int32)
        for at in np.flatnonzero(np.greater_equal(self._mesh_ids, 0)):
            shapes = [assets.meshes[self._mesh_ids[at]] for assets in batch.assets]
            context.shapes.load(shapes)
            index_of = {
                shape: context.scene.index_of(context.shapes[shape]) for shape in set(shapes)
            }
            meshes[:, at] = [index_of[shape] for shape in shapes]
        args = {"worlds": worlds.argument, "count": context.model.nsite, **self._drawn}
        args |= {"materials": self._materials(batch), "geoms": self._slots.buffer}
        args |= batch.on_device(_OF_KERNEL) | device.upload(meshes=meshes, are_shown=are_shown)
        device.dispatch("sites.slang", "apply_sites", worlds.count * len(self._mesh_ids), args)

    def arrays(self, has: Container[str]) -> Mapping[str, Layout]:
        return site_arrays(self._context.model, has)

    def move(
        self, _batch: Batch, arrays: Mapping[str, kiln.Buffer], worlds: WorldMask, /
    ) -> kiln.Ticket | None:
        args = {"worlds": worlds.argument, "geoms": self._slots.buffer, **self._drawn}
        args["sites"] = sites_argument(self._context, arrays)
        threads = worlds.count * len(self._mesh_ids)
        return self._context.device.dispatch(
            "sites.slang", "move_sites", threads, args, NEEDS_KINEMATICS
        )
