"""A renderer's passes and frames as one stored graph, which a GPU's stream launches."""

from typing import NamedTuple

import numpy as np

import kiln
from kiln import extend
from kiln.extend import Source
from kiln.newton._arrays import Input
from kiln.newton._passes import Context, inputs_of
from kiln.newton._steps import Steps

_BYTE = np.dtype(np.uint8)


class _Form(NamedTuple):
    """All that a graph depends on of a call's arguments."""

    has_mask: bool
    sensors: tuple[kiln.Sensor, ...] | None


class Enqueuer(extend.GraphCache[_Form]):
    """Whatever changes the renderer calls its `note_change`."""

    def __init__(self, context: Context, steps: Steps) -> None:
        super().__init__(context.session)
        self._context, self._steps = context, steps
        # CUDA graphs hold these buffers' addresses, so none is replaced while a graph lives.
        self._buffers: dict[Input, kiln.Buffer] = {}
        self._mask = context.session.buffer(shape=context.scene.worlds, dtype=_BYTE, label="mask")

    def prepare(
        self,
        state: object,
        stream: object,
        mask: kiln.Data,
        sensors: tuple[kiln.Sensor, ...] | None,
    ) -> tuple[kiln.Graph, dict[kiln.Buffer, Source]]:
        """The graph that draws these, and the inputs of its `enqueue`."""
        wanted = [each for each in inputs_of(self._steps.passes()) if each.nbytes]
        sources = {each: each.read(state, on_stream=True) for each in wanted}
        worlds = self._context.scene.worlds
        flags = {} if mask is None else {self._mask: extend.mask_on_stream(mask, worlds)}
        graph = self.get(_Form(bool(flags), sensors), stream)
        return graph, {self._buffers[each]: data for each, data in sources.items()} | flags

    def release(self) -> None:
        super().release()
        self._mask.release()
        self._buffers = {}

    def record(self, form: _Form, replace: kiln.Graph | None) -> kiln.Graph:
        session, passes = self._context.session, self._steps.passes()
        self._context.widen(passes)
        new = [each for each in inputs_of(passes) if each not in self._buffers]
        for each in new:
            self._buffers[each] = session.buffer(shape=each.nbytes, dtype=_BYTE, label=each.name)
            if replace is not None:
                self._buffers[each].write_parts([(0, each.read(None))])
        if new and replace is not None:
            extend.warn(
                f"a CUDA graph has captured enqueue without {[each.name for each in new]}, so its "
                "replays keep their present values: capture it again to follow them"
            )
        sensors = self._steps.cameras.values() if form.sensors is None else form.sensors
        with session.capture(label="kiln.newton", replace=replace) as graph:
            self._context.run(passes, self._buffers)
            mask = self._mask if form.has_mask else None
            session.render([each for each in sensors if not each.released], mask=mask)
        return graph
