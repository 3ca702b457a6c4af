"""Keys that stand for content."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from kiln import _checks, _native

Part = NDArray[Any] | np.generic | bytes | bytearray | memoryview | str | int | float | None


def digest(*parts: Part) -> bytes:
    """16 bytes that stand for all of `parts`, as a key of `Session.shared_mesh` and its like.

    It runs at about the speed of memory, and is no defence against someone who seeks a collision.

    Args:
        parts: NumPy arrays, whose dtypes and shapes count and whose strides do not; bytes; text;
            numbers, where 1 differs from 1.0; and None.
    """
    return _native.digest([piece for part in parts for piece in _kind_and_bytes(part)])


def _kind_and_bytes(part: Part) -> tuple[bytes, object]:
    if isinstance(part, np.ndarray) and not (part.dtype.hasobject or hasattr(part, "mask")):
        dtype = part.dtype.descr if part.dtype.names else part.dtype.str
        content = np.ascontiguousarray(part).reshape(-1).view(np.uint8)
        return f"array {dtype} {part.shape}".encode(), content
    if isinstance(part, str):
        return b"text", part.encode(errors="surrogatepass")
    if isinstance(part, bytes | bytearray | memoryview):
        view = memoryview(part)
        return b"bytes", view if view.c_contiguous else view.tobytes()
    if isinstance(part, int | np.integer | np.bool_):
        return b"integer", hex(int(part)).encode()
    if isinstance(part, float | np.float32 | np.float16):
        return b"float", float(part).hex().encode()
    if part is None:
        return b"none", b""
    raise _checks.refusal("digest", "plain arrays, bytes, text, real numbers and None", part)
