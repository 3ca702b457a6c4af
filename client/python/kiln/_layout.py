"""Shapes and dtypes, and the bytes that they stand for."""

import contextlib
import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, SupportsIndex, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kiln import _checks
from kiln._errors import InvalidArgumentError
from kiln._typing import Self

ShapeLike: TypeAlias = SupportsIndex | Iterable[SupportsIndex]


def to_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    """Refuses a dtype whose bytes would mean nothing to a kernel."""
    try:
        result = np.dtype(dtype)
    except (TypeError, ValueError):
        raise _checks.refusal("dtype", "a NumPy dtype", dtype) from None
    if result.hasobject or result.base.kind not in "biufcV" or not result.isnative:
        raise InvalidArgumentError(
            f"a buffer holds numbers or structures in this machine's byte order, not {result}"
        )
    return result


@dataclass(frozen=True)
class Layout:
    """Elements in C order, with no gaps. A row is one index of the first axis."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]

    @classmethod
    def checked(cls, shape: ShapeLike, dtype: DTypeLike) -> Self:
        element = to_dtype(dtype)
        sizes = shape if isinstance(shape, Iterable) else [shape]
        axes = [_checks.integer("each size of a shape", size, _checks.SIZE) for size in sizes]
        layout = cls((*axes, *element.shape), element.base)
        _checks.integer(f"the size in bytes of {layout}", layout.nbytes, _checks.SIZE)
        return layout

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @property
    def rows(self) -> int:
        return self.shape[0] if self.shape else 1

    @property
    def row_bytes(self) -> int:
        return math.prod(self.shape[1:]) * self.dtype.itemsize

    @property
    def strides(self) -> list[int]:
        """In elements."""
        return [math.prod(self.shape[axis + 1 :]) for axis in range(len(self.shape))]

    def is_contiguous(self, strides: Iterable[float]) -> bool:
        """Whether `strides`, in elements, put each element where this layout does."""
        axes = zip(self.shape, strides, self.strides, strict=False)
        return self.nbytes == 0 or all(size == 1 or got == wanted for size, got, wanted in axes)

    def check_rows(self, name: str, offset: int, count: int | None) -> tuple[int, int]:
        """The offset and size in bytes of `count` rows, or of all the rest, of object `name`."""
        offset = _checks.integer("an offset", offset, _checks.SIZE)
        rest = max(self.rows - offset, 0)
        count = rest if count is None else _checks.integer("count", count, _checks.SIZE)
        if offset + count > self.rows:
            raise InvalidArgumentError(
                f"{count} rows at offset {offset} exceed {name}, which is {self}", "OUT_OF_RANGE"
            )
        return offset * self.row_bytes, count * self.row_bytes

    def rows_of(self, name: str, rows: object) -> tuple[int, int]:
        """The first row and the count of a slice of object `name`, clipped as in NumPy."""
        if not self.shape:
            raise InvalidArgumentError(f"{name} is {self}, and has no axis to slice")
        with contextlib.suppress(TypeError):
            if isinstance(rows, slice) and rows.step in (None, 1):
                chosen = range(self.rows)[rows]
                return chosen.start, len(chosen)
        refusal = _checks.refusal(name, "a slice of its first axis, with no step", rows)
        raise InvalidArgumentError(f"{refusal}: for its values, index its .numpy()")

    def viewed_as(self, name: str, dtype: DTypeLike) -> "Layout":
        """The same bytes of object `name` as `dtype`. As in NumPy, only the last axis changes."""
        item = to_dtype(dtype)
        if item.itemsize == self.dtype.itemsize:
            return Layout.checked(self.shape, item)
        last_bytes = self.shape[-1] * self.dtype.itemsize if self.shape else self.nbytes
        if item.itemsize == 0 or last_bytes % item.itemsize:
            raise InvalidArgumentError(
                f"{name} is {self}, and the {last_bytes} bytes of its last axis are no whole "
                f"number of {item}, which has {item.itemsize}"
            )
        return Layout.checked((*self.shape[:-1], last_bytes // item.itemsize), item)

    def check_takes(self, name: str, data: "Layout", *, whole: bool) -> None:
        """Refuses `data` for object `name`, unless it has this layout, or at least such rows."""
        if data.dtype != self.dtype:
            is_records = data.dtype.names and not self.dtype.names
            advice = f'give its `.view("{self.dtype}")`' if is_records else "convert the data first"
            raise InvalidArgumentError(f"{name} holds {self.dtype}, not {data.dtype}: {advice}")
        same_rows = len(data.shape) == len(self.shape) and data.shape[1:] == self.shape[1:]
        if not same_rows or (whole and data.rows != self.rows):
            hint = ": give an offset for a part" if same_rows and data.rows < self.rows else ""
            raise InvalidArgumentError(f"{name} has shape {self.shape}, not {data.shape}{hint}")

    def check_same(self, name: str, data: "Layout") -> None:
        """Refuses `data` for object `name`, unless it has this layout."""
        if data != self:
            raise InvalidArgumentError(f"{name} is {self}, not {data}")

    def array_at(self, address: int, owner: object) -> NDArray[Any]:
        """An array over host memory, which keeps the memory's owner alive."""
        if self.nbytes == 0:
            return np.empty(self.shape, self.dtype)
        memory = np.asarray(_HostMemory(address, self.nbytes, owner))
        return memory.view(self.dtype).reshape(self.shape)

    def __str__(self) -> str:
        return f"{self.dtype} {list(self.shape)}"


class _HostMemory:
    def __init__(self, address: int, size_bytes: int, owner: object) -> None:
        self._owner = owner
        self.__array_interface__ = {
            "version": 3,
            "typestr": "|u1",
            "shape": (size_bytes,),
            "data": (address, False),
        }
