"""The attributes of a prim, with the primvars that it inherits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pxr import Usd

from kiln._readers.usd._model import LossError

Indices = NDArray[np.int64]
Inherited = tuple[tuple[str, tuple[float, ...]], ...]
"""Constant primvars by name, as part of a key."""


class Primvar(NamedTuple):
    interpolation: str
    values: NDArray[np.float32]
    """`[elements, components]`, with its indices undone."""

    def is_even(self) -> bool:
        return self.interpolation == "constant" or bool((self.values == self.values[0]).all())


class Attributes:
    """A call into USD costs more than a small mesh does, so it asks only for what is authored."""

    def __init__(self, prim: Usd.Prim, time: Usd.TimeCode, inherited: Inherited = ()) -> None:
        self.prim = prim
        self._time = time
        self._inherited = dict(inherited)
        self.names: list[str] = prim.GetAuthoredPropertyNames()
        self.primvar_names = [
            name.removeprefix("primvars:")
            for name in self.names
            if name.startswith("primvars:") and not name.endswith(":indices")
        ]

    def value(self, name: str, default: Any = None) -> Any:  # noqa: ANN401
        """`default` stands for its schema's own."""
        value = self.prim.GetAttribute(name).Get(self._time) if name in self.names else None
        return default if value is None else value

    def number(self, name: str) -> float:
        """Its own or its schema's, or else 0."""
        attribute = self.prim.GetAttribute(name)
        return float(attribute.Get(self._time) or 0) if attribute else 0

    def indices(self, name: str) -> Indices:
        return np.asarray(self.value(name, ()), np.int64)

    def array(self, name: str) -> NDArray[np.float32] | None:
        """As `[elements, components]`; None unless it is one or more numbers or vectors."""
        if (value := self.value(name)) is None:
            return None
        array = np.asarray(value)
        if array.size == 0 or array.dtype.kind not in "biuf":
            return None
        is_list = type(value).__name__.endswith("Array")
        return array.reshape(len(array) if is_list else 1, -1).astype(np.float32, copy=False)

    def points(self) -> NDArray[np.float32]:
        points = self.array("points")
        if points is not None and points.shape[1:] != (3,):
            raise LossError("its points do not have three coordinates")
        return np.zeros((0, 3), np.float32) if points is None else points

    def _interpolation(self, name: str, default: str) -> str:
        return str(self.prim.GetAttribute(name).GetMetadata("interpolation") or default)

    def primvar(self, name: str) -> Primvar | None:
        if (values := self.array(f"primvars:{name}")) is None:
            value = self._inherited.get(name)
            return None if value is None else Primvar("constant", np.array([value], np.float32))
        if len(indices := self.indices(f"primvars:{name}:indices")):
            if indices.min() < 0 or indices.max() >= len(values):
                raise LossError(f"an index of its primvar {name!r} is not below {len(values)}")
            values = values[indices]
        return Primvar(self._interpolation(f"primvars:{name}", "constant"), values)

    def primvar_or_attribute(self, name: str) -> Primvar | None:
        """For normals and widths, which may be either."""
        primvar = self.primvar(name)
        if primvar is None and (values := self.array(name)) is not None:
            return Primvar(self._interpolation(name, "vertex"), values)
        return primvar

    def uvs(self, name: str) -> Primvar | None:
        """If it has none of that name, then the first that it has."""
        if primvar := self.primvar(name):
            return primvar
        for other in sorted(self.primvar_names, key="st".__ne__):
            role = self.prim.GetAttribute(f"primvars:{other}").GetTypeName().role
            if other == "st" or role == "TextureCoordinate":
                return self.primvar(other)
        return None

    def for_children(self) -> Inherited:
        values = dict(self._inherited)
        for name in self.primvar_names:
            is_constant = self._interpolation(f"primvars:{name}", "constant") == "constant"
            if is_constant and (primvar := self.primvar(name)):
                values[name] = tuple(primvar.values[0].tolist())
        return tuple(sorted(values.items()))
