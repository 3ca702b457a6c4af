"""Runs each part in a process of its own, so that its failure, crash or hang ends no other."""

import importlib
import multiprocessing
import os
import sys
import time
import traceback
import warnings
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.connection import Connection
from typing import Any

import kiln
from tests.bench.renderer import frames, queries, scenes
from tests.bench.renderer.run import Row, Run

# By module and function, since some import what a run without them need not have.
PARTS = {
    "frames": "frames.measure",
    "further": "frames.measure_further",
    "queries": "queries.measure",
    "latency": "latency.measure",
    "exports": "exports.measure",
    "worlds": "growth.measure_worlds",
    "instances": "growth.measure_instances",
    "scenery": "scenery.measure_growth",
    "terrain": "scenery.measure_terrain",
    "robot": "loading.measure_robot",
    "triangles": "loading.measure_triangles",
    "first-frame": "first_frame.measure",
    "overhead": "overhead.measure",
    "meshes": "loading.measure_meshes",
    "environments": "environments.measure",
    "training": "training.measure",
    "embree": "embree.measure",
    "opencl": "opencl.measure",
}

# These have no half without their peer.
NEED_PEER = ("training",)

# For training.compile_peer. They have most of a step's kernels, and the slowest come first.
_COLLISION_SHARES = 8
_TRAINING_STAGES: list[tuple[object, ...]] = [
    *(("collision", share, _COLLISION_SHARES) for share in range(_COLLISION_SHARES)),
    *zip(["solve", "fwd_velocity", "make_constraint", "render", "euler", "fwd_acceleration"]),
    *zip(["fwd_kinematics", "fwd_actuation", "crb", "transmission"]),
]

_PROCESSES = multiprocessing.get_context("spawn")


def _call(function: str, *arguments: object) -> Any:  # noqa: ANN401 (whatever the function gives)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # Libraries print, and the report is there.
    warnings.filterwarnings("ignore", "kiln.mujoco does not draw", kiln.KilnWarning)
    module, name = function.split(".")
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)(*arguments)


def compile_peer(run: Run, parts: Sequence[str]) -> None:
    """Fills Warp's cache on all cores. It would otherwise compile for minutes, on one."""
    jobs: list[tuple[object, ...]] = []
    if "training" in parts:
        jobs += [("training.compile_peer", run, *stage) for stage in _TRAINING_STAGES]
    for scene in reversed(run.scenes):  # The slowest come first.
        if ("frames" if scene in scenes.NAMES else "further") in parts:
            jobs += [("frames.compile_peer", run, scene, m) for m in frames.modes_of(run, scene)]
        if "queries" in parts and scene in queries.SCENES:
            jobs.append(("queries.compile_peer", run, scene))
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), _PROCESSES) as pool:
        for future in [pool.submit(_call, *job) for job in jobs]:  # type: ignore[arg-type]
            if error := future.exception():  # The part compiles what is left, or fails for itself.
                print(f"compiling the peer ahead failed: {error!r}", file=sys.stderr)


def _send_rows(part: str, run: Run, pipe: Connection) -> None:
    try:
        for row in _call(PARTS[part], run):
            pipe.send(row)
    except Exception as error:
        traceback.print_exc()
        pipe.send(Row.failed(part, error))
    pipe.send(None)


def measure(part: str, run: Run, limit_seconds: float) -> Iterator[Row]:
    ours, theirs = _PROCESSES.Pipe(duplex=False)
    process = _PROCESSES.Process(target=_send_rows, args=(part, run, theirs))
    process.start()
    theirs.close()
    deadline = time.monotonic() + limit_seconds
    try:
        while ours.poll(max(deadline - time.monotonic(), 0)):
            if (row := ours.recv()) is None:
                process.join(max(deadline - time.monotonic(), 0))
                return
            yield row
        yield Row(part, error=f"it took more than {limit_seconds:g} s")
    except EOFError:
        process.join()
        yield Row(part, error=f"its process ended with status {process.exitcode}")
    finally:
        process.kill()
        process.join()
