"""Keys that stand for content."""

import hashlib
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln import _checks

Part = NDArray[Any] | np.generic | bytes | bytearray | memoryview | str | int | float | None


def digest(*parts: Part) -> bytes:
    """16 bytes that stand for all of `parts`, as a key of `Session.shared_mesh` and its like.

    It runs at about the speed of memory, and is no defence against someone who seeks a collision.

    Args:
        parts: NumPy arrays, whose dtypes and shapes count and whose strides do not; bytes; text;
            numbers, where 1 differs from 1.0; and None.
    """
    state = hashlib.sha1(usedforsecurity=False)
    for part in parts:
        for piece in _pieces(part):
            state.update(memoryview(piece).nbytes.to_bytes(8, "little"))
            state.update(piece)
    return state.digest()[:16]


def _pieces(part: Part) -> Iterator[Any]:
    """What kind of thing it is, and then its bytes."""
    if isinstance(part, np.bool_ | np.integer | np.float16 | np.float32 | np.float64):
        part = part.item()
    if isinstance(part, str):
        yield from (b"text", part.encode(errors="surrogatepass"))
    elif isinstance(part, bytes | bytearray):
        yield from (b"bytes", part)
    elif isinstance(part, memoryview):
        yield from (b"bytes", part if part.c_contiguous else part.tobytes())
    elif isinstance(part, int):
        yield from (b"integer", hex(part).encode())
    elif isinstance(part, float):
        yield from (b"float", part.hex().encode())
    elif part is None:
        yield from (b"none", b"")
    elif isinstance(part, np.ndarray | np.generic) and not part.dtype.hasobject:
        yield f"array {part.dtype.descr} {part.shape}".encode()
        yield np.ascontiguousarray(part).reshape(-1).view(np.uint8)
    else:
        raise _checks.refusal("digest", "arrays of numbers, bytes, text, numbers and None", part)
