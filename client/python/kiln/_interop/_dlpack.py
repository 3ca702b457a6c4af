"""DLPack's names for devices and types."""

from typing import Any, TypeAlias

import numpy as np

from kiln import _native
from kiln._errors import ExportError, InvalidArgumentError
from kiln._layout import Layout

Device: TypeAlias = tuple[int, int]

HOST: Device = (1, 0)
CUDA_DEVICE_TYPE = 2
# In place of a stream: neither side is to order anything.
UNORDERED = -1
# By the device type of each kind of GPU memory.
BACKENDS = _native.gpu_backends()

_CODES = {"i": 0, "u": 1, "f": 2, "c": 5, "b": 6}
# Each as its code, bits and lanes.
_TYPES: dict[np.dtype[Any], tuple[int, int, int]] = {
    dtype: (_CODES[dtype.kind], 8 * dtype.itemsize, 1) for dtype in map(np.dtype, "?bhilBHILefdFD")
}
_DTYPES = {described: dtype for dtype, described in _TYPES.items()}


def check_exportable(name: str, layout: Layout) -> None:
    if layout.dtype not in _TYPES:
        raise ExportError(f"{name} holds {layout.dtype}, which DLPack cannot describe")


def describe(address: int, device: Device, layout: Layout) -> _native.Tensor:
    return _native.Tensor(address, device, _TYPES[layout.dtype], layout.shape, layout.strides)


def layout_of(tensor: _native.Tensor) -> Layout:
    if tensor.dtype not in _DTYPES:
        code, bits, lanes = tensor.dtype
        raise InvalidArgumentError(
            f"NumPy has no dtype for the tensor's (DLPack's code {code}, {lanes} x {bits} bits): "
            "convert the tensor first"
        )
    return Layout(tuple(tensor.shape), _DTYPES[tensor.dtype])
