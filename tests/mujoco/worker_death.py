"""Kills a worker in the middle of an enqueued frame."""

import os
import signal
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numpy.testing import assert_array_equal

import kiln

_UNDRAWN = -1
_TRIES = 100


def check_redone(draw: Callable[[], None], daemon: kiln.LocalDaemon, camera: kiln.Camera) -> None:
    """`draw` enqueues the camera's depth, on a daemon that has only the CPU adapter."""
    draw()
    depth = np.from_dlpack(camera.outputs["depth"]).reshape(-1)
    expected = depth.copy()
    worker = kiln.list_adapters(daemon.address)[0].worker_process
    for _ in range(_TRIES):
        camera.outputs["depth"].write(np.full(camera.outputs["depth"].shape, _UNDRAWN, "f4"))
        camera.outputs["depth"][:1].numpy()  # Waits for the write.
        with ThreadPoolExecutor(1) as pool:
            launch = pool.submit(draw)
            while (depth == _UNDRAWN).all() and not launch.done():
                os.sched_yield()
            os.kill(worker, signal.SIGSTOP)
            is_unfinished = (depth == _UNDRAWN).any()
            os.kill(worker, signal.SIGKILL if is_unfinished else signal.SIGCONT)
            launch.result()
        if is_unfinished:
            assert_array_equal(depth, expected)
            return
    raise AssertionError("every frame was over before its worker could be stopped")
