"""A model's skins, as meshes that deform."""

from collections.abc import Container, Mapping
from typing import Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln.mujoco import _labels
from kiln.mujoco._batch import Batch
from kiln.mujoco._classic_look.deformables import Deformables, Piece
from kiln.mujoco._classic_look.surfaces import MATERIAL_FIELDS
from kiln.mujoco._device import NEEDS_KINEMATICS
from kiln.mujoco._fields import Layout
from kiln.mujoco._flex_shapes import fans
from kiln.mujoco._part import Context, Mover
from kiln.mujoco._world_mask import WorldMask

# As skins.slang has it. A dispatch refuses a dtype that differs.
_WEIGHT = np.dtype([("body", "u4"), ("share", "f4"), ("position", "f4", 3)])


class Skins(Deformables, Mover):
    fields = ("skin_rgba", "skin_matid", "skin_group", *MATERIAL_FIELDS)
    move_fields = ("skin_inflate",)
    fixed = (
        *("skin_vert", "skin_face", "skin_texcoord", "skin_bonebodyid"),
        *("skin_bonebindpos", "skin_bonebindquat", "skin_bonevertweight"),
    )
    _kind, _noun = mujoco.mjtObj.mjOBJ_SKIN, "skin"

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        # By each skin that has been added, the kernels' arguments that are its own.
        self._buffers: dict[int, dict[str, kiln.Buffer]] = {}

    def __bool__(self) -> bool:
        return bool(self._buffers)

    def _matids_and_radii(self, batch: Batch) -> tuple[kiln.Buffer, kiln.Buffer]:
        return batch.on_device(["skin_matid"])["skin_matid"], self._context.device.empty

    def _add(self, skin: int) -> list[Piece]:
        model, scene, device = self._context.model, self._context.scene, self._context.device
        count = model.skin_vertnum[skin]
        points = model.skin_vert[model.skin_vertadr[skin] :][:count]
        faces = model.skin_face[model.skin_faceadr[skin] :][: model.skin_facenum[skin]]
        first_uv = model.skin_texcoordadr[skin]
        uvs = model.skin_texcoord[first_uv:][:count] if first_uv >= 0 else None

        weights, ends = _weights(model, skin, points)
        edges, *spans = fans(faces, np.arange(count))
        vertices = np.column_stack([ends[:-1], ends[1:], *spans]).astype(np.uint32)
        # The mesh builds its tree around the shape that it is first given.
        positions = device.session.buffer(np.broadcast_to(points, (scene.worlds, count, 3)))
        buffers = device.upload(vertices=vertices, edges=edges.astype(np.uint32))
        buffers |= {"weights": device.session.buffer(weights), "positions": positions}
        buffers["bent"] = device.session.buffer(shape=positions.shape)

        material = self._context.materials.make_plain()
        mesh = device.session.mesh(positions, faces, uvs=uvs)
        label = _labels.first(model, self._kind) + skin
        instance = scene.add_mesh(mesh, label=label, material=material)
        self._buffers[skin] = buffers
        return [Piece([instance], material, skin, shows_texture=True)]

    def arrays(self, _has: Container[str], /) -> Mapping[str, Layout]:
        bodies = self._context.model.nbody
        return {"xpos": Layout((bodies, 3)), "xquat": Layout((bodies, 4))}

    def move(
        self, batch: Batch, arrays: Mapping[str, kiln.Buffer], worlds: WorldMask
    ) -> kiln.Ticket | None:
        model, device = self._context.model, self._context.device
        bodies = {"bodies": model.nbody, "xpos": arrays["xpos"], "xquat": arrays["xquat"]}
        skins = {"skins": model.nskin, **batch.on_device(self.move_fields)}
        for skin, own in self._buffers.items():
            threads = worlds.count * own["positions"].shape[1]
            common = {"worlds": worlds.argument, "vertices": own["vertices"], "bent": own["bent"]}
            args = common | bodies | {"weights": own["weights"]}
            device.dispatch("skins.slang", "bend", threads, args, NEEDS_KINEMATICS)
            args = (
                common
                | skins
                | {"skin": skin, "edges": own["edges"], "positions": own["positions"]}
            )
            ticket = device.dispatch("skins.slang", "inflate", threads, args)
        return ticket


def _weights(
    model: mujoco.MjModel, skin: int, points: NDArray[np.float32]
) -> tuple[NDArray[np.void], NDArray[Any]]:
    """Each vertex's bones, in the order of the vertices; and where each vertex's start, and end."""
    first, rotation = model.skin_boneadr[skin], np.empty(9)
    all_ids, all_weights = [], []
    for bone in range(first, first + model.skin_bonenum[skin]):
        start = model.skin_bonevertadr[bone]
        span = slice(start, start + model.skin_bonevertnum[bone])
        ids = model.skin_bonevertid[span]
        mujoco.mju_quat2Mat(rotation, model.skin_bonebindquat[bone].astype(float))
        weights = np.empty(len(ids), _WEIGHT)
        weights["body"] = model.skin_bonebodyid[bone]
        weights["share"] = model.skin_bonevertweight[span]
        weights["position"] = (points[ids] - model.skin_bonebindpos[bone]) @ rotation.reshape(3, 3)
        all_ids.append(ids)
        all_weights.append(weights)
    ids = np.concatenate(all_ids)
    order = np.argsort(ids, kind="stable")
    return np.concatenate(all_weights)[order], np.searchsorted(
        ids[order], np.arange(len(points) + 1)
    )
