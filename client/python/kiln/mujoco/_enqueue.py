"""A renderer's update and frames as one stored graph, which a GPU's stream launches."""

import contextlib
import dataclasses
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

import kiln
from kiln import extend
from kiln.extend import GpuTensor, Source
from kiln.mujoco._device import Device
from kiln.mujoco._fields import Layout, Struct, converted
from kiln.mujoco._poses import Poses
from kiln.mujoco._updater import Updater
from kiln.mujoco._world_mask import WorldMask

_BYTE = np.dtype(np.uint8)


class _Form(NamedTuple):
    """All that a graph depends on of a call's arguments."""

    data: tuple[tuple[str, Layout], ...]
    fields: tuple[str, ...]
    has_mask: bool
    sensors: tuple[kiln.Sensor, ...] | None


class _Step(NamedTuple):
    graph: kiln.Graph
    data: dict[str, kiln.Buffer]


class Enqueuer:
    """Has a graph for each form of arguments, and keeps those in CUDA graphs up to date."""

    def __init__(
        self,
        device: Device,
        updater: Updater,
        poses: Poses,
        all_worlds: WorldMask,
        cameras: Mapping[str | int, kiln.Camera],
    ) -> None:
        """`cameras` are drawn by default, whichever they then are."""
        self._device, self._updater, self._poses = device, updater, poses
        self._all_worlds, self._cameras = all_worlds, cameras
        self._steps: dict[_Form, _Step] = {}
        # All graphs share these, so that a field has one value whichever has run last.
        self._fields: dict[str, kiln.Buffer] = {}
        self._mask: kiln.Buffer | None = None
        self._is_editing = self._is_stale = False

    def prepare(
        self,
        data: Struct,
        model: Mapping[str, kiln.Data],
        mask: kiln.Data,
        sensors: tuple[kiln.Sensor, ...] | None,
    ) -> tuple[kiln.Graph, dict[kiln.Buffer, Source]]:
        """The graph that draws these, and the inputs of its `enqueue`."""
        worlds = self._all_worlds.count
        arrays = self._poses.on_stream(data)
        fields = self._updater.batch.on_stream(model, worlds)
        form = _Form(
            tuple((name, layout) for name, (_, layout) in arrays.items()),
            tuple(fields),
            mask is not None,
            sensors,
        )
        flags = None if mask is None else _flags_of(mask, worlds)
        if form not in self._steps:
            # Nothing that it sets up is in use yet, and the caller may be capturing.
            with extend.beside_gpu_work():
                with self.editing():
                    step = self._new_step(form, {n: layout for n, (_, layout) in fields.items()})
                self._steps[form] = step
        step = self._steps[form]
        inputs = {step.data[name]: _as(name, *each) for name, each in arrays.items()}
        inputs |= {self._fields[name]: _as(name, *each) for name, each in fields.items()}
        if self._mask is not None and flags is not None:
            inputs[self._mask] = flags
        return step.graph, inputs

    @contextlib.contextmanager
    def editing(self) -> Iterator[None]:
        """Puts off `note_change` until the block has ended, and left the renderer whole."""
        was_editing, self._is_editing = self._is_editing, True
        try:
            yield
        finally:
            self._is_editing = was_editing
            if self._is_stale:
                self.note_change()

    def note_change(self) -> None:
        """The graphs may hold what is no longer in force."""
        self._is_stale = bool(self._steps)
        if self._is_editing or not self._is_stale:
            return
        # The others are made again when they are next needed.
        self._steps = {form: step for form, step in self._steps.items() if step.graph.is_captured}
        self._is_editing = True
        try:
            for form, step in self._steps.items():
                self._record(form, step.data, step.graph)
        except BaseException:
            self.release()  # A replay then fails, where it would draw what is out of date.
            raise
        finally:
            self._is_editing = self._is_stale = False

    def release(self) -> None:
        for step in self._steps.values():
            step.graph.release()
        self._steps = {}

    def _new_step(self, form: _Form, fields: Mapping[str, Layout]) -> _Step:
        def buffer(name: str, layout: Layout) -> kiln.Buffer:
            return self._device.session.buffer(shape=layout.shape, dtype=layout.dtype, label=name)

        self._updater.roll_back()
        new = {
            name: buffer(name, each) for name, each in fields.items() if name not in self._fields
        }
        self._fields |= new
        if form.has_mask and self._mask is None:
            self._mask = buffer("mask", Layout((self._all_worlds.count,), _BYTE))
        data = {name: buffer(name, layout) for name, layout in form.data}
        before = self._updater.batch
        graph = self._record(form, data, None)
        # The other graphs read the buffers that those fields had until now.
        self._is_stale |= bool(self._steps) and self._updater.batch.differs(before, form.fields)
        return _Step(graph, data)

    def _record(
        self, form: _Form, data: Mapping[str, kiln.Buffer], replace: kiln.Graph | None
    ) -> kiln.Graph:
        device, updater, worlds = self._device, self._updater, self._all_worlds
        session, mask = device.session, self._mask if form.has_mask else None
        updater.follow({name: self._fields[name] for name in form.fields})
        if mask is not None:
            selection = extend.select(session, "the renderer", worlds.count, mask=mask)
            worlds = WorldMask(device, worlds.count, selection)
        inputs = self._poses.inputs_in({name: each.view(_BYTE) for name, each in data.items()})
        with device.recording() as dispatches:
            updater.apply_again(form.fields)
            self._poses.move(inputs, updater.batch, worlds)
        sensors = self._cameras.values() if form.sensors is None else form.sensors
        with session.capture(label="kiln.mujoco", replace=replace) as graph:
            for dispatch in dispatches:
                dispatch()
            session.render([each for each in sensors if not each.released], mask=mask)
        return graph


def _flags_of(mask: kiln.Data, worlds: int) -> Source:
    source = extend.to_source(mask, None, on_stream=True)
    if isinstance(source, np.ndarray) and source.dtype.kind in "iu":
        source = source != 0
    if source.shape != (worlds,) or source.dtype.kind not in "biu" or source.dtype.itemsize != 1:
        raise kiln.InvalidArgumentError(
            f"the mask is {source.dtype} {list(source.shape)}, but enqueue takes a bool or a byte "
            f"for each of the {worlds} worlds"
        )
    return _as("the mask", source, Layout((worlds,), _BYTE))


def _as(name: str, source: Source, layout: Layout) -> Source:
    """With a layout that has been found to fit it."""
    if isinstance(source, GpuTensor):
        return dataclasses.replace(source, shape=layout.shape, dtype=layout.dtype)
    return converted(name, source, layout)
