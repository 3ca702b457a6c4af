"""Finds and checks the arrays of a simulator's data or model."""

import functools
import math
import operator
from collections.abc import Collection, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import extend
from kiln.extend import GpuTensor, Source

# MuJoCo's, MuJoCo Warp's or MJX's data or model; a list of MuJoCo's; or arrays by their names.
Struct = Any


class Layout(NamedTuple):
    """An array's, or that of one world's row of it."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any] = np.dtype(np.float32)

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def find(struct: Struct, names: Iterable[str]) -> dict[str, kiln.Data]:
    """Those of the named arrays that `struct` has. A name may be a path: "vis.map.znear"."""
    if isinstance(struct, list | tuple):
        return {name: _stacked(struct, name) for name in present(struct, names)}
    if isinstance(struct, Mapping):
        return {name: array for name in names if (array := struct.get(name)) is not None}
    # MJX keeps some arrays apart, and warns if they are read through their struct.
    apart = getattr(struct, "_impl", None)
    return {
        name: array
        for name in names
        if (array := getattr(apart, name, None)) is not None
        or (array := getattr(struct, name, None)) is not None
        or ("." in name and (array := _at_path(struct, name)) is not None)
    }


def present(struct: Struct, names: Iterable[str]) -> Collection[str]:
    """Those of `names` that it has. Of a list, this reads only the first item."""
    if isinstance(struct, list | tuple):
        return [name for name in names if struct and _at_path(struct[0], name) is not None]
    return find(struct, names)


def _at_path(struct: Struct, path: str) -> kiln.Data:
    return functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), struct)


def _stacked(structs: Iterable[Struct], name: str) -> kiln.Data:
    try:
        return np.array(list(map(operator.attrgetter(name), structs)))
    except (AttributeError, ValueError):
        raise kiln.InvalidArgumentError(
            f"the list's items do not all have {name} in one shape"
        ) from None


def checked_layout(name: str, source: Source, row: Layout, worlds: int) -> Layout:
    """`[worlds or 1, ...]` of `row`'s dtype, to which only the host's arrays are converted."""
    shape, dtype = row
    given = source.shape
    if name.endswith("xmat") and given[-2:] == (3, 3):
        given = (*given[:-2], 9)
    if given not in (shape, (1, *shape), (worlds, *shape)):
        raise kiln.InvalidArgumentError(
            f"{name} has the shape {source.shape}, but the renderer's model and worlds need "
            f"{(worlds, *shape)}, or {shape} for all worlds, even if only some are chosen"
        )
    converts = not isinstance(source, GpuTensor) and source.dtype.kind in "biuf"
    if source.dtype != dtype and not converts:
        raise kiln.InvalidArgumentError(f"{name} holds {source.dtype}, not {dtype}")
    return Layout((1, *shape) if given == shape else given, dtype)


def converted(name: str, array: NDArray[Any], layout: Layout) -> NDArray[Any]:
    """`layout` is what `checked_layout` gave for it."""
    try:
        return extend.convert(array, layout.dtype).reshape(layout.shape)
    except kiln.InvalidArgumentError as error:
        raise kiln.InvalidArgumentError(f"{name}: {error}") from None
