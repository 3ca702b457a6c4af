"""Refuses by name a value that Python itself works on. The native module checks all others."""

import contextlib
import operator
import reprlib
from collections.abc import Mapping, Sequence
from typing import SupportsIndex, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from kiln._errors import InvalidArgumentError

UINT32 = range(2**32)
UINT64 = range(2**64)
SIZE = range(2**63)

Key = TypeVar("Key")
Value = TypeVar("Value")
Kind = TypeVar("Kind")


def refusal(name: str, wanted: str, value: object) -> InvalidArgumentError:
    """The error to raise for argument `name`. `wanted` is such as "a list"."""
    return InvalidArgumentError(f"{name} takes {wanted}, not {reprlib.repr(value)}")


def integer(name: str, value: SupportsIndex, allowed: range = UINT32) -> int:
    """`value` as an int, if it is a whole number in `allowed`."""
    with contextlib.suppress(TypeError):
        if (whole := operator.index(value)) in allowed:
            return whole
    raise refusal(name, f"a whole number from {allowed[0]} to {allowed[-1]}", value)


def optional_integer(name: str, value: SupportsIndex | None, allowed: range = UINT32) -> int | None:
    return None if value is None else integer(name, value, allowed)


def floats(value: ArrayLike) -> NDArray[np.float64]:
    """What is not an array of numbers becomes a lone NaN, which has no list's shape."""
    try:
        return np.asarray(value, np.float64)
    except (TypeError, ValueError):
        return np.array(np.nan)


def numbers(name: str, value: ArrayLike, lengths: Sequence[int]) -> list[float]:
    """A list of one of `lengths`."""
    array = floats(value)
    if array.ndim == 1 and len(array) in lengths:
        return list(map(float, array))
    raise refusal(name, f"{' or '.join(map(str, lengths))} numbers", value)


def is_utf8(value: str) -> bool:
    return value.encode(errors="replace").decode() == value


def text(name: str, value: object) -> str:
    """None is empty."""
    if value is None:
        return ""
    if not isinstance(value, str):
        raise refusal(name, "text", value)
    if is_utf8(value):
        return value
    raise refusal(name, "text that UTF-8 can encode", value)


def choice(name: str, key: Key, choices: Mapping[Key, Value]) -> Value:
    """What the mapping `choices` has for `key`, which must be one of its names."""
    if isinstance(key, str) and key in choices:
        return choices[key]
    raise refusal(name, f"one of {', '.join(map(repr, choices))}", key)


def by_name(name: str, values: Mapping[str, Value] | None) -> dict[str, Value]:
    """None is empty."""
    if values is None:
        return {}
    if not isinstance(values, Mapping):
        raise refusal(name, "a mapping by name", values)
    return {text(f"a name in {name}", key): value for key, value in values.items()}


def sequence(name: str, values: Sequence[Value] | None) -> Sequence[Value]:
    """None is empty."""
    if values is None:
        return ()
    if not isinstance(values, Sequence) or isinstance(values, str):
        raise refusal(name, "a list", values)
    return values


def instance(name: str, value: object, kind: type[Kind]) -> Kind:
    """`value`, if it is of `kind`, which is one of Kiln's classes."""
    if isinstance(value, kind):
        return value
    raise refusal(name, f"a kiln.{kind.__name__}", value)


def camera_size(name: object, size: object) -> tuple[int, int]:
    """The width and the height that are given for the camera of that name."""
    if not isinstance(size, Sequence) or len(size) != 2:  # noqa: PLR2004
        raise refusal(f"the camera {name!r}", "a width and a height", size)
    width, height = (integer(f"a side of the camera {name!r}", s, range(1, 2**32)) for s in size)
    return width, height
