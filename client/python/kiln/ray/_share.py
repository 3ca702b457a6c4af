"""A fleet's worlds on one adapter, and the actor that holds them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

import kiln
from kiln import extend
from kiln.ray._checkpoint import Arrays, Checkpoint
from kiln.ray._sites import Site

Build = Callable[[kiln.Session, range], Mapping[str, Any]]

Result = TypeVar("Result")


@dataclass(frozen=True)
class Share:
    """What `Fleet.run` gives its function, in a process on the adapter's node."""

    session: kiln.Session
    worlds: range
    """The fleet's worlds that it has. Row 0 of its buffers is world `worlds.start`."""
    parts: dict[str, Any]
    """What `build` returned. A function may keep more here, for later ones."""


class ShareActor:
    """Each call leaves no work in flight, so that a fault between calls is only a pause."""

    def build(
        self,
        build: Build,
        worlds: range,
        site: Site,
        *,
        fleet: str,
        credentials: kiln.Credentials | None,
        checkpoint: Checkpoint | None,
    ) -> Checkpoint | None:
        """Comes before all other calls. Restores `checkpoint`, or without one returns the first."""
        session = kiln.connect(site.address, site.adapter.uuid, fleet, credentials=credentials)
        parts = extend.by_name("the result of build", build(session, worlds))
        self._share = Share(session, worlds, parts)
        self._buffers = {name: p for name, p in parts.items() if isinstance(p, kiln.Buffer)}
        self._sensors = {name: p for name, p in parts.items() if isinstance(p, kiln.Sensor)}
        self._frame_numbers = {name: s.frame_numbers for name, s in self._sensors.items()}
        for name, numbers in self._frame_numbers.items():
            if numbers.shape[0] != len(worlds):
                raise kiln.InvalidArgumentError(
                    f"sensor {name!r} has {numbers.shape[0]} worlds, but its share has "
                    f"{len(worlds)}: give its scene worlds=len(worlds)"
                )
        if checkpoint is not None:
            _write(self._buffers, checkpoint.buffers)
            _write(self._frame_numbers, checkpoint.frame_numbers)
        session.wait()
        return self.checkpoint() if checkpoint is None else None

    def checkpoint(self) -> Checkpoint:
        """Reads the named buffers and the frame numbers."""
        world_buffers = {
            name for name, b in self._buffers.items() if isinstance(b, kiln.WorldBuffer)
        }
        return self._despite_a_fault(
            lambda: Checkpoint(
                self._share.worlds, _read(self._buffers), world_buffers, _read(self._frame_numbers)
            )
        )

    def step(
        self, writes: Arrays, sensors: Sequence[str], mask: NDArray[np.bool_] | None
    ) -> tuple[dict[str, Arrays], Arrays]:
        """Returns the chosen worlds' outputs, and all worlds' frame numbers, by sensor."""
        numbers_before = self._despite_a_fault(lambda: _read(self._frame_numbers))
        chosen = slice(None) if mask is None else mask

        def draw() -> tuple[dict[str, Arrays], Arrays]:
            _write(self._buffers, writes, mask)
            frames = {name: self._sensors[name].render(mask=mask) for name in sensors}
            self._share.session.wait()
            outputs = {
                name: {output: frame[output].numpy()[chosen] for output in frame}
                for name, frame in frames.items()
            }
            return outputs, _read(self._frame_numbers)

        # A lost render may have counted its frame, which would change the noise of the next.
        return self._despite_a_fault(draw, undo=lambda: _write(self._frame_numbers, numbers_before))

    def run(
        self, function: Callable[..., Result], rows: Sequence[object], common: Mapping[str, object]
    ) -> Result:
        """Calls `function` once, since it may not be safe to repeat."""
        try:
            return function(self._share, *rows, **common)
        finally:
            self._share.session.wait()

    def _despite_a_fault(
        self, work: Callable[[], Result], undo: Callable[[], None] = lambda: None
    ) -> Result:
        """Does `work` once more if the daemon's worker dies under it."""
        try:
            return work()
        except kiln.Error as error:
            if error.code != "ABORTED":
                raise
        self._share.session.resume()
        undo()
        return work()


def _read(buffers: Mapping[str, kiln.Buffer]) -> Arrays:
    return {name: buffer.numpy() for name, buffer in buffers.items()}


def _write(
    buffers: Mapping[str, kiln.Buffer], arrays: Arrays, mask: NDArray[np.bool_] | None = None
) -> None:
    for name, array in arrays.items():
        buffers[name].write(array, mask=mask)
