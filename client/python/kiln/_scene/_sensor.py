"""What cameras, lidars and ray queries have in common."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from kiln import _checks, _native
from kiln._core import _selection
from kiln._core._buffer import Buffer
from kiln._core._resource import Resource, object_name
from kiln._core._session_base import SessionBase
from kiln._core._work import Stream, submission
from kiln._errors import Error
from kiln._interop import _client_capture
from kiln._interop._sources import Data
from kiln._layout import Layout
from kiln._scene._frame import Frame, NamedArrays
from kiln._typing import override


@dataclass(frozen=True, kw_only=True)
class RangeNoise:
    """Changes `depth`, `range` and `points`.

    What it draws depends only on the seed, the world, the frame's number and the ray.

    Attributes:
        stddev: of a normal error, in metres: a number, or a, b and c of `a + b r + c r**2` at range
            r.
        dropout: the chance that a ray gives 0 there, and in `intensity`, although it hit.
        seed: sensors with the same one draw the same numbers. By default each gets a fresh one,
            which is its `noise_seed`.
        first_world: what it takes the scene's first world to be, where one batch of worlds is split
            among scenes.
    """

    stddev: ArrayLike = 0
    dropout: float = 0
    seed: int | None = None
    first_world: int = 0


class Sensor(Resource[_native.Sensor]):
    """A camera, a lidar or ray queries in every world of a scene, which it keeps alive.

    Its first frame compiles its kernels, unless they are cached.
    """

    outputs: dict[str, Buffer]
    """The buffers that each frame overwrites, at fixed addresses. A view of one shows each."""
    mounts: Buffer
    """float32 `[worlds, 7]`: its pose on its body, which each frame reads."""
    frame_numbers: Buffer
    """uint32 `[worlds]`: how many frames each world has had. Its noise depends on that."""
    noise_seed: int | None
    """The one that its `RangeNoise` gave, or else its fresh one. None if it has no noise."""
    # What errors call it, if not its class's name.
    _noun = ""

    def __init__(self, session: SessionBase, native: _native.Sensor, label: str) -> None:
        noun = self._noun or type(self).__name__.lower()
        super().__init__(session, native, object_name(noun, label))
        self._outputs = _by_name(native.outputs())
        self._metadata = _by_name(native.facts())
        self._settings = self._buffers_of(_by_name(native.settings()))
        self.outputs = self._buffers_of(self._outputs)
        self.mounts = self._settings["mounts"]
        self.frame_numbers = Buffer(session, *self._metadata["numbers"], "numbers")
        self.noise_seed = native.noise_seed

    def _buffers_of(self, arrays: NamedArrays) -> dict[str, Buffer]:
        return {name: Buffer(self._session, *array, name) for name, array in arrays.items()}

    def _setting(self, name: str, why_not: str) -> Buffer:
        if name not in self._settings:
            raise Error(f"{self._name} has no {name}{why_not}", "FAILED_PRECONDITION")
        return self._settings[name]

    def render(
        self,
        *,
        mask: Data = None,
        indices: Data = None,
        worlds: Data = None,
        stream: Stream | None = None,
        timed: bool = False,
        label: str = "",
    ) -> Frame:
        """Draws the worlds as they stand after what the stream already holds. Does not wait.

        Args:
            mask: draws only these, as in `Buffer.write`. The others' outputs stay as they are.
            indices: the same, as a list.
            worlds: either of those, where its dtype and size tell which.
            stream: by default the session's own.
            timed: asks for `Completion.device_ns`.
            label: what errors and timings call the render.
        """
        choice = {"mask": mask, "indices": indices, "worlds": worlds}
        return _render_together([self], choice, stream, timed, label)[0]

    @override
    def release(self) -> None:
        super().release()
        self._outputs, self._metadata = {}, {}
        for buffer in (self.frame_numbers, *self.outputs.values(), *self._settings.values()):
            buffer.release()


def sensor_list(sensors: Iterable[Sensor]) -> tuple[Sensor, ...]:
    """Checks the argument `sensors` of a call that draws."""
    if not isinstance(sensors, Iterable):
        raise _checks.refusal("sensors", "a list of cameras and lidars", sensors)
    return tuple(_checks.instance("a sensor", sensor, Sensor) for sensor in sensors)


def render(
    self: SessionBase,
    sensors: Iterable[Sensor],
    *,
    mask: Data = None,
    indices: Data = None,
    worlds: Data = None,
    stream: Stream | None = None,
    timed: bool = False,
    label: str = "",
) -> list[Frame]:
    """As each sensor's `render`, in one submission.

    Where their outputs have views, this process's GPU is then waited for and held only once.
    """
    listed = sensor_list(sensors)
    choice = {"mask": mask, "indices": indices, "worlds": worlds}
    return _render_together(listed, choice, stream, timed, label) if listed else []


def _render_together(
    sensors: Sequence[Sensor],
    choice: Mapping[str, Data],
    stream: Stream | None,
    timed: bool,
    label: str,
) -> list[Frame]:
    """`choice` has the keywords that choose worlds. There is at least one sensor."""
    _client_capture.refuse("a render")
    options = submission(stream, timed, label)
    # Taken first, since another thread may release a sensor.
    arrays = [(sensor._outputs, sensor._metadata) for sensor in sensors]
    natives, first = [sensor._native for sensor in sensors], sensors[0]
    chosen = _selection.select(first._session, first._name, first.mounts.shape[0], **choice)
    frames = _native.render(natives, None if chosen is None else chosen._mask(stream), options)
    return [Frame(first._session, frame, *each) for frame, each in zip(frames, arrays, strict=True)]


def _by_name(arrays: Iterable[_native.Array]) -> NamedArrays:
    return {each.name: (each.buffer(), Layout.checked(each.shape, each.dtype)) for each in arrays}


def options(keywords: dict[str, Any]) -> dict[str, Any]:
    """Spells out the short forms of the keywords that every sensor has."""
    outputs, noise = keywords["outputs"], keywords["noise"]
    if noise is not None:
        stddev = _checks.instance("noise", noise, RangeNoise).stddev
        terms = _checks.numbers(
            "stddev", np.full(1, stddev) if np.isscalar(stddev) else stddev, (1, 2, 3)
        )
        noise = vars(noise) | {"stddev": [*terms, 0, 0][:3]}
    return keywords | {
        "outputs": [outputs] if isinstance(outputs, str) else outputs,
        "noise": noise,
    }
