"""A model's fields in every world, as a value that only a stream's copies change."""

from __future__ import annotations

import copy
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import mujoco
import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import extend
from kiln.extend import GpuTensor, Source
from kiln.mujoco import _assets, _fields, _ranges, _versions
from kiln.mujoco._assets import Arrays, Assets
from kiln.mujoco._device import Checks, Device, Staging
from kiln.mujoco._fields import Layout, Struct
from kiln.mujoco._ranges import Range
from kiln.mujoco._readback import Readback
from kiln.mujoco._world_mask import WorldMask

if TYPE_CHECKING:
    from typing_extensions import Self

# These size what the renderer has made, or cannot differ between a camera's worlds.
_FIXED = (
    *("mesh_vertadr", "mesh_vertnum", "mesh_faceadr", "mesh_facenum", "mesh_normaladr"),
    *("mesh_texcoordadr", "hfield_adr", "hfield_nrow", "hfield_ncol"),
    *("tex_type", "tex_adr", "tex_width", "tex_height", "tex_nchannel"),
    *("flex_dim", "flex_vertadr", "flex_vertnum", "flex_edge", "flex_elem", "flex_shell"),
    *("geom_bodyid", "cam_projection", "vis.map.znear", "vis.map.zfar"),
)
# These decide what the scene holds, so they are read back from a GPU.
_ON_HOST = (
    *("geom_type", "geom_group", "geom_castshadow", "geom_dataid", "flex_group"),
    *("skin_group", "site_group", "tendon_group", "tendon_limited"),
    *("light_type", "vis.headlight.active"),
    *("cam_fovy", "cam_sensorsize", "cam_intrinsic", "cam_distortion"),
    *_assets.FIELDS,
)


class _Value:
    """A field as `[worlds or 1, ...]`: on the host, on the device, or in both places."""

    def __init__(
        self,
        host: NDArray[Any] | None = None,
        buffer: kiln.Buffer | None = None,
        held_in: kiln.Buffer | None = None,
    ) -> None:
        self.host = host
        self.held_in = held_in
        self._buffer = buffer

    def buffer(self, device: Device, name: str) -> kiln.Buffer:
        if self._buffer is None:
            assert self.host is not None
            self._buffer = device.upload(**{name: self.host})[name]
        return self._buffer


class Batch:
    """The fields that are in force. The caller's arrays may change afterwards."""

    first: dict[str, NDArray[Any]]
    """The fields that the renderer was made with; but of assets, rely only on the layouts."""
    assets: tuple[Assets, ...]
    """For each world, or one for all."""
    checks: Checks
    """Those that kernels make of it."""

    def __init__(
        self,
        device: Device,
        model: mujoco.MjModel,
        names: Sequence[str],
        fixed: Sequence[str],
        textures: Container[int],
    ) -> None:
        """`names` may vary, as may the contents of meshes, height fields and these `textures`.

        A change to one of `fixed` is refused, as is one to what sizes any renderer's scene.
        """
        self._device = device
        self._fixed = (*_FIXED, *fixed)
        self._readback = Readback(device)
        self._ranges = _ranges.of(model)
        self.first = {
            name: _narrowed(_versions.field(model, name), copy=name not in _assets.FIELDS)
            for name in (*names, *_assets.FIELDS, *self._fixed)
        }
        # What a simulator or a user calls each of them.
        self._names = {_versions.installed_name(name): name for name in self.first}
        self.assets = (Assets.of(model, self.first, textures),)
        self.checks = Checks(device)
        self._values = self._first_values = {n: _Value(self.first[n][None]) for n in names}
        # The readback's version of a field that each world has, or that all have. 0 is for none.
        self._versions: dict[str, int | NDArray[np.int64]] = {}

    def on_host(self, name: str) -> NDArray[Any]:
        """`[worlds or 1, ...]`, of a field that decides what the scene holds."""
        array = self._values[name].host
        assert array is not None
        return array

    def known(self, name: str) -> NDArray[Any]:
        """`[worlds or 1, ...]`; or the first model's, while only the device has the field."""
        array = self._values[name].host
        return self.first[name][None] if array is None else array

    def on_device(self, names: Iterable[str]) -> dict[str, kiln.Buffer]:
        """A kernel's arguments. It calls "vis.headlight.active" `headlight_active`."""
        buffers = {name: self._values[name].buffer(self._device, name) for name in names}
        return {n.removeprefix("vis.").replace(".", "_"): each for n, each in buffers.items()}

    def differs(self, other: Self, names: Iterable[str]) -> bool:
        """Whether any of these fields may, which only the host's can be known not to."""
        return any(self._values[name] is not other._values[name] for name in names)

    def is_like(self, other: Self) -> bool:
        """Whether it is known to have the same fields and assets."""
        return self.assets is other.assets and not self.differs(other, self._values)

    def changed(self, model: Struct, worlds: WorldMask) -> Self:
        """With the fields that `model` has, in the chosen worlds.

        Its buffers hold their values, and have been checked, only after its `checks.wait`.
        """
        self._check_struct(model)
        is_list = isinstance(model, list | tuple)
        found = self._find(model, self.first.keys() - _assets.FIELDS if is_list else self.first)
        on_host, on_device, versions = self._read(found, worlds, self._readback)
        for name, version in versions.items():
            if self._has_version(name, version, worlds):
                del on_host[name]

        result: Self = copy.copy(self)
        result.checks = Checks(self._device)
        result._versions = self._versions | {
            name: self._versions_after(name, versions.get(name, 0), worlds)
            for name in (*on_host, *on_device, *(_assets.FIELDS if is_list else ()))
        }
        result._values = dict(self._values)
        for name, array in on_host.items():
            if name not in _assets.FIELDS:
                self._check_on_host(name, array, worlds)
            if name in self._values:
                result._values[name] = self._merged(name, _Value(array), worlds)
        for name, buffer in on_device.items():
            result.check_on_device(name, worlds, buffer)
            result._values[name] = self._merged(name, _Value(buffer=buffer), worlds)

        contents = self._contents_of_list(model, worlds) if is_list else _contents_in(on_host)
        if any(contents):
            if not worlds.is_all:
                flags = enumerate(worlds.flags)
                contents = [contents[w % len(contents)] if flag else None for w, flag in flags]
            if (assets := _assets.changed(self.assets, contents)) != self.assets:
                result.assets = assets
        return result

    def variable_in(self, model: Struct) -> tuple[dict[str, kiln.Data], dict[str, kiln.Data]]:
        """The fields that a stream can change, and the others but for assets."""
        self._check_struct(model)
        names = {name for name in self._values if self.first[name].size} - {*_assets.FIELDS}
        streamed, others = (
            _fields.find(model, [own for own, name in self._names.items() if name in chosen])
            for chosen in (names - {*_ON_HOST}, names & {*_ON_HOST})
        )
        return streamed, others

    def on_stream(
        self, model: Mapping[str, kiln.Data], worlds: int
    ) -> dict[str, tuple[Source, Layout]]:
        """The fields that a stream is to copy, each with the layout of a buffer for it."""
        self._check_struct(model)
        fields = {}
        for own_name, array in model.items():
            name = self._names[own_name]
            if name in _ON_HOST or name in self._fixed:
                raise kiln.InvalidArgumentError(
                    f"{own_name} decides what the scene holds, so a stream cannot change it: give "
                    "it to update"
                )
            first, source = self.first[name], extend.to_source(array, None, on_stream=True)
            row = Layout(
                first.shape, source.dtype if _are_flags_on_gpu(name, source) else first.dtype
            )
            if _fields.checked_layout(own_name, source, row, worlds).shape[0] != worlds:
                raise kiln.InvalidArgumentError(
                    f"{own_name} has the shape {source.shape}, but on a stream a field needs a "
                    f"row for each of the {worlds} worlds: repeat it, or give it to update"
                )
            if first.size:
                fields[name] = source, Layout((worlds, *first.shape), first.dtype)
        return fields

    def held_in(self, buffers: Mapping[str, kiln.Buffer], worlds: WorldMask) -> Self:
        """The same values, but these fields are copied into buffers that streams then write."""
        result: Self = copy.copy(self)
        result._values, result._versions = dict(self._values), dict(self._versions)
        for name, buffer in buffers.items():
            if (old := self._values[name]).held_in is not buffer:
                self._merge(name, old, old, worlds, buffer.view(np.uint8))
                result._values[name] = _Value(buffer=buffer.view(np.uint8), held_in=buffer)
                result._versions[name] = 0
        return result

    def _has_version(self, name: str, version: int, worlds: WorldMask) -> bool:
        held = self._versions.get(name, 0)
        if isinstance(held, int):
            return held == version
        return bool((held[worlds.flags] == version).all())

    def _versions_after(
        self, name: str, version: int, worlds: WorldMask
    ) -> int | NDArray[np.int64]:
        held = self._versions.get(name, 0)
        if worlds.is_all or (isinstance(held, int) and held == version):
            return version
        return np.where(worlds.flags, version, held)

    def _find(self, model: Struct, names: Container[str]) -> dict[str, kiln.Data]:
        found = _fields.find(model, [own for own, name in self._names.items() if name in names])
        return {self._names[own]: array for own, array in found.items()}

    def _check_struct(self, model: Struct) -> None:
        if isinstance(model, Mapping):
            if unknown := [name for name in model if name not in self._names]:
                raise kiln.InvalidArgumentError(
                    f"the renderer does not read {unknown} of a model, only "
                    f"{[own for own, name in self._names.items() if name not in self._fixed]}"
                )
        elif not any(_fields.present(model, [name]) for name in self._names):
            raise extend.refusal("model", "a model, a list of them, or arrays by name", model)

    def _read(
        self, arrays: Mapping[str, kiln.Data], worlds: WorldMask, readback: Readback
    ) -> tuple[dict[str, NDArray[Any]], dict[str, kiln.Buffer], dict[str, int]]:
        """`[worlds or 1, ...]` on the host and on the device, and the read-back ones' versions.

        Only a GPU's arrays that have a row for each world, and that only kernels read, stay there.
        """
        on_host: dict[str, NDArray[Any]] = {}
        layouts: dict[str, Layout] = {}
        leaving: dict[str, GpuTensor] = {}
        staying: dict[str, Source] = {}
        for name, array in arrays.items():
            first = self.first[name]
            if not first.size:  # Simulators differ in the shapes of what a model has none of.
                continue
            source = extend.to_source(array, None)
            is_fixed = name in self._fixed
            keeps_dtype = is_fixed or _are_flags_on_gpu(name, source)
            row = Layout(first.shape, source.dtype if keeps_dtype else first.dtype)
            own_name = _versions.installed_name(name)
            layouts[name] = layout = _fields.checked_layout(own_name, source, row, worlds.count)
            if not isinstance(source, GpuTensor):
                on_host[name] = _fields.converted(name, source, layout)
            elif is_fixed or name in _ON_HOST or layout.shape[0] == 1:
                leaving[name] = source
            else:
                staying[name] = source
        fetched = readback.fetch(leaving, layouts) if leaving else {}
        for name, each in fetched.items():
            dtype = self.first[name].dtype if name in _versions.FLAGS else each.array.dtype
            on_host[name] = each.array.astype(dtype, copy=False)
        on_device = {}
        if staying:
            staging = Staging(self._device, staying, layouts)
            staging.load(staying)
            on_device = staging.parts
        return on_host, on_device, {name: each.version for name, each in fetched.items()}

    def _contents_of_list(self, models: Sequence[Struct], worlds: WorldMask) -> list[Arrays | None]:
        """The assets' arrays are too large to stack, and a list often repeats its models."""
        read: dict[int, Arrays | None] = {}
        for identity, model in {id(model): model for model in models}.items():
            readback = Readback(self._device)  # A shared one would overwrite them.
            on_host, _, _ = self._read(self._find(model, _assets.FIELDS), worlds, readback)
            read[identity] = _contents_in(on_host)[0]
        return [read[id(model)] for model in models]

    def _check_on_host(self, name: str, array: NDArray[Any], worlds: WorldMask) -> None:
        # The first model's values pass, since what is not drawn may have any.
        faulty = array != self.first[name]
        if not np.count_nonzero(faulty):
            return
        allowed = None if name in self._fixed else self._ranges.get(name, Range())
        if allowed:
            faulty &= allowed.excludes(array)
        if fault := worlds.first_fault(faulty):
            raise kiln.InvalidArgumentError(_refusal(name, fault, array[fault], allowed))

    def check_on_device(
        self, name: str, worlds: WorldMask, values: kiln.Buffer | None = None
    ) -> None:
        """The same test, by default of what a stream wrote. `checks.wait` raises its failure."""
        is_on_stream = values is None
        values = values or self._values[name].buffer(self._device, name)
        first, allowed = self.first[name], self._ranges.get(name, Range())
        if is_on_stream:
            allowed = _ranges.ON_STREAM.get(name, allowed)
        if first.dtype.itemsize == 1:  # A flag takes any value.
            return

        def message(at: int) -> str:
            fault = np.unravel_index(at, (worlds.count, *first.shape))
            return _refusal(name, fault, values.view(first.dtype)[at : at + 1].numpy()[0], allowed)

        args = {
            "worlds": worlds.argument,
            "is_float": first.dtype.kind == "f",
            "least": allowed.least,
            "most": allowed.most,
            "first": self._first_values[name].buffer(self._device, name),
            "values": values,
            "check": self.checks.add(message),
        }
        self._device.dispatch(
            "fields.slang",
            "check_range",
            worlds.count * first.size,
            args,
            label=f"{_versions.installed_name(name)}, which {allowed.demand()}",
        )

    def _merged(self, name: str, given: _Value, worlds: WorldMask) -> _Value:
        """The old value itself, if the host knows that nothing changes."""
        old, first = self._values[name], self.first[name]
        if old.host is not None and given.host is not None:
            new = given.host
            if not worlds.is_all and (new != old.host).any():
                new = np.where(worlds.flags.reshape(-1, *[1] * first.ndim), new, old.host)
            if (new == old.host).all():
                return old
            return _Value((new[:1] if (new == new[0]).all() else new).copy())
        if worlds.is_all:
            return given if given.host is None else _Value(given.host.copy())
        size = worlds.count * first.nbytes
        merged = self._device.session.buffer(shape=size, dtype=np.uint8, label=name)
        self._merge(name, old, given, worlds, merged)
        return _Value(buffer=merged)

    def _merge(
        self, name: str, old: _Value, given: _Value, worlds: WorldMask, merged: kiln.Buffer
    ) -> None:
        device = self._device
        args = {
            "worlds": worlds.argument,
            "old": old.buffer(device, name),
            "given": given.buffer(device, name),
            "merged": merged,
        }
        device.dispatch("fields.slang", "merge", merged.nbytes, args)


def _refusal(name: str, index: Sequence[Any], value: float, allowed: Range | None) -> str:
    """`index` starts with the world."""
    item = f"[{index[1]}]" if index[1:] else ""
    problem = allowed.demand(value) if allowed else "cannot vary: make a new Renderer"
    own_name = _versions.installed_name(name)
    return f"{own_name}{item} holds {value:g} in world {index[0]}, but {problem}"


def _are_flags_on_gpu(name: str, source: Source) -> bool:
    """A kernel reads bool and uint8 alike. Those that are wider it reads only from the host."""
    is_flag = name in _versions.FLAGS and source.dtype in (np.bool_, np.uint8)
    return is_flag and isinstance(source, GpuTensor)


def _narrowed(values: kiln.Data, *, copy: bool) -> NDArray[Any]:
    """In the dtype that the device's simulators keep it in."""
    array = np.asarray(values, np.int32 if isinstance(values, int) else None)
    return array.astype(np.float32 if array.dtype.kind == "f" else array.dtype, copy=copy)


def _contents_in(arrays: Arrays) -> list[Arrays | None]:
    """The assets' arrays among some `[worlds or 1, ...]`: for each world, or once for all."""
    contents = {name: arrays[name] for name in _assets.FIELDS if name in arrays}
    rows = max(map(len, contents.values()), default=1)
    shared = {name: each[0] for name, each in contents.items() if len(each) == 1}
    apart = {name: each for name, each in contents.items() if len(each) > 1}
    return [shared | {name: each[row] for name, each in apart.items()} for row in range(rows)]
