"""What each part of the benchmark is given, and what it gives back."""

import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import mujoco

import kiln
from tests.bench.renderer import further_scenes, scenes
from tests.bench.renderer.scenes import Poses

Size = TypeVar("Size")


@dataclass(frozen=True)
class Run:
    """The daemon, and the command line's choices."""

    address: str
    adapter: str | None
    has_peer: bool
    is_quick: bool
    models: Path | None
    scenes: list[str]
    sizes: list[int]
    modes: list[str]
    rays: int
    frames: int

    def connect(self) -> kiln.Session:
        return kiln.connect(self.address, self.adapter, name="benchmark")

    def model(self, scene: str) -> mujoco.MjModel:
        return scenes.load(scene, self.models)

    def poses(self, scene: str, worlds: int) -> Poses:
        """Enough for each frame of a row."""
        return further_scenes.poses_of(scene, self.models, worlds + WARM_FRAMES + self.frames)

    def scale(self, full: Size, *, quick: Size) -> Size:
        return quick if self.is_quick else full


@dataclass
class Row:
    """A measurement whose output was right, or else an `error`."""

    work: str
    unit: str = ""
    kiln: float | None = None
    baseline: float | None = None
    baseline_name: str = ""
    ratio: float | None = None
    goal: str = ""
    met: bool | None = None
    error: str | None = None
    details: dict[str, object] = field(default_factory=dict)

    @classmethod
    def failed(cls, work: str, error: BaseException) -> "Row":
        return cls(work, error=f"{type(error).__name__}: {error}")


# The first frames compile kernels and raise the clocks.
WARM_FRAMES = 2


def median_ms(frames: int, prepare: Callable[[int], object], work: Callable[[], object]) -> float:
    """Times `work` by the wall clock, each time after `prepare`, which takes a frame's number."""
    seconds = []
    for frame in range(WARM_FRAMES + frames):
        prepare(frame)
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return 1e3 * statistics.median(seconds[WARM_FRAMES:])
