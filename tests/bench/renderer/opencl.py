"""Each OpenCL adapter's depth against the CPU adapter's, on the same rays."""

from collections.abc import Iterator
from typing import Any

from numpy.typing import NDArray

import kiln
from tests.bench.renderer import agreement, scenes
from tests.bench.renderer.rig import Rig
from tests.bench.renderer.run import Row, Run

_SIZE = 64
_LEAST_SHARE = 0.999


def _draw(run: Run, address: str, adapter: str, scene: str) -> tuple[float, NDArray[Any]]:
    """Millions of rays a second, and the last frame's depths."""
    worlds = run.scale(64, quick=4)
    with kiln.connect(address, adapter, name="benchmark") as session:
        rig = Rig(session, run.poses(scene, worlds), worlds, _SIZE, "depth")
        milliseconds = rig.wall_ms(run.frames)
        rig.check()
        return worlds * _SIZE**2 / milliseconds / 1e3, rig.pictures()["depth"]


def measure(run: Run) -> Iterator[Row]:
    with kiln.LocalDaemon(["--backends=opencl,cpu"]) as daemon:
        adapters = [each for each in kiln.list_adapters(daemon.address) if each.backend == "opencl"]
        if not adapters:
            raise RuntimeError("there is no OpenCL adapter; `kiln doctor` says why")
        for scene in (name for name in run.scenes if name in scenes.NAMES):
            baseline, expected = _draw(run, daemon.address, "cpu", scene)
            for adapter in adapters:
                rate, depth = _draw(run, daemon.address, adapter.uuid, scene)
                share = agreement.share_of_equal_depths(depth, expected)
                if share < _LEAST_SHARE:
                    raise agreement.WrongPicturesError(
                        f"in {scene}, only {share:.3%} of {adapter.name}'s depths are the CPU's"
                    )
                yield Row(
                    f"{scene} depth on opencl:{adapter.ordinal}",
                    "M rays/s",
                    rate,
                    baseline,
                    "the CPU adapter",
                    rate / baseline,
                    details={"device": adapter.name, "equal_depths": f"{share:.3%}"},
                )
