"""How a texture's texels appear as NumPy arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from kiln import _checks
from kiln._errors import InvalidArgumentError
from kiln._interop import _client_capture, _sources
from kiln._interop._sources import Data, Source
from kiln._layout import Layout, ShapeLike
from kiln._typing import Self

Kind: TypeAlias = Literal["2d", "array", "3d"]
ChannelType: TypeAlias = Literal[
    "unorm8", "srgb8", "float16", "float32", "uint8", "int8", "uint32", "int32"
]

_AXES: dict[Kind, tuple[str, ...]] = {
    "2d": ("height", "width"),
    "array": ("layers", "height", "width"),
    "3d": ("depth", "height", "width"),
}
# An array of some dtype has the first channel type that holds it.
_DTYPES: dict[ChannelType, np.dtype[Any]] = {
    "unorm8": np.dtype("u1"),
    "srgb8": np.dtype("u1"),
    "float16": np.dtype("f2"),
    "float32": np.dtype("f4"),
    "uint8": np.dtype("u1"),
    "int8": np.dtype("i1"),
    "uint32": np.dtype("u4"),
    "int32": np.dtype("i4"),
}
_CHANNELS = [(), (1,), (2,), (4,)]


@dataclass(frozen=True)
class Texels:
    """The first mip level of a texture."""

    kind: Kind
    channel_type: ChannelType
    sizes: tuple[int, ...]
    """Along the kind's axes."""
    channel_axis: tuple[int, ...]
    """Empty if its arrays have none."""

    @classmethod
    def checked(cls, kind: Kind, channel_type: ChannelType, shape: ShapeLike) -> Self:
        axes = _checks.choice("kind", kind, _AXES)
        shape = Layout.checked(shape, _checks.choice("channel_type", channel_type, _DTYPES)).shape
        sizes, channel_axis = shape[: len(axes)], shape[len(axes) :]
        if len(sizes) < len(axes) or channel_axis not in _CHANNELS:
            raise InvalidArgumentError(
                f"a texture of kind {kind!r} has shape [{', '.join(axes)}], which an axis of 1, 2 "
                f"or 4 channels may follow, not {list(shape)}"
            )
        for axis, size in zip(axes, sizes, strict=True):
            _checks.integer(f"a texture's {axis}", size, _checks.UINT32[1:])
        return cls(kind, channel_type, sizes, channel_axis)

    @classmethod
    def from_options(cls, options: Mapping[str, Any]) -> Self:
        """From the native module's. A single channel has no axis."""
        kind: Kind = "3d" if options["depth"] else "array" if options["layers"] else "2d"
        channel_axis = (options["channels"],) if options["channels"] > 1 else ()
        sizes = tuple(options[axis] for axis in _AXES[kind])
        return cls(kind, options["channel_type"], sizes, channel_axis)

    def size_along(self, axis: str) -> int:
        """0 if its kind has no such axis."""
        return dict(zip(_AXES[self.kind], self.sizes, strict=True)).get(axis, 0)

    def layout_of(self, level: int) -> Layout:
        sizes = [
            size if axis == "layers" else max(size >> level, 1)
            for axis, size in zip(_AXES[self.kind], self.sizes, strict=True)
        ]
        return Layout((*sizes, *self.channel_axis), _DTYPES[self.channel_type])


def texels_and_contents(
    data: Data, shape: ShapeLike | None, kind: Kind, channel_type: ChannelType | None
) -> tuple[Texels, Source | None]:
    """Of a new texture."""
    wanted = "float32" if channel_type is None else channel_type
    if data is None:
        if shape is None:
            raise InvalidArgumentError("a texture needs data or a shape")
        return Texels.checked(kind, wanted, shape), None

    _client_capture.refuse("a write")
    dtype = _checks.choice("channel_type", wanted, _DTYPES)
    source = _sources.to_source(data, dtype)
    if channel_type is None:
        channel_type = _channel_type_of(source.dtype)
    elif isinstance(source, np.ndarray):
        source = _sources.convert(source, dtype)
    texels = Texels.checked(kind, channel_type, source.shape if shape is None else shape)
    texels.layout_of(0).check_same("the new texture", _sources.layout_of(source))
    return texels, source


def _channel_type_of(dtype: np.dtype[Any]) -> ChannelType:
    for channel_type, held in _DTYPES.items():
        if held == dtype:
            return channel_type
    raise InvalidArgumentError(
        f"no texture holds {dtype}: convert the data, or give a channel_type"
    )
