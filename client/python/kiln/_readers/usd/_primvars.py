"""The primvars of a prim, with those that it inherits."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pxr import Usd, UsdGeom

from kiln._readers.usd._model import LossError


class Primvar(NamedTuple):
    interpolation: str
    values: NDArray[np.float32]
    """`[elements, components]`, with its indices undone."""

    def is_even(self) -> bool:
        return self.interpolation == "constant" or bool((self.values == self.values[0]).all())


Inherited = tuple[tuple[str, tuple[float, ...]], ...]
"""Constant primvars by name, as part of a key."""


def array_of(value: Any) -> NDArray[np.float32] | None:  # noqa: ANN401
    """None unless it is one or more numbers or vectors."""
    array = np.asarray(() if value is None else value)
    if array.size == 0 or array.dtype.kind not in "biuf":
        return None
    is_list = type(value).__name__.endswith("Array")
    return array.reshape(len(array) if is_list else 1, -1).astype(np.float32, copy=False)


class Primvars:
    def __init__(self, prim: Usd.Prim, time: Usd.TimeCode, inherited: Inherited) -> None:
        self._time = time
        self._inherited = dict(inherited)
        self.own = {
            primvar.GetPrimvarName(): primvar
            for primvar in UsdGeom.PrimvarsAPI(prim).GetPrimvarsWithAuthoredValues()
        }

    def get(self, name: str) -> Primvar | None:
        primvar = self.own.get(name)
        if primvar is None or (values := array_of(primvar.Get(self._time))) is None:
            value = self._inherited.get(name)
            return None if value is None else Primvar("constant", np.array([value], np.float32))
        if indices := primvar.GetIndices(self._time):
            indices = np.asarray(indices)
            if indices.min() < 0 or indices.max() >= len(values):
                raise LossError(f"an index of its primvar {name!r} is not below {len(values)}")
            values = values[indices]
        return Primvar(primvar.GetInterpolation(), values)

    def uvs(self, name: str) -> Primvar | None:
        """If it has none of that name, then the first that it has."""
        others = (n for n, p in self.own.items() if p.GetTypeName().role == "TextureCoordinate")
        return next(filter(None, map(self.get, [name, "st", *others])), None)

    def for_children(self) -> Inherited:
        values = dict(self._inherited)
        for name, primvar in self.own.items():
            is_constant = primvar.GetInterpolation() == "constant"
            if (
                is_constant
                and (array := array_of(primvar.ComputeFlattened(self._time))) is not None
            ):
                values[name] = tuple(array[0].tolist())
        return tuple(sorted(values.items()))
