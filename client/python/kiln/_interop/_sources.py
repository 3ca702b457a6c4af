"""Data that is given to Kiln: arrays, lists and other libraries' tensors."""

import math
from dataclasses import dataclass
from sys import modules
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from kiln import _native
from kiln._errors import Error, InvalidArgumentError
from kiln._interop import _dlpack
from kiln._layout import Layout

# What NumPy, DLPack or the CUDA array interface can read. No type could list all of that.
Data: TypeAlias = Any

_VALUES = (bool, int, float, complex, list, tuple, range)
# What Python's numbers become, by the kind that NumPy gives them.
_KERNEL_DTYPES = {"i": np.int32, "u": np.int32, "f": np.float32, "c": np.complex64}


@dataclass(frozen=True)
class GpuTensor:
    """Contiguous memory on one of this process's GPUs, which is valid while `owner` lives."""

    backend: str
    ordinal: int
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    owner: object

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


Source: TypeAlias = NDArray[Any] | GpuTensor


def layout_of(source: Source) -> Layout:
    return Layout(source.shape, source.dtype)


def is_plain_array(data: object) -> bool:
    """Whether its bytes are its values, in order."""
    return isinstance(data, np.ndarray) and data.flags.c_contiguous and not data.dtype.hasobject


def to_source(data: Data, dtype: np.dtype[Any] | None, *, on_stream: bool = False) -> Source:
    """Python's own numbers and lists become `dtype`. Whatever has a dtype keeps it.

    A GPU's tensor that a stream is to copy, `on_stream`, is taken with no work on any other.
    """
    if isinstance(data, np.ndarray | np.generic):
        return np.asarray(data, order="C")
    try:
        if isinstance(data, _VALUES):
            return _from_values(data, dtype)
        return _on_stream(data) if on_stream else _from_tensor(_made_plain(data))
    except Error:
        raise
    except (BufferError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        wanted = "an array" if dtype is None else dtype
        raise InvalidArgumentError(
            f"cannot read the {type(data).__name__} as {wanted}: {error}"
        ) from error


def to_kernel_source(data: Data) -> Source:
    """The same where no dtype is asked for: Python's own numbers become 32 bits wide."""
    source = to_source(data, None)
    first = data
    while isinstance(first, list | tuple) and first:
        first = first[0]
    is_pythons = isinstance(first, _VALUES) and not isinstance(first, np.generic)
    if not is_pythons or isinstance(source, GpuTensor) or source.dtype.kind not in _KERNEL_DTYPES:
        return source
    try:
        return convert(source, _KERNEL_DTYPES[source.dtype.kind])
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{error}: give a dtype") from None


def _from_values(values: Data, dtype: np.dtype[Any] | None) -> NDArray[Any]:
    if dtype is None:
        return np.array(values)
    if not dtype.names:
        return convert(np.array(values), dtype)
    _check_fields(np.array(values, _widened(dtype)), dtype)
    return np.array(values, dtype)


def _widened(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The same fields, with room for any real number in those that hold one."""
    item = dtype.base
    if item.names:
        return np.dtype(([(name, _widened(item[name])) for name in item.names], dtype.shape))
    return np.dtype((np.longdouble, dtype.shape)) if item.kind in "biuf" else dtype


def _check_fields(wide: NDArray[Any], dtype: np.dtype[Any]) -> None:
    """NumPy would cut off a fraction in a record without a word."""
    if not dtype.names:
        convert(wide, dtype)
    for name in dtype.names or ():
        _check_fields(wide[name], dtype[name].base)


def convert(array: NDArray[Any], dtype: DTypeLike) -> NDArray[Any]:
    """Floats may be rounded, but no value may overflow or lose its fraction."""
    dtype = np.dtype(dtype)
    if array.dtype == dtype:
        return array
    if array.dtype.kind not in "biuf" + ("c" if dtype.kind == "c" else "") or dtype.kind == "V":
        raise InvalidArgumentError(f"{array.dtype} cannot be converted to {dtype}")
    with np.errstate(all="ignore"):
        converted = array.astype(dtype, order="C")
    lost = np.isinf(converted) & ~np.isinf(array) if dtype.kind in "fc" else converted != array
    if lost.any():
        raise InvalidArgumentError(f"{dtype} cannot hold {array[lost].flat[0]}")
    return converted


def host_array(
    name: str, data: Data, dtype: DTypeLike, *shapes: tuple[int | str, ...]
) -> NDArray[Any]:
    """`data` as `dtype`, if it has one of `shapes`, in which a name stands for any size."""
    source = to_source(data, None)
    if isinstance(source, GpuTensor):
        raise InvalidArgumentError(f"{name} must be in host memory, not on a GPU")
    if not any(_fits(source.shape, shape) for shape in shapes):
        wanted = " or ".join(str(shape).replace("'", "") for shape in shapes)
        raise InvalidArgumentError(f"{name} have shape {wanted}, not {source.shape}")
    try:
        return convert(source, dtype)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{name}: {error}") from None


def optional_floats(name: str, data: Data, shape: tuple[int, ...]) -> NDArray[Any] | None:
    return None if data is None else host_array(name, data, np.float32, shape)


def _fits(shape: tuple[int, ...], pattern: tuple[int | str, ...]) -> bool:
    return len(shape) == len(pattern) and all(
        isinstance(wanted, str) or size == wanted
        for size, wanted in zip(shape, pattern, strict=True)
    )


def _made_plain(data: Data) -> Data:
    """The same values, contiguous and outside of autograd, for the libraries that we know."""
    if (torch := modules.get("torch")) and isinstance(data, torch.Tensor):
        return data.detach().resolve_conj().resolve_neg().contiguous()
    if (cupy := modules.get("cupy")) and isinstance(data, cupy.ndarray):
        return data if data.flags.c_contiguous else data.copy(order="C")
    return data


def _is_warps(data: Data) -> bool:
    """Warp keeps a CUDA array's interface ready, but builds each DLPack capsule slowly, in Python.

    That interface gives bfloat16 as uint16, so those are left to DLPack.
    """
    if not type(data).__module__.startswith("warp."):
        return False
    interface = getattr(data, "__cuda_array_interface__", None)
    return interface is not None and interface["typestr"] != "<u2"


def _on_stream(data: Data) -> Source:
    if isinstance(data, GpuTensor):
        return data
    if (torch := modules.get("torch")) and isinstance(data, torch.Tensor):
        data = data.detach()
    has_device = hasattr(data, "__dlpack_device__")
    if has_device and int(data.__dlpack_device__()[0]) not in _dlpack.BACKENDS:
        return _from_tensor(data)
    if hasattr(data, "__cuda_array_interface__"):
        return _from_cuda_array(data)
    return _from_gpu_dlpack(data, stream=_dlpack.UNORDERED) if has_device else _from_tensor(data)


def to_destination(data: Data) -> Source:
    """The memory of an array or a tensor, for a stream to write."""
    source = to_source(data, None, on_stream=True)
    if isinstance(source, GpuTensor):
        return source
    # Whatever had to be converted, or made contiguous, is a copy.
    if not source.flags.writeable or (source.flags.owndata and source is not data):
        raise InvalidArgumentError(
            f"the {type(data).__name__} is not an array that is contiguous and writable"
        )
    return source


def _from_tensor(data: Data) -> Source:
    has_dlpack = hasattr(data, "__dlpack__")
    if (not has_dlpack and hasattr(data, "__cuda_array_interface__")) or _is_warps(data):
        return _from_cuda_array(data)
    if has_dlpack and int(data.__dlpack_device__()[0]) in _dlpack.BACKENDS:
        try:
            return _from_gpu_dlpack(data)
        except BufferError:  # Such as for a structured dtype, or off the current device.
            if not hasattr(data, "__cuda_array_interface__"):
                raise
            return _from_cuda_array(data)
    if not hasattr(data, "__array__") and not hasattr(data, "__array_interface__"):
        try:
            data = memoryview(data)  # NumPy would take bytes for one string.
        except TypeError:
            if has_dlpack:
                data = np.from_dlpack(data)
    return np.asarray(data, order="C")


def _from_gpu_dlpack(data: Data, **order: int) -> GpuTensor:
    # A write names no stream, because it waits for all of this process's work on the GPU.
    try:
        capsule = data.__dlpack__(max_version=(1, 0), **order)
    except TypeError:  # It is from before DLPack 1.
        capsule = data.__dlpack__(**order)
    tensor = _native.read_capsule(capsule)
    layout = _dlpack.layout_of(tensor)
    _check_contiguous(layout, tensor.strides)
    kind, ordinal = tensor.device
    backend = _dlpack.BACKENDS[kind]
    return GpuTensor(backend, ordinal, tensor.address, layout.shape, layout.dtype, capsule)


def _from_cuda_array(data: Data) -> Source:
    interface = data.__cuda_array_interface__
    dtype = np.dtype(interface["typestr"])
    if dtype.kind == "V" and "descr" in interface:
        dtype = np.lib.format.descr_to_dtype(interface["descr"])
    layout = Layout(tuple(interface["shape"]), dtype)
    if interface.get("mask") is not None:
        raise InvalidArgumentError("the tensor has a mask, which a buffer cannot hold")
    if layout.nbytes == 0:
        return np.empty(layout.shape, dtype)
    _check_contiguous(layout, [step / dtype.itemsize for step in interface.get("strides") or ()])
    address, _ = interface["data"]
    return GpuTensor(*_gpu_of(data, address), address, layout.shape, dtype, data)


def _gpu_of(data: Data, address: int) -> tuple[str, int]:
    """Its back end and ordinal. CUDA's array interface has neither, and serves ROCm too."""
    if hasattr(data, "__dlpack_device__"):
        kind, ordinal = map(int, data.__dlpack_device__())
        if kind in _dlpack.BACKENDS:
            return _dlpack.BACKENDS[kind], ordinal
    if (found := _native.cuda_device_of(address)) is None:
        raise InvalidArgumentError(f"the tensor's address, {address:#x}, is on no CUDA device")
    return _dlpack.BACKENDS[_dlpack.CUDA_DEVICE_TYPE], found


def _check_contiguous(layout: Layout, strides: list[int] | list[float]) -> None:
    if not layout.is_contiguous(strides):
        raise InvalidArgumentError(
            f"the GPU tensor ({layout}, strides {strides}) is not contiguous: copy it first"
        )
