"""A renderer's passes and frames as one stored graph, which a GPU's stream launches."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

import kiln
from kiln import extend
from kiln.extend import GpuTensor, Source
from kiln.newton._arrays import Input
from kiln.newton._passes import Context, inputs_of
from kiln.newton._steps import Steps

_BYTE = np.dtype(np.uint8)


class _Form(NamedTuple):
    """All that a graph depends on of a call's arguments."""

    has_mask: bool
    sensors: tuple[kiln.Sensor, ...] | None


class Enqueuer:
    """Has a graph for each form of arguments, and keeps those in CUDA graphs up to date."""

    def __init__(self, context: Context, steps: Steps) -> None:
        self._context, self._steps = context, steps
        self._graphs: dict[_Form, kiln.Graph] = {}
        # CUDA graphs hold these buffers' addresses, so none is replaced while a graph lives.
        self._buffers: dict[Input, kiln.Buffer] = {}
        self._mask: kiln.Buffer | None = None

    def enqueue(
        self,
        state: object,
        stream: object,
        *,
        mask: kiln.Data,
        sensors: Sequence[kiln.Sensor] | None,
        outputs: Mapping[kiln.Buffer, kiln.Data] | None,
    ) -> None:
        wanted = [each for each in inputs_of(self._steps.passes()) if each.nbytes]
        sources = [each.read(state, on_stream=True) for each in wanted]
        flags = None if mask is None else _flags_of(mask, self._context.scene.worlds)
        form = _Form(flags is not None, None if sensors is None else tuple(sensors))
        if form not in self._graphs:
            # Nothing that it sets up is in use yet, and the caller may be capturing.
            with extend.beside_gpu_work():
                self._prepare()
                self._graphs[form] = self._record(form, None)
        inputs = {self._buffers[each]: data for each, data in zip(wanted, sources, strict=True)}
        if self._mask is not None and flags is not None:
            inputs[self._mask] = flags
        self._graphs[form].enqueue(stream, inputs=inputs, outputs=outputs)
        self._steps.note_enqueued()

    def note_change(self) -> None:
        """The graphs may hold what is no longer in force.

        Preparing them may widen more buffers, each of which calls this again. That does no harm.
        """
        # The others are made again when they are next needed.
        self._graphs = {form: each for form, each in self._graphs.items() if each.is_captured}
        if not self._graphs:
            return
        try:
            for each in (new := self._prepare()):
                self._buffers[each].write(each.read(None))
            for form, graph in self._graphs.items():
                self._record(form, graph)
        except BaseException:
            self.release()  # A replay then fails, where it would draw what is out of date.
            raise
        if new:
            extend.warn(
                f"a CUDA graph has captured enqueue without {[each.name for each in new]}, so its "
                "replays keep their present values: capture it again to follow them"
            )

    def release(self) -> None:
        for graph in self._graphs.values():
            graph.release()
        self._graphs, self._buffers, self._mask = {}, {}, None

    def _prepare(self) -> list[Input]:
        """Makes what a capture cannot. Gives the inputs that had no buffer."""
        session, passes = self._context.session, self._steps.passes()
        self._context.widen(passes)
        new = [each for each in inputs_of(passes) if each not in self._buffers]
        for each in new:
            self._buffers[each] = session.buffer(shape=each.nbytes, dtype=_BYTE, label=each.name)
        if self._mask is None:
            worlds = self._context.scene.worlds
            self._mask = session.buffer(shape=worlds, dtype=_BYTE, label="mask")
        return new

    def _record(self, form: _Form, replace: kiln.Graph | None) -> kiln.Graph:
        session, passes = self._context.session, self._steps.passes()
        sensors = self._steps.cameras.values() if form.sensors is None else form.sensors
        with session.capture(label="kiln.newton", replace=replace) as graph:
            self._context.run(passes, self._buffers)
            mask = self._mask if form.has_mask else None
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
    if isinstance(source, GpuTensor):
        return dataclasses.replace(source, dtype=_BYTE)
    return source.view(_BYTE)
