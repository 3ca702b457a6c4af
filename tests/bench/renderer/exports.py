"""What it costs to keep a frame's output as a PyTorch tensor, beside the frame itself."""

import statistics
import time
from collections import deque
from collections.abc import Iterator

import numpy as np
import torch

from tests.bench.renderer.rig import Rig
from tests.bench.renderer.run import WARM_FRAMES, Row, Run
from tests.bench.renderer.scenes import Poses

_GOAL_PERCENT = 5
_SIZE = 64
_MOST_DIFFERING = 1e-4


def _step_ms(rig: Rig, frames: int, output: str | None, most_kept: int) -> float:
    """Of a render and its wait, or its export. The oldest tensor that is kept is then checked."""
    kept: deque[tuple[int, torch.Tensor]] = deque(maxlen=most_kept)
    seconds = []
    for number in range(WARM_FRAMES + frames):
        rig.pose(number)
        start = time.perf_counter()
        frame = rig.sensor.render()
        if output is None:
            frame.wait()
        else:
            kept.append((number, torch.from_dlpack(frame[output])))
        seconds.append(time.perf_counter() - start)
    if output is not None:
        number, tensor = kept[0]
        rig.pose(number)
        again = rig.sensor.render()[output].numpy()
        # Where triangles coincide, a GPU may round either one's value into a pixel.
        differing = ~np.isclose(tensor.cpu().numpy(), again, rtol=1e-4)
        np.testing.assert_array_less(differing.mean(), _MOST_DIFFERING)
        rig.check()
    return 1e3 * statistics.median(seconds[WARM_FRAMES:])


def measure(run: Run) -> Iterator[Row]:
    worlds, frames = max(run.rays // _SIZE**2, 1), run.scale(60, quick=2)
    poses = Poses(run.model("kitchen"), worlds + WARM_FRAMES + frames)
    with run.connect() as session:
        rig = Rig(session, poses, worlds, _SIZE, "color")
        for output, most_kept, keeping in [
            ("color", 1, "until the next"),
            ("depth", 1, "until the next"),
            ("color", frames, "for good, in new memory"),
        ]:
            plain_ms = _step_ms(rig, frames, None, 0)
            percent = 100 * (_step_ms(rig, frames, output, most_kept) / plain_ms - 1)
            yield Row(
                f"an export of kitchen's {output} in {worlds:,} worlds, kept {keeping}",
                "% of the frame",
                percent,
                goal=f"at most {_GOAL_PERCENT}%",
                met=percent <= _GOAL_PERCENT,
                details={"frame_ms": plain_ms},
            )
