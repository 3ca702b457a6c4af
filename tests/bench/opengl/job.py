"""Runs one work in some processes at once, under whichever renderer they have."""

import argparse
import dataclasses
import itertools
import multiprocessing
import statistics
import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from threading import Barrier, BrokenBarrierError
from typing import Any

import mujoco
import numpy as np

from tests.bench.opengl.works import WORKS, Clock, Work
from tests.frameworks.view import Array

_WARM_STEPS = 4
# However slow the renderer, each phase makes this many, and the last of them is checked.
_LEAST_ROUNDS = 4

_barrier: Barrier


@dataclasses.dataclass
class Figures:
    """Those of one process. A rate is in pictures a second.

    Attributes:
        step_ms, reset_ms: the median time in rendering.
        reload_ms: what is left of `reset_ms` without the drawing of its pictures.
        stepping_rate: with the package's physics and controllers between the pictures.
        drawing_rate: with only kinematics between them.
        pictures: some from each timed phase, of states that are the same for every renderer.
    """

    step_ms: float = 0
    reset_ms: float = 0
    reload_ms: float = 0
    stepping_rate: float = 0
    drawing_rate: float = 0
    gpu_mib: float = 0
    pictures: list[Array] = dataclasses.field(default_factory=list)


def gpu_mib() -> float:
    """What all processes hold on all of NVIDIA's GPUs."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    return sum(map(float, subprocess.check_output(query, text=True).split()))


def _rate(seconds: float, make: Callable[[], Array], figures: Figures) -> float:
    _barrier.wait()
    start, rounds = time.perf_counter(), 0
    while rounds < _LEAST_ROUNDS or time.perf_counter() - start < seconds:
        pictures = make()
        rounds += 1
        if rounds == _LEAST_ROUNDS:
            figures.pictures.append(pictures)
    return rounds * len(pictures) / (time.perf_counter() - start)


def _reset_ms(work: Work, clock: Clock, figures: Figures) -> tuple[float, float]:
    """The time in rendering, and how much longer that is than drawing its pictures again."""
    clock.lap()
    clock.calls.clear()
    figures.pictures.append(work.reset())
    whole = clock.lap()
    for _ in range(clock.calls["render"] // len(figures.pictures[-1])):
        work.draw()
    return 1e3 * whole, 1e3 * (whole - clock.lap())


def _measure(arguments: argparse.Namespace) -> Figures:
    clock, figures = Clock(), Figures()
    work = WORKS[arguments.work](clock)
    work.reset()

    if arguments.resets:
        resets = [_reset_ms(work, clock, figures) for _ in range(arguments.resets)]
        figures.reset_ms, figures.reload_ms = np.median(resets, axis=0)

    states = []
    for _ in range(_WARM_STEPS):
        work.step()
        states.append(work.data.qpos.copy())
    clock.lap()
    laps = []

    def step() -> Array:
        pictures = work.step()
        laps.append(clock.lap())
        return pictures

    figures.stepping_rate = _rate(arguments.seconds, step, figures)
    figures.step_ms = 1e3 * statistics.median(laps)

    cycle = itertools.cycle(states)

    def draw() -> Array:
        work.data.qpos = next(cycle)
        for place in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            place(work.model, work.data)
        return work.draw()

    figures.drawing_rate = _rate(arguments.seconds, draw, figures)

    # One reads it while the others wait, with all that they hold.
    if _barrier.wait() == 0 and arguments.memory:
        figures.gpu_mib = gpu_mib()
    _barrier.wait()
    return figures


def _measure_or_free_the_others(arguments: argparse.Namespace) -> Figures | None:
    try:
        return _measure(arguments)
    except BrokenBarrierError:
        return None  # The one that broke it has the reason.
    except BaseException:
        _barrier.abort()
        raise


def _share(barrier: Barrier) -> None:
    global _barrier  # noqa: PLW0603
    _barrier = barrier


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("work", choices=WORKS)
    add("result", type=Path, help="an .npz file for `Figures`, with a row for each process")
    add("--processes", type=int, required=True)
    add("--seconds", type=float, required=True, help="of each timed phase")
    add("--resets", type=int, default=0)
    add("--memory", action="store_true")
    arguments = parser.parse_args()
    context, count = multiprocessing.get_context("spawn"), arguments.processes
    with ProcessPoolExecutor(count, context, _share, (context.Barrier(count),)) as pool:
        everyones = list(pool.map(_measure_or_free_the_others, [arguments] * count))
    names = [field.name for field in dataclasses.fields(Figures)]
    arrays: dict[str, Any] = {name: [getattr(each, name) for each in everyones] for name in names}
    np.savez(arguments.result, **arrays)


if __name__ == "__main__":
    main()
