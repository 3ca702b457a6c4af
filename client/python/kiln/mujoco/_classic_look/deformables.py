"""What flexes and skins have in common."""

import abc
from typing import NamedTuple

import mujoco
import numpy as np

import kiln
from kiln.mujoco import _labels
from kiln.mujoco._batch import Batch
from kiln.mujoco._classic_look.surfaces import Surfaced
from kiln.mujoco._part import Columns, Context
from kiln.mujoco._world_mask import WorldMask


class Piece(NamedTuple):
    """As much of a flex or a skin as has one material."""

    instances: list[kiln.Instance]
    material: kiln.Material
    matid_index: int
    shows_texture: bool


class Deformables(Surfaced):
    """Adds each flex, or each skin, once some world draws it, and gives it its look."""

    _kind: mujoco.mjtObj
    _noun: str
    """With which its fields' names start."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._pieces: dict[int, list[Piece]] = {}

    @abc.abstractmethod
    def _add(self, index: int, /) -> list[Piece]: ...

    @abc.abstractmethod
    def _matids_and_radii(self, batch: Batch, /) -> tuple[kiln.Buffer, kiln.Buffer]:
        """As deformables.slang has them."""

    def apply(self, batch: Batch, worlds: WorldMask) -> None:
        context, scene, device = self._context, self._context.scene, self._context.device
        are_shown = context.draws(batch.on_host(f"{self._noun}_group"))
        for index in np.flatnonzero(are_shown.any(axis=0)).tolist()[::-1]:
            if index not in self._pieces:
                self._pieces[index] = self._add(index)
                worlds = context.all_worlds
        pieces = [
            (owner, piece.matid_index, piece.shows_texture, instance.index, material)
            for owner, owned in self._pieces.items()
            for piece in owned
            for material in [scene.index_of(piece.material)]
            for instance in piece.instances
        ]
        if not pieces:
            return
        (rgbas,) = batch.on_device([f"{self._noun}_rgba"]).values()
        matids, radii = self._matids_and_radii(batch)
        args = {
            "owners": are_shown.shape[1],
            "matid_count": batch.first[f"{self._noun}_matid"].size,
            "first_label": _labels.first(context.model, self._kind),
            "rgbas": rgbas,
            "matids": matids,
            "radii": radii,
            **device.upload(pieces=np.array(pieces, np.int32), are_shown=are_shown),
            "materials": self._materials(batch),
            "surfaces": scene.classic_surfaces,
        }
        args |= context.surface_args(worlds, Columns.holding([each[-2:] for each in pieces]))
        device.dispatch("deformables.slang", "apply_deformables", worlds.count * len(pieces), args)
