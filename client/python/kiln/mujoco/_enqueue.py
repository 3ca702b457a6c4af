"""A renderer's update and frames as one stored graph, which a GPU's stream launches."""

import dataclasses
from collections.abc import Hashable, Mapping
from typing import NamedTuple

import numpy as np

import kiln
from kiln import extend
from kiln.extend import GpuTensor, Source
from kiln.mujoco._device import Device
from kiln.mujoco._fields import Layout, Struct, converted
from kiln.mujoco._poses import Poses
from kiln.mujoco._scenery.geoms import SceneryGeoms
from kiln.mujoco._scenery.poses import ARRAYS, Stage, warp_place
from kiln.mujoco._updater import Updater
from kiln.mujoco._world_mask import WorldMask

_BYTE = np.dtype(np.uint8)

_Key = tuple[str, Layout]
# A graph, and the inputs of its `enqueue`.
Launch = tuple[kiln.Graph, dict[kiln.Buffer, Source]]


class _Form(NamedTuple):
    """All that a graph depends on of a call's arguments."""

    data: tuple[tuple[str, Layout], ...]
    fields: tuple[tuple[str, Layout], ...]
    has_mask: bool
    sensors: tuple[kiln.Sensor, ...] | None
    stage: Stage | None = None
    """The geoms' poses that it takes first, where some are fixed."""
    draws: bool = True
    """If not, it takes only those."""


class _Geoms(NamedTuple):
    """The data's arrays of their poses, where some are fixed."""

    sources: dict[str, Source]
    layouts: dict[str, Layout]
    arrays: Mapping[str, kiln.Data]
    """As they were given."""


class Enqueuer(extend.GraphCache[_Form]):
    """Whatever changes the renderer calls its `note_change`."""

    def __init__(
        self,
        device: Device,
        updater: Updater,
        poses: Poses,
        all_worlds: WorldMask,
        cameras: Mapping[str | int, kiln.Camera],
        *,
        scenery: SceneryGeoms | None,
    ) -> None:
        """`cameras` are drawn by default, whichever they then are."""
        super().__init__(device.session)
        self._device, self._updater, self._poses = device, updater, poses
        self._all_worlds, self._cameras, self._scenery = all_worlds, cameras, scenery
        self._mask = "mask", Layout((all_worlds.count,), _BYTE)
        # All graphs share these, so that a field has one value whichever has run last.
        self._buffers: dict[tuple[str, Layout], kiln.Buffer] = {}
        # The launches of each kind of call that has fixed geoms, and that does not wait.
        self._series: dict[Hashable, list[_Form]] = {}

    def prepare(
        self,
        data: Struct,
        stream: object,
        model: Mapping[str, kiln.Data],
        mask: kiln.Data,
        sensors: tuple[kiln.Sensor, ...] | None,
    ) -> list[Launch]:
        """What to enqueue in turn, of which the last draws."""
        worlds = self._all_worlds.count
        given, found = self._poses.on_stream(data)
        apart = {n: found.pop(n) for n in ARRAYS if n in found} if self._scenery else {}
        arrays = _by_key(found)
        fields = _by_key(self._updater.batch.on_stream(model, worlds))
        flags = {} if mask is None else {self._mask: extend.mask_on_stream(mask, worlds)}
        form = _Form(tuple(arrays), tuple(fields), bool(flags), sensors)
        inputs = arrays | fields | flags
        if not apart:
            return [self._launch(form, stream, inputs)]

        sources = {name: source for name, (source, _) in apart.items()}
        layouts = {name: layout for name, (_, layout) in apart.items()}
        geoms, is_captured = _Geoms(sources, layouts, given), self.is_capturing(stream)
        if not is_captured and self.waits_for(stream):
            self._compare_now(form, geoms, fields | flags)
            return [self._launch(form, stream, inputs)]
        place = warp_place(given, stream, is_captured=is_captured)
        kind = form, *layouts.items(), place
        if is_captured and not isinstance(data, Mapping) and not self._series:
            self._look(geoms, stream)
        elif not is_captured and kind not in self._series:
            self._compare_now(form, geoms, fields | flags)
        if kind not in self._series:
            self._series[kind] = self._series_of(form, stream, geoms, place)
        return self._launch_series(self._series[kind], stream, geoms, inputs)

    def _launch(self, form: _Form, stream: object, inputs: Mapping[_Key, Source]) -> Launch:
        graph = self.get(form, stream)
        return graph, {self._buffers[key]: each for key, each in inputs.items()}

    def _series_of(
        self, form: _Form, stream: object, geoms: _Geoms, place: Hashable
    ) -> list[_Form]:
        assert self._poses.of_geoms
        sensors = len(self._cameras if form.sensors is None else form.sensors)
        with self.beside(stream):
            *earlier, last = self._poses.of_geoms.stages(geoms.layouts, place, sensors)
        forms = [_Form((), (), form.has_mask, None, each, draws=False) for each in earlier]
        return [*forms, form._replace(stage=last)]

    def _launch_series(
        self, forms: list[_Form], stream: object, geoms: _Geoms, inputs: Mapping[_Key, Source]
    ) -> list[Launch]:
        self.get(forms[-1], stream)  # It may widen buffers, which would drop those before it.
        launches = []
        for each in forms:
            assert each.stage
            # The mask goes with the first, and all else with the last.
            keys = [key for key in inputs if each is forms[0 if key == self._mask else -1]]
            graph, own = self._launch(each, stream, {key: inputs[key] for key in keys})
            launches.append((graph, own | each.stage.send(geoms.sources, stream)))
        return launches

    def _look(self, geoms: _Geoms, stream: object) -> None:
        """Gives bodies to the fixed geoms that differ in a simulator's data as it is captured.

        It cannot wait, so it is only for a first call, when no launch is using the slabs' buffer.
        Arrays that are given by name may be the capture's own, which are not there until a replay.
        """
        assert self._poses.of_geoms
        with self.beside(stream), self.editing():
            self._poses.of_geoms.look(geoms.sources, geoms.layouts, self._all_worlds)

    def _compare_now(self, form: _Form, geoms: _Geoms, inputs: Mapping[_Key, Source]) -> None:
        """Takes the geoms' poses, and makes room for all that differs about the fixed ones."""
        assert self._poses.of_geoms
        assert self._scenery
        with self.editing():
            self._follow(form)
            for key, source in inputs.items():
                self._buffer(*key).write_parts([(0, source)])
            if form.fields and self._scenery.catch_up(self._updater.batch):
                self.note_change()
            place, worlds = warp_place(geoms.arrays), self._worlds_of(form)
            self._poses.of_geoms.update(geoms.sources, geoms.layouts, worlds, place)

    def _buffer(self, name: str, layout: Layout) -> kiln.Buffer:
        if (name, layout) not in self._buffers:
            session = self._device.session
            made = session.buffer(shape=layout.shape, dtype=layout.dtype, label=name)
            self._buffers[name, layout] = made
        return self._buffers[name, layout]

    def _worlds_of(self, form: _Form) -> WorldMask:
        if not form.has_mask:
            return self._all_worlds
        count, mask = self._all_worlds.count, self._buffer(*self._mask)
        selection = extend.select(self._device.session, "the renderer", count, mask=mask)
        return WorldMask(self._device, count, selection)

    def _follow(self, form: _Form) -> list[str]:
        """From now on the form's fields, which it names, are what streams write."""
        updater = self._updater
        fields = {name: self._buffer(name, layout) for name, layout in form.fields}
        updater.roll_back()
        before = updater.batch
        updater.follow(fields)
        if updater.batch.differs(before, fields):
            self.note_change()  # The others read the buffers that those had until now.
        return list(fields)

    def record(self, form: _Form, replace: kiln.Graph | None) -> kiln.Graph:
        device, updater, session = self._device, self._updater, self._device.session
        fields, worlds = self._follow(form), self._worlds_of(form)
        if form.stage and self._scenery and self._scenery.make_room(fields):
            self.note_change()
        data = {name: self._buffer(name, layout).view(_BYTE) for name, layout in form.data}
        inputs = self._poses.inputs_in(data) if form.draws else None
        with device.recording() as dispatches:
            if form.stage:
                form.stage.dispatch(worlds, is_on_stream=True)
            if inputs:
                updater.apply_again(fields)
                self._poses.move(inputs, updater.batch, worlds)
        sensors = self._cameras.values() if form.sensors is None else form.sensors
        mask = self._buffer(*self._mask) if form.has_mask else None
        with session.capture(label="kiln.mujoco", replace=replace) as graph:
            for dispatch in dispatches:
                dispatch()
            if form.draws:
                session.render([each for each in sensors if not each.released], mask=mask)
        return graph


def _by_key(arrays: Mapping[str, tuple[Source, Layout]]) -> dict[_Key, Source]:
    """Each in the layout that has been found to fit it."""
    return {
        (name, layout): dataclasses.replace(source, shape=layout.shape, dtype=layout.dtype)
        if isinstance(source, GpuTensor)
        else converted(name, source, layout)
        for name, (source, layout) in arrays.items()
    }
