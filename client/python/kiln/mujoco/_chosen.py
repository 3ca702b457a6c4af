"""The worlds that an update is for."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln._buffer import Buffer
from kiln._errors import InvalidArgumentError
from kiln._layout import Layout
from kiln._session import Session
from kiln._sources import Data
from kiln._worlds import select
from kiln.mujoco._fields import Holder


class Chosen:
    """All of a renderer's `count` worlds, or those that a `worlds=` argument names."""

    argument: dict[str, object]
    """For a kernel: `Worlds`, as batch.slang has it."""

    def __init__(self, session: Session, count: int, worlds: Data = None) -> None:
        self._count = count
        self._selection = select(
            session, "the renderer", count, worlds=worlds, mask=None, indices=None
        )
        if self._selection is None:
            mask = session.buffer(shape=0, dtype=np.uint8)
        else:
            layout = Layout.checked(count, np.uint8)
            mask = Buffer(session, self._selection.mask(None), layout, "worlds")
        self.argument = {"count": count, "mask": mask}

    @property
    def is_empty(self) -> bool:
        """Whether the host knows that no world is chosen."""
        listed = self._selection.listed if self._selection else None
        return listed is not None and not listed.size

    def spread(self, holder: Holder) -> Holder:
        """A list with an item for each chosen world becomes one with an item for every world."""
        selection = self._selection
        if selection is None or selection.listed is None or not isinstance(holder, list | tuple):
            return holder
        if len(holder) == len(selection.listed) > 1:
            selection.check_one_order()
            by_world = dict(zip(selection.listed.tolist(), holder, strict=True))
            return [by_world.get(world, holder[0]) for world in range(self._count)]
        if len(holder) not in (1, len(selection.listed), self._count):
            raise InvalidArgumentError(
                f"with these worlds, the renderer takes a list of {self._count} or "
                f"{len(selection.listed)}, not {len(holder)}"
            )
        return holder

    def first_fault(self, faulty: NDArray[np.bool]) -> tuple[Any, ...] | None:
        """The first true index of `[worlds or 1, ...]` that is known to be in a chosen world."""
        if not np.count_nonzero(faulty):  # Every step asks, and this is far quicker than a search.
            return None
        found = np.argwhere(faulty)
        if self._selection and len(faulty) == self._count:
            listed = self._selection.listed
            found = found[np.isin(found[:, 0], () if listed is None else listed)]
        return tuple(found[0]) if len(found) else None
