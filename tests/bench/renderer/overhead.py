"""How much longer `render().wait()` takes than the device does over the frame."""

import statistics
import time
from collections.abc import Iterator

from tests.bench.renderer.rig import Rig
from tests.bench.renderer.run import WARM_FRAMES, Row, Run
from tests.bench.renderer.scenes import Poses

_GOAL_US = 50
_SIZE = 64


def _measure(rig: Rig, frames: int) -> Row:
    """The device takes as long over one frame as over its repeat, which it times."""
    over_us = []
    device_us = []
    for number in range(WARM_FRAMES + frames):
        rig.pose(number)
        start = time.perf_counter()
        rig.sensor.render().wait()
        wall_us = 1e6 * (time.perf_counter() - start)
        rig.pose(number)
        device_us.append((rig.sensor.render(timed=True).wait().device_ns or 0) / 1e3)
        over_us.append(wall_us - device_us[-1])
    rig.check()
    over = statistics.median(over_us[WARM_FRAMES:])
    return Row(
        f"a frame's wall time over its device time, with shadows in {rig.worlds:,} worlds",
        "us",
        over,
        goal=f"under {_GOAL_US} us",
        met=over < _GOAL_US,
        details={"device_us": statistics.median(device_us), "most": max(over_us[WARM_FRAMES:])},
    )


def measure(run: Run) -> Iterator[Row]:
    # Waits that are short, usual, and longer than either end would spin for.
    counts, frames = run.scale((16, 4096, 32768), quick=(1,)), run.scale(30, quick=1)
    poses = Poses(run.model("kitchen"), max(counts) + WARM_FRAMES + frames)
    for worlds in counts:
        with run.connect() as session:
            yield _measure(Rig(session, poses, worlds, _SIZE, "shadows"), frames)
