"""The buffers through which a scene's worlds differ."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING

import numpy as np

from kiln import _native
from kiln._buffer import Buffer
from kiln._layout import Layout

if TYPE_CHECKING:
    from kiln._session import Session


class WorldBuffer(Buffer):
    """A value for each instance, material or light of each world. See `Scene`.

    Its second axis is the scene's room for them, which is usually more than are in use. So `write`
    also takes data with a shorter second axis, and leaves the rest as it is.
    """

    fields: Mapping[str, slice]
    """Where each parameter lies along the last axis, if it holds several."""

    def __init__(
        self, session: "Session", array: _native.Array, fields: Mapping[str, slice]
    ) -> None:
        layout = Layout.checked(array.shape, array.dtype)
        super().__init__(session, array.buffer(), layout, array.name)
        self.fields = MappingProxyType(fields)

    def _check_takes(self, data: Layout, *, whole: bool) -> None:
        dtype = self.dtype if data.dtype == np.bool_ and self.dtype == np.uint8 else data.dtype
        shape = data.shape
        # Data that is refused for its rows keeps its shape, for the message.
        has_rows = len(shape) > 1 and (data.rows == self._layout.rows or not whole)
        if has_rows and shape[1] < self.shape[1] and shape[2:] == self.shape[2:]:
            shape = (data.rows, *self.shape[1:])
        super()._check_takes(Layout(shape, dtype), whole=whole)
