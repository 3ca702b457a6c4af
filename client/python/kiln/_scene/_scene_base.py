"""What a scene keeps track of as things are added to it."""

import contextlib
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

from kiln import _native, layouts
from kiln._core._callbacks import WeakCallbacks
from kiln._core._resource import Resource, object_name
from kiln._core._session_base import SessionBase
from kiln._scene._material import Material
from kiln._scene._read_log import ReadLog, bits
from kiln._scene._scene_part import Instance
from kiln._scene._world_buffer import WorldBuffer

Added = TypeVar("Added")

_FIELDS = {
    "material_parameters": layouts.fields(layouts.MATERIAL_PARAMETERS),
    "lights": layouts.fields(layouts.LIGHT_PARAMETERS),
    "classic_surfaces": layouts.fields(layouts.CLASSIC_SURFACE),
    "sparse_poses": layouts.fields(layouts.SPARSE_POSE),
}
_NOT_OF_INSTANCES = ("material_parameters", "lights", "sparse_poses", "poses")


class SceneBase(Resource[_native.Scene]):
    """A `Scene`, less its public calls. It keeps the per-world buffers in step with additions."""

    def __init__(self, session: SessionBase, native: _native.Scene, label: str) -> None:
        super().__init__(session, native, object_name("scene", label))
        self._world_buffers: dict[str, WorldBuffer] = {}
        self._on_widen: WeakCallbacks[[]] = WeakCallbacks()
        self._reads: defaultdict[str, ReadLog] = defaultdict(ReadLog)
        # Those that it has been given, and whether `index_of` has fixed the column of each.
        self._has_index: weakref.WeakKeyDictionary[Material, bool] = weakref.WeakKeyDictionary()

    def _world_buffer(self, name: str, columns: int = 0) -> WorldBuffer:
        """With at least these `columns`; or if that is 0, the scene's capacity."""
        buffer = self._world_buffers.get(name)
        if buffer is not None and (not buffer._may_be_outgrown or 0 < columns <= buffer.shape[1]):
            return buffer
        shape = None if buffer is None else buffer.shape
        if buffer is not None and buffer._exported is not None:
            # It holds a view for as long as it lives, which only its consumers should decide.
            self._world_buffers.pop(name, None)
            buffer = None
        if buffer is None:
            array = self._native.world_array(name, columns)
            made = WorldBuffer(self._session, array, _FIELDS.get(name, {}), self._reads[name])
            buffer = self._world_buffers.setdefault(name, made)
        elif buffer._held is not None:
            buffer._follow(lambda: self._native.world_array(name, columns))
        if columns:
            buffer._may_be_outgrown = True
        if shape not in (None, buffer.shape):
            self._on_widen.call()
        return buffer

    def _new_instances(self, added: list[_native.Instance]) -> list[Instance]:
        for name, reads in list(self._reads.items()):
            if name not in _NOT_OF_INSTANCES:
                reads.note_new_things(each.index for each in added)
        return [Instance(self._session, each) for each in added]

    @contextlib.contextmanager
    def _noting_new_materials(self, material: Material | None) -> Iterator[None]:
        """Around a call that may give a column to `material`, or if that is None, to a model's.

        The daemon does not say which columns it gave, but they start afresh in every world.
        """
        table = self._world_buffers.get("material_parameters")
        reads = self._reads["material_parameters"]
        has_column = material is not None and self._has_index.setdefault(material, False)
        needless = has_column or not reads
        if needless or table is None or table.released or self._session._is_capturing:
            yield
            return
        self._session.wait()  # A write on another stream must not pass for a new material.
        before = table[:1]._peek()
        yield
        changed = (bits(table[:1]._peek()) != bits(before)).any(axis=(0, 2))
        reads.note_new_things(np.flatnonzero(changed).tolist())

    def _add_atomically(self, add: Callable[[_native.Addition], Added]) -> Added:
        """Gives what `add` gives. If a signal's handler raises first, nothing stays."""
        addition = _native.Addition()
        try:
            added = add(addition)
            self._note_addition()
        except BaseException:
            addition.withdraw()
            raise
        # Python runs no handler while it returns from one function to another.
        return added

    def _note_addition(self) -> None:
        for buffer in list(self._world_buffers.values()):
            buffer._note_addition()
