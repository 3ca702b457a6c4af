"""Textures, and the ways in which kernels sample them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from kiln import _checks, _native
from kiln._core._array import Array, ScratchArray, checked_source
from kiln._core._buffer import Buffer
from kiln._core._resource import Bindable, object_name
from kiln._core._session_base import SessionBase
from kiln._core._texels import ChannelType, Kind, Texels, texels_and_contents
from kiln._core._work import Stream, Submission, Ticket, native_stream, setup_stream, submission
from kiln._errors import InvalidArgumentError
from kiln._interop import _client_capture, _sources
from kiln._interop._sources import Data, Source
from kiln._layout import Layout, ShapeLike

Filter: TypeAlias = Literal["linear", "nearest"]
Address: TypeAlias = Literal["repeat", "clamp", "mirror", "border"]

_ALL_LEVELS = 0
_MOST_AXES = 3


class TextureView(Bindable[_native.Texture]):
    """An argument: a texture, which it keeps alive, with a sampler. See `Texture.view`."""

    def __init__(self, texture: "Texture", sampler: dict[str, Any], level: int) -> None:
        native = texture._native
        argument = native.sampled(sampler, level)
        super().__init__(texture._session, native, f"a view of {texture._name}", argument)
        self._texture = texture
        self._sampler = sampler
        self._level = level


class Texture(Bindable[_native.Texture]):
    """Texels that kernels sample, load and store. See `Session.texture`.

    Its calls work on one mip level, and with `layer=` on one layer of an array or one slice of a 3D
    texture. Those that return a `Ticket` are commands, as in `Session`.

    Each level follows the one before: a write, a copy or a kernel's store also makes the levels
    after it, as means of linear values, or of integers by picking one. A level, or a layer of one,
    stops following once it has been written itself, or given to a kernel's `RW` parameter.
    """

    label: str
    kind: Kind
    channel_type: ChannelType
    shape: tuple[int, ...]
    """Of its first level."""
    dtype: np.dtype[Any]
    levels: int
    uses_sampler_hardware: bool
    is_shared: bool
    """Whether it is from `Session.shared_texture`, so that nothing can write it."""

    def __init__(
        self, session: SessionBase, native: _native.Texture, texels: Texels, label: str
    ) -> None:
        super().__init__(session, native, object_name("texture", label), native.argument())
        self._texels = texels
        first = texels.layout_of(0)
        self.label = label
        self.kind, self.channel_type = texels.kind, texels.channel_type
        self.shape, self.dtype = first.shape, first.dtype
        self.levels = native.levels
        self.uses_sampler_hardware = native.uses_sampler_hardware
        self.is_shared = native.is_shared

    def shape_of(self, level: int) -> tuple[int, ...]:
        """Each level halves the sizes, rounding down. Layers and channels stay."""
        return self._texels.layout_of(self._checked_level(level)).shape

    def view(
        self,
        *,
        filter: Filter | None = None,  # noqa: A002 (its name in every client)
        mip_filter: Filter | None = None,
        address: Address | Sequence[Address] = "repeat",
        level: int = 0,
    ) -> TextureView:
        """An argument that says how a kernel sees the texture. The texture itself is the default.

        Args:
            filter: between texels; by default linear, or nearest for integers, which have no other.
            mip_filter: the same between levels.
            address: what lies outside, where "border" is zero: for all axes, or for x, y and z.
            level: the one that the kernel sees as its first, and that a `RW` parameter writes.
        """
        sampler = {
            "filter": filter,
            "mip_filter": mip_filter,
            "address": _address_of_each_axis(address),
        }
        return TextureView(self, sampler, self._checked_level(level))

    def write(
        self, data: Data, *, level: int = 0, layer: int | None = None, stream: Stream | None = None
    ) -> None:
        """As `Buffer.write`, for data of exactly the part's shape.

        The data passes through a new buffer. For steady work keep one, and use `copy_from`.
        """
        _client_capture.refuse("a write")
        part = self._subresource(level, layer)
        source = _sources.to_source(data, self.dtype)
        part.layout.check_same(part.name, _sources.layout_of(source))
        self._write(source, part, stream)

    def _write(self, source: Source, part: "_Subresource", stream: Stream | None) -> None:
        staged = ScratchArray.holding(self._session, source, stream, self.label)
        self._copy_in(staged, part, submission(stream, completes_write=True))

    def numpy(
        self, *, level: int = 0, layer: int | None = None, stream: Stream | None = None
    ) -> NDArray[Any]:
        """Waits for what the stream already holds, and gives a copy."""
        _client_capture.refuse("a read")
        part = self._subresource(level, layer)
        out = np.empty(part.layout.shape, self.dtype)
        self._native.read(out, (part.level, part.layer), native_stream(stream))
        return out

    def copy_from(
        self,
        source: Array,
        *,
        level: int = 0,
        layer: int | None = None,
        stream: Stream | None = None,
        timed: bool = False,
        label: str = "",
    ) -> Ticket:
        """Copies from a buffer, a slice or a frame's output, of the part's dtype and size."""
        _client_capture.refuse("a copy")
        part = self._subresource(level, layer)
        part.check_matches(checked_source(source))
        return self._copy_in(source, part, submission(stream, timed, label))

    def _copy_in(self, source: Array, part: "_Subresource", options: Submission) -> Ticket:
        span = (part.level, part.layer, source._offset_bytes)
        ticket = self._session._native.copy_to_texture(
            source._operand(), self._native, span, options
        )
        return Ticket(self._session, ticket)

    def copy_to(
        self,
        destination: Buffer,
        *,
        level: int = 0,
        layer: int | None = None,
        stream: Stream | None = None,
        timed: bool = False,
        label: str = "",
    ) -> Ticket:
        """Copies to a buffer or a slice, of the part's dtype and size."""
        _client_capture.refuse("a copy")
        part = self._subresource(level, layer)
        part.check_matches(_checks.instance("destination", destination, Buffer))
        span = (part.level, part.layer, destination._offset_bytes)
        options = submission(stream, timed, label)
        ticket = self._session._native.copy_from_texture(
            self._native, destination._native, span, options
        )
        return Ticket(self._session, ticket)

    def generate_mips(
        self, *, stream: Stream | None = None, timed: bool = False, label: str = ""
    ) -> Ticket:
        """Replaces the levels that were written with means of the first, which they then follow."""
        _client_capture.refuse("a dispatch")
        options = submission(stream, timed, label)
        ticket = self._session._native.generate_mips(self._native, options)
        return Ticket(self._session, ticket)

    def _as_map(self, *, srgb: bool) -> "Texture":
        """What a map samples, where an array in its place would be sRGB or would not."""
        return self

    def _checked_level(self, level: int) -> int:
        return _checks.integer(f"a level of {self._name}", level, range(self.levels))

    def _subresource(self, level: int, layer: int | None) -> "_Subresource":
        level = self._checked_level(level)
        name, layout = f"level {level} of {self._name}", self._texels.layout_of(level)
        if layer is None:
            return _Subresource(level, None, name, layout)
        if self.kind == "2d":
            raise InvalidArgumentError(f"{self._name} is 2D, and has no layers")
        layer = _checks.integer(f"a layer of {name}", layer, range(layout.rows))
        return _Subresource(
            level, layer, f"a layer of {name}", Layout(layout.shape[1:], layout.dtype)
        )

    def __repr__(self) -> str:
        return f"<kiln.Texture: {self._name}, {self.kind} {self.channel_type} {list(self.shape)}>"


@dataclass(frozen=True)
class _Subresource:
    """A level, or a layer of one, that the texture has."""

    level: int
    layer: int | None
    name: str
    layout: Layout

    def check_matches(self, array: Array) -> None:
        """Shapes may differ, since kernels see a buffer as flat."""
        if (array.dtype, array.nbytes) != (self.layout.dtype, self.layout.nbytes):
            raise InvalidArgumentError(
                f"{self.name} is {self.layout}, but {array._name} is {array._layout}"
            )


def texture(
    self: SessionBase,
    data: Data = None,
    *,
    shape: ShapeLike | None = None,
    kind: Kind = "2d",
    channel_type: ChannelType | None = None,
    levels: int | Literal["all"] = 1,
    bilinear_levels: bool = False,
    software_sampling: bool = False,
    label: str = "",
) -> Texture:
    """Makes a texture, which is zero but for its data.

    Args:
        data: an array, list or tensor for the first level, which every stream then finds.
        shape: of a texture without data: `[height, width]`, after the layers of an array or the
            depth of a 3D texture, and before an optional axis of 1, 2 or 4 channels.
        kind: "2d", "array" or "3d".
        channel_type: by default "unorm8" for uint8 data, else the data's dtype, else "float32".
            Data on the host is converted to the dtype that holds it, and never scaled.
        levels: how many mip levels, or "all", down to one texel. They follow the first.
        bilinear_levels: each is a bilinear sample of the one before, as OpenGL's drivers make it,
            and not the mean of all that it covers.
        software_sampling: saves the copy that sampler hardware needs, and each write refreshes.
        label: what errors call the texture.
    """
    texels, source = texels_and_contents(data, shape, kind, channel_type)
    options = texture_options(texels, levels, bilinear_levels, software_sampling, label)
    made = Texture(self, self._native.create_texture(options), texels, label)
    if source is not None:
        with setup_stream(self) as stream:
            made._write(source, made._subresource(0, None), stream)
    return made


def level_count(levels: int | Literal["all"]) -> int:
    """As the native module takes it."""
    return _ALL_LEVELS if levels == "all" else _checks.integer("levels", levels, _checks.UINT32[1:])


def texture_options(
    texels: Texels,
    levels: int | Literal["all"],
    bilinear_levels: bool,
    software_sampling: bool,
    label: str,
) -> dict[str, object]:
    """As the native module takes them."""
    return {
        **{axis: texels.size_along(axis) for axis in ("width", "height", "depth", "layers")},
        "levels": level_count(levels),
        "channel_type": texels.channel_type,
        "channels": math.prod(texels.channel_axis),
        "bilinear_levels": bilinear_levels,
        "software_sampling": software_sampling,
        "label": label,
    }


def _address_of_each_axis(address: Address | Sequence[Address]) -> list[Address]:
    given = [address] * _MOST_AXES if isinstance(address, str) else address
    if not isinstance(given, Sequence) or len(given) > _MOST_AXES:
        raise _checks.refusal("address", "a mode, or one for each of up to three axes", address)
    rest: list[Address] = ["repeat"] * (_MOST_AXES - len(given))
    return [*given, *rest]
