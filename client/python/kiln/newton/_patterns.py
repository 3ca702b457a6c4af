"""Choosing one of a model's cameras, sites or bodies in each world, as Newton's sensors do."""

import fnmatch
import re
import reprlib
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import extend
from kiln.newton import _columns
from kiln.newton._columns import Indices

Pattern: TypeAlias = str | re.Pattern[str] | int | Sequence[str] | Sequence[int]


def one_in_each_world(
    noun: str,
    pattern: Pattern,
    labels: Sequence[str],
    item_world: Indices,
    worlds: int,
    *,
    among: Indices | None = None,
) -> NDArray[np.int32]:
    """Each world's item that matches, or `NONE`. Some world must have one, and none two."""
    candidates = np.arange(len(labels)) if among is None else among
    found = _matches(noun, pattern, labels, candidates)
    if not found.size:
        known = list(dict.fromkeys(labels[each] for each in candidates.tolist()))
        raise kiln.InvalidArgumentError(
            f"the model has no {noun} {pattern!r}; it has {reprlib.repr(known)}"
        )
    table = _columns.arrange(item_world[found], worlds).of(found)
    counts = (table != _columns.NONE).sum(axis=1)
    if counts[world := counts.argmax()] > 1:
        names = [labels[each] for each in table[world] if each != _columns.NONE]
        raise kiln.InvalidArgumentError(
            f"{noun}={reprlib.repr(pattern)} must choose one in each world, but in world {world} "
            f"it matches {reprlib.repr(names)}"
        )
    chosen: NDArray[np.int32] = table.max(axis=1)
    return chosen


def _matches(noun: str, pattern: Pattern, labels: Sequence[str], candidates: Indices) -> Indices:
    is_list = isinstance(pattern, list | tuple | range | np.ndarray)
    parts: list[Any] = [*cast(Iterable[Any], pattern)] if is_list else [pattern]
    if all(isinstance(part, int | np.integer) for part in parts):
        numbers = np.unique([extend.integer(f"a {noun}", part) for part in parts]).astype(np.int64)
        if (unknown := np.setdiff1d(numbers, candidates)).size:
            raise kiln.InvalidArgumentError(f"the model has no {noun} with the index {unknown[0]}")
        return numbers
    if all(isinstance(part, str) for part in parts):
        pattern = re.compile("|".join(map(fnmatch.translate, parts)))
    if not isinstance(pattern, re.Pattern):
        raise extend.refusal(noun, "globs of labels, a regular expression or indices", pattern)
    return np.array([each for each in candidates if pattern.fullmatch(labels[each])], np.int64)
