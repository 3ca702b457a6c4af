"""A model's fields in every world, as a value that never changes."""

import copy
from collections.abc import Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Self

import mujoco
import numpy as np
from numpy.typing import NDArray

from kiln import _checks, _sources
from kiln._buffer import Buffer
from kiln._errors import InvalidArgumentError
from kiln._layout import Layout
from kiln._session import Session
from kiln._sources import Data, GpuTensor, Source
from kiln.mujoco import _assets, _device, _fields
from kiln.mujoco._assets import Arrays, Assets
from kiln.mujoco._chosen import Chosen
from kiln.mujoco._device import Kernels, Staging
from kiln.mujoco._fields import Field, Holder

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
    *("light_type", "vis.headlight.active"),
    *("cam_fovy", "cam_sensorsize", "cam_intrinsic", "cam_distortion"),
    *_FIXED,
    *_assets.FIELDS,
)


def identifier(name: str) -> str:
    """What `Batch.first` and the kernels call a field."""
    return name.removeprefix("vis.").replace(".", "_")


class _Value:
    """A field as `[worlds or 1, ...]`: on the host, on the device, or in both places."""

    def __init__(self, host: NDArray[Any] | None = None, buffer: Buffer | None = None) -> None:
        self.host = host
        self._buffer = buffer

    def buffer(self, session: Session, name: str) -> Buffer:
        if self._buffer is None:
            assert self.host is not None
            self._buffer = _device.upload(session, self.host, name)
        return self._buffer


class Batch:
    """The fields that are in force. The caller's arrays may change afterwards."""

    first: SimpleNamespace
    """The fields of the model that the renderer was made with, by their `identifier`."""
    assets: tuple[Assets, ...]
    """For each world, or one for all."""

    def __init__(self, session: Session, model: mujoco.MjModel, names: Iterable[str]) -> None:
        """`names` are those that may vary, besides the assets' contents."""
        self._session = session
        self._kernels = Kernels(session)
        found = _fields.find(model, [*names, *_assets.FIELDS, *_FIXED])
        self._first = {name: _narrowed_copy(array) for name, array in found.items()}
        self.first = SimpleNamespace(**{identifier(n): a for n, a in self._first.items()})
        self.assets = (Assets.of(model, self._first),)
        self._values = {name: _Value(self._first[name][None]) for name in names}

    def on_host(self, name: str) -> NDArray[Any]:
        """`[worlds or 1, ...]`, of a field that decides what the scene holds."""
        array = self._values[name].host
        assert array is not None
        return array

    def on_device(self, names: Iterable[str]) -> dict[str, Buffer]:
        """A kernel's arguments."""
        return {identifier(n): self._values[n].buffer(self._session, n) for n in names}

    def differs(self, other: "Batch", names: Iterable[str]) -> bool:
        """Whether any of these fields may, which only the host's can be known not to."""
        return any(self._values[name] is not other._values[name] for name in names)

    def changed(self, model: Holder, worlds: Chosen) -> Self:
        """With the fields that `model` has, in the chosen worlds.

        Its buffers hold their values only once the session's own stream has been waited for.
        """
        self._check_holder(model)
        is_list = isinstance(model, list | tuple)
        names = [name for name in self._first if not (is_list and name in _assets.FIELDS)]
        on_host, on_device = self._read(_fields.find(model, names), worlds)

        result = copy.copy(self)
        result._values = dict(self._values)
        for name, array in on_host.items():
            if name not in _assets.FIELDS:
                self._check(name, array, worlds)
            if name in self._values:
                result._values[name] = self._merged(name, _Value(array), worlds)
        for name, buffer in on_device.items():
            result._values[name] = self._merged(name, _Value(buffer=buffer), worlds)

        contents = self._contents_of_list(model, worlds) if is_list else _contents_in(on_host)
        if any(contents):
            if not worlds.is_all:
                flags = enumerate(worlds.flags)
                contents = [contents[w % len(contents)] if flag else None for w, flag in flags]
            if (assets := _assets.changed(self.assets, contents)) != self.assets:
                result.assets = assets
        return result

    def _check_holder(self, model: Holder) -> None:
        if isinstance(model, Mapping):
            if unknown := [name for name in model if name not in self._first]:
                raise InvalidArgumentError(
                    f"the renderer does not read {unknown} of a model, only "
                    f"{[name for name in self._first if name not in _FIXED]}"
                )
        elif not any(_fields.has(model, name) for name in self._first):
            raise _checks.refusal("model", "a model, a list of them, or arrays by name", model)

    def _read(
        self, arrays: Mapping[str, Data], worlds: Chosen
    ) -> tuple[dict[str, NDArray[Any]], dict[str, Buffer]]:
        """Only a GPU's arrays that have a row for each world, and that only kernels read, stay."""
        on_host: dict[str, NDArray[Any]] = {}
        layouts: dict[str, Layout] = {}
        fetched: dict[str, Source] = {}
        staying: dict[str, Source] = {}
        for name, array in arrays.items():
            first = self._first[name]
            if not first.size:  # Simulators differ in the shapes of what a model has none of.
                continue
            source = _sources.to_source(array, None)
            field = Field(first.shape, source.dtype if name in _FIXED else first.dtype)
            layouts[name] = layout = _fields.checked_layout(name, source, field, worlds.count)
            if not isinstance(source, GpuTensor):
                on_host[name] = _converted(name, source, layout)
            elif name in _ON_HOST or layout.rows == 1:
                fetched[name] = source
            else:
                staying[name] = source
        if fetched:
            on_host |= self._staged(fetched, layouts).download()
        return on_host, self._staged(staying, layouts).parts if staying else {}

    def _staged(self, sources: Mapping[str, Source], layouts: Mapping[str, Layout]) -> Staging:
        staging = Staging(self._session, sources, layouts)
        staging.load(sources)
        return staging

    def _contents_of_list(self, models: Sequence[Holder], worlds: Chosen) -> list[Arrays | None]:
        """The assets' arrays are too large to stack, and a list often repeats its models."""
        read = {
            identity: _contents_in(self._read(_fields.find(model, _assets.FIELDS), worlds)[0])[0]
            for identity, model in {id(model): model for model in models}.items()
        }
        return [read[id(model)] for model in models]

    def _check(self, name: str, array: NDArray[Any], worlds: Chosen) -> None:
        # The first model's values pass, since what is not drawn may have any.
        first = self._first[name]
        faulty = array != first
        if name in _FIXED:
            problem = "cannot vary: make a new Renderer"
        elif name.endswith("rgba"):
            problem, faulty = "takes 0 to 1", faulty & ~((array >= 0) & (array <= 1))
        else:
            problem, faulty = "must be finite", faulty & ~np.isfinite(array)
        if fault := worlds.first_fault(faulty):
            item = f"[{fault[1]}]" if first.shape else ""
            raise InvalidArgumentError(
                f"{name}{item} holds {array[fault]:g} in world {fault[0]}, but {problem}"
            )

    def _merged(self, name: str, given: _Value, worlds: Chosen) -> _Value:
        """The old value itself, if the host knows that nothing changes."""
        old, first = self._values[name], self._first[name]
        if old.host is not None and given.host is not None:
            new = given.host
            if not worlds.is_all and (new != old.host).any():
                new = np.where(worlds.flags.reshape(-1, *[1] * first.ndim), new, old.host)
            if (new == old.host).all():
                return old
            return _Value((new[:1] if (new == new[0]).all() else new).copy())
        if worlds.is_all:
            return given if given.host is None else _Value(given.host.copy())
        session = self._session
        merged = session.buffer(shape=worlds.count * first.nbytes, dtype=np.uint8, label=name)
        args = {
            "worlds": worlds.argument,
            "old": old.buffer(session, name),
            "given": given.buffer(session, name),
            "merged": merged,
        }
        session.dispatch(self._kernels.get("merge.slang", "merge"), merged.nbytes, args)
        return _Value(buffer=merged)


def _narrowed_copy(values: Data) -> NDArray[Any]:
    """In the dtype that the device's simulators keep it in."""
    array = np.asarray(values, np.int32 if isinstance(values, int) else None)
    return array.astype(np.float32 if array.dtype.kind == "f" else array.dtype)


def _converted(name: str, array: NDArray[Any], layout: Layout) -> NDArray[Any]:
    try:
        return _sources.convert(array, layout.dtype).reshape(layout.shape)
    except InvalidArgumentError as error:
        raise InvalidArgumentError(f"{name}: {error}") from None


def _contents_in(arrays: Arrays) -> list[Arrays | None]:
    """The assets' arrays among some `[worlds or 1, ...]`: for each world, or once for all."""
    contents = {name: arrays[name] for name in _assets.FIELDS if name in arrays}
    rows = max(map(len, contents.values()), default=1)
    return [{name: each[row % len(each)] for name, each in contents.items()} for row in range(rows)]
