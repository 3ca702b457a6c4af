"""One world, from a pose to pixels in the client's memory."""

from collections.abc import Iterator

import numpy as np

from kiln.mujoco import Renderer
from tests.bench.renderer import agreement
from tests.bench.renderer.run import WARM_FRAMES, Row, Run, median_ms
from tests.bench.renderer.scenes import CAMERA, Poses

_GOAL_MS = 0.5


def measure(run: Run) -> Iterator[Row]:
    width, height = run.scale((640, 480), quick=(64, 48))
    frames = run.scale(200, quick=2)
    model = run.model("kitchen")
    poses = Poses(model, WARM_FRAMES + frames)
    states = [poses.data(frame) for frame in range(WARM_FRAMES + frames)]
    upcoming = iter(states)
    with run.connect() as session:
        renderer = Renderer(session, model, cameras={CAMERA: (width, height)})
        pixels = session.host_buffer(shape=(1, height, width, 3), dtype=np.uint8)

        def step() -> None:
            renderer.update(next(upcoming))
            session.copy(renderer.render()[CAMERA]["color"], pixels).wait()

        ms = median_ms(frames, lambda _: None, step)
        agreement.check_color(session, model, states[-1], pixels.array[0])
    work = f"one kitchen world at {width}x{height}, from an MjData to host memory"
    yield Row(work, "ms", ms, goal=f"under {_GOAL_MS} ms", met=ms < _GOAL_MS)
