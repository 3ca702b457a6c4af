"""Keeps a scene in step with the model's fields, whatever fails."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence

import kiln
from kiln.mujoco._batch import Batch
from kiln.mujoco._fields import Struct
from kiln.mujoco._part import Part
from kiln.mujoco._world_mask import WorldMask


class Updater:
    """A change of the batch either takes effect as a whole, or raises and is rolled back."""

    batch: Batch

    def __init__(self, batch: Batch, parts: Sequence[Part], all_worlds: WorldMask) -> None:
        self.batch = batch
        self._parts = parts
        self._all_worlds = all_worlds
        # Those that may show something other than the batch.
        self._stale: list[Part] = []

    @contextlib.contextmanager
    def transaction(self, model: Struct, worlds: WorldMask) -> Iterator[Batch]:
        """Applies `model`'s fields. They stay if the block, which must wait for them, ends well."""
        changed = self.batch.changed(model, worlds)
        self._stale = [part for part in self._parts if part.differs(self.batch, changed)]
        try:
            for part in self._stale:
                part.apply(changed, worlds)
            yield changed
        except BaseException:
            # After a fault this fails too, and is left to `resume`.
            with contextlib.suppress(kiln.Error):
                self.roll_back()
            raise
        self.batch, self._stale = changed, []

    def follow(self, buffers: Mapping[str, kiln.Buffer]) -> None:
        """From now on, these fields are what streams write to these buffers."""
        self.batch = self.batch.held_in(buffers, self._all_worlds)

    def apply_again(self, names: Sequence[str]) -> None:
        """Checks those fields, and applies the parts that read them, to all worlds."""
        for name in names:
            self.batch.check_on_device(name, self._all_worlds)
        for part in self._parts:
            if not set(names).isdisjoint(part.fields):
                part.apply(self.batch, self._all_worlds)

    def roll_back(self) -> None:
        """Undoes what is left of a change that failed. It must come before the next."""
        if self._stale:
            for part in self._stale:
                part.apply(self.batch, self._all_worlds)
            self.batch.checks.wait()
            self._stale = []
