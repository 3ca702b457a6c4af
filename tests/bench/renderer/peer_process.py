"""A `PeerRig` in a process of its own, so that many can be made at once.

MuJoCo Warp builds a tree over every world's geoms and cloth on one of the host's cores, which for
the large scenes takes far longer than all of a row's frames.
"""

import multiprocessing
import os
import sys
from multiprocessing.connection import Connection
from typing import Any

from tests.bench.renderer import agreement
from tests.bench.renderer.run import Run


def _serve(pipe: Connection, run: Run, scene: str, *, worlds: int, size: int, mode: str) -> None:
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    from tests.bench.renderer.peer import PeerRig  # noqa: PLC0415

    rig = PeerRig(run.poses(scene, worlds), worlds, size, mode)
    pipe.send(None)
    pipe.send(rig.wall_ms(pipe.recv()))
    pipe.send(rig.pictures())


class PeerProcess:
    """Its methods are for one call each, in this order."""

    def __init__(self, run: Run, scene: str, worlds: int, size: int, mode: str) -> None:
        """It does not wait."""
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        row = {"worlds": worlds, "size": size, "mode": mode}
        self._process = context.Process(None, _serve, None, (theirs, run, scene), row, daemon=True)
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
