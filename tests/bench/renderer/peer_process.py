"""A `PeerRig` in a process of its own, so that many can be made at once.

MuJoCo Warp builds a tree over every world's geoms and cloth on one of the host's cores, which for
the large scenes takes far longer than all of a row's frames.
"""

import multiprocessing
import os
import sys
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

from tests.bench.renderer import agreement
from tests.bench.renderer.scenes import Poses


def _serve(pipe: Connection, posed: Callable[[], Poses], worlds: int, size: int, mode: str) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    from tests.bench.renderer.peer import PeerRig  # noqa: PLC0415

    rig = PeerRig(posed(), worlds, size, mode)
    pipe.send(None)
    pipe.send(rig.wall_ms(pipe.recv()))
    pipe.send(rig.pictures())


class PeerProcess:
    """Its methods are for one call each, in this order."""

    def __init__(self, posed: Callable[[], Poses], worlds: int, size: int, mode: str) -> None:
        """It does not wait. `posed` is called in the new process."""
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        arguments = theirs, posed, worlds, size, mode
        self._process = context.Process(target=_serve, args=arguments, daemon=True)
        self._process.start()
        theirs.close()

    def wait_until_idle(self) -> None:
        """Until it is ready, or has failed."""
        self._pipe.poll(None)

    def wall_ms(self, frames: int) -> float:
        self._receive()
        self._pipe.send(frames)
        return float(self._receive())

    def pictures(self) -> agreement.Pictures:
        """Ends the process, whose end must not disturb the next row."""
        pictures: agreement.Pictures = self._receive()
        self._process.kill()
        self._process.join()
        return pictures

    def _receive(self) -> Any:  # noqa: ANN401
        try:
            return self._pipe.recv()
        except EOFError:
            self._process.join()
            raise RuntimeError(f"the peer ended with status {self._process.exitcode}") from None
