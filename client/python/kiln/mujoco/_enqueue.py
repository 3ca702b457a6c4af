"""A renderer's update and frames as one stored graph, which a GPU's stream launches."""

import dataclasses
from collections.abc import Mapping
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
    fields: tuple[tuple[str, Layout], ...]
    has_mask: bool
    sensors: tuple[kiln.Sensor, ...] | None


class Enqueuer(extend.GraphCache[_Form]):
    """Whatever changes the renderer calls its `note_change`."""

    def __init__(
        self,
        device: Device,
        updater: Updater,
        poses: Poses,
        all_worlds: WorldMask,
        cameras: Mapping[str | int, kiln.Camera],
    ) -> None:
        """`cameras` are drawn by default, whichever they then are."""
        super().__init__(device.session)
        self._device, self._updater, self._poses = device, updater, poses
        self._all_worlds, self._cameras = all_worlds, cameras
        self._mask = "mask", Layout((all_worlds.count,), _BYTE)
        # All graphs share these, so that a field has one value whichever has run last.
        self._buffers: dict[tuple[str, Layout], kiln.Buffer] = {}

    def prepare(
        self,
        data: Struct,
        stream: object,
        model: Mapping[str, kiln.Data],
        mask: kiln.Data,
        sensors: tuple[kiln.Sensor, ...] | None,
    ) -> tuple[kiln.Graph, dict[kiln.Buffer, Source]]:
        """The graph that draws these, and the inputs of its `enqueue`."""
        worlds = self._all_worlds.count
        arrays = _by_key(self._poses.on_stream(data))
        fields = _by_key(self._updater.batch.on_stream(model, worlds))
        flags = {} if mask is None else {self._mask: extend.mask_on_stream(mask, worlds)}
        graph = self.get(_Form(tuple(arrays), tuple(fields), bool(flags), sensors), stream)
        return graph, {self._buffers[key]: each for key, each in (arrays | fields | flags).items()}

    def _buffer(self, name: str, layout: Layout) -> kiln.Buffer:
        if (name, layout) not in self._buffers:
            session = self._device.session
            made = session.buffer(shape=layout.shape, dtype=layout.dtype, label=name)
            self._buffers[name, layout] = made
        return self._buffers[name, layout]

    def record(self, form: _Form, replace: kiln.Graph | None) -> kiln.Graph:
        device, updater, worlds = self._device, self._updater, self._all_worlds
        session, mask = device.session, self._buffer(*self._mask) if form.has_mask else None
        fields = {name: self._buffer(name, layout) for name, layout in form.fields}
        updater.roll_back()
        before = updater.batch
        updater.follow(fields)
        if updater.batch.differs(before, fields):
            self.note_change()  # The others read the buffers that those had until now.
        if mask is not None:
            selection = extend.select(session, "the renderer", worlds.count, mask=mask)
            worlds = WorldMask(device, worlds.count, selection)
        data = {name: self._buffer(name, layout).view(_BYTE) for name, layout in form.data}
        inputs = self._poses.inputs_in(data)
        with device.recording() as dispatches:
            updater.apply_again(list(fields))
            self._poses.move(inputs, updater.batch, worlds)
        sensors = self._cameras.values() if form.sensors is None else form.sensors
        with session.capture(label="kiln.mujoco", replace=replace) as graph:
            for dispatch in dispatches:
                dispatch()
            session.render([each for each in sensors if not each.released], mask=mask)
        return graph


def _by_key(arrays: Mapping[str, tuple[Source, Layout]]) -> dict[tuple[str, Layout], Source]:
    """Each in the layout that has been found to fit it."""
    return {
        (name, layout): dataclasses.replace(source, shape=layout.shape, dtype=layout.dtype)
        if isinstance(source, GpuTensor)
        else converted(name, source, layout)
        for name, (source, layout) in arrays.items()
    }
