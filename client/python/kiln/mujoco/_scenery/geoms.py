"""Geoms of which the fixed ones have no columns in per-world buffers, until their looks differ."""

import enum
from collections.abc import Iterable, Sequence

import numpy as np

from kiln.mujoco import _versions
from kiln.mujoco._batch import Batch
from kiln.mujoco._bodies import NONE
from kiln.mujoco._geoms import OF_KERNEL, Added, Geoms, Variant, Variants
from kiln.mujoco._part import Context
from kiln.mujoco._scenery.scene import MOST_SPARE_BYTES
from kiln.mujoco._world_mask import WorldMask

_UNCOVERED = (
    ", which fails if a stream is the first to change the size or the look of a fixed geom: give "
    "update such a model once"
)


class Cover(enum.IntEnum):
    """What the fixed geoms have columns for. Each has all that the one before has."""

    NOTHING = 0
    LOOKS = 1
    SHAPES = 2


# About what that takes for a geom in a world. A sensor keeps a shape that may differ in each.
_COVER_BYTES = {Cover.LOOKS: 82, Cover.SHAPES: 500}


def _cover_for(field: str) -> Cover:
    return Cover.SHAPES if field == "geom_size" else Cover.LOOKS


class SceneryGeoms(Geoms):
    """The fixed geoms come after the others, so that narrow buffers leave out just those."""

    def __init__(self, context: Context, batch: Batch) -> None:
        self._first = batch
        self._is_fixed = context.scene.numbering.of_geoms == NONE
        self._cover = Cover.NOTHING
        # The keys of the instances that were added for fixed geoms, and that show the first batch.
        self._resting: set[int] = set()
        model, materials = context.model, batch.first["geom_matid"][self._is_fixed]
        is_used = np.isin(np.arange(model.nmat), materials)
        self._textures = set(_versions.color_textures(model)[is_used].tolist()) - {NONE}
        self._watched = context.device.upload(geom=self._is_fixed, mat=is_used)
        super().__init__(context, batch)

    def _add_first(self, batch: Batch, variants: Sequence[Variant]) -> None:
        self._resting = {each.key for each in variants if self._is_fixed[each.geom]}
        super()._add_first(batch, sorted(variants, key=lambda each: each.key in self._resting))

    def _apply_first(self, batch: Batch) -> None:
        self._cover = Cover.LOOKS
        super()._apply_first(batch)

    def _followed(self) -> list[Added]:
        resting = () if self._cover else self._resting
        return [each for key, each in self._added.items() if key not in resting]

    def _shaped(self) -> list[Added]:
        resting = () if self._cover == Cover.SHAPES else self._resting
        return [each for key, each in self._added.items() if key not in resting]

    def apply(self, batch: Batch, worlds: WorldMask) -> None:
        if self._context.device.is_recording:
            self._compare(batch)
        elif self._widen(self._compare(batch)):
            worlds = self._context.all_worlds
        super().apply(batch, worlds)

    def catch_up(self, batch: Batch) -> bool:
        """Widens for fields that a stream is about to apply, and says whether it had to."""
        if has_widened := self._widen(self._compare(batch)):
            super().apply(batch, self._context.all_worlds)
        return has_widened

    def make_room(self, fields: Iterable[str]) -> bool:
        """Widens for any values of these, if that takes little memory. Says whether it did."""
        cover = max((_cover_for(f) for f in fields if f in OF_KERNEL), default=Cover.NOTHING)
        places = self._context.scene.worlds * len(self._resting)
        affordable = [c for c, size in _COVER_BYTES.items() if places * size <= MOST_SPARE_BYTES]
        return self._widen(min(cover, max(affordable, default=Cover.NOTHING)))

    def _follow_variants(self, batch: Batch, variants: Variants) -> bool:
        # A geom may then need several instances, and only a body moves them together.
        self._context.scene.bodies_of([each.geom for each in variants.other_than(self._added)])
        resting = [self._added[key].variant for key in self._resting]
        geoms, cover = [each.geom for each in resting], Cover.NOTHING
        is_shown = variants.keys[:, geoms] == [each.key for each in resting]
        firsts = self._first.assets[0].textures
        if not is_shown.all() or any(
            assets.textures[t] is not firsts[t]
            for assets in set(batch.assets)
            for t in self._textures
        ):
            cover = Cover.LOOKS
        shapes = np.array([*variants.shapes, None], object)[variants.shape_of_geoms[:, geoms]]
        if (is_shown & (shapes != np.array([each.shape for each in resting], object))).any():
            cover = Cover.SHAPES
        return self._widen(cover) | super()._follow_variants(batch, variants)

    def _compare(self, batch: Batch) -> Cover:
        """What the batch needs, for which it waits. In a recording, a need fails the launch."""
        device, first = self._context.device, self._first
        names = [n for n in OF_KERNEL if _cover_for(n) > self._cover and batch.differs(first, [n])]
        if not names:
            return Cover.NOTHING
        needs = device.empty
        if not device.is_recording:
            needs = device.session.buffer(shape=len(Cover), dtype=np.uint8)
        for name in names:
            values = batch.on_device([name])[name]
            args: dict[str, object] = {"values": values, "first": first.on_device([name])[name]}
            args |= {"watched": self._watched[name.partition("_")[0]]}
            args |= {"needs": needs, "need": int(_cover_for(name))}
            is_words = first.first[name].itemsize == np.dtype(np.uint32).itemsize
            entry = "compare_words" if is_words else "compare_flags"
            threads = values.nbytes // first.first[name].itemsize
            device.dispatch("scenery.slang", entry, threads, args, _UNCOVERED, label=name)
        found = [] if device.is_recording else np.flatnonzero(needs.numpy()).tolist()
        return Cover(max(found, default=0))

    def _widen(self, cover: Cover) -> bool:
        """If it finds no memory, all stays as it was."""
        if cover <= self._cover:
            return False
        everything = list(self._added.values())
        shaped = everything if cover == Cover.SHAPES else self._shaped()
        self._buffers(self._extent_of(everything, shaped), self._context.all_worlds)
        self._cover, self._tables_batch = cover, None
        return True
