"""A simulation rides out a neighbour's crashes: `./dev python crashing_neighbour.py`.

Each leg reads one buffer and writes the other. Lost work may have partly run, but it never wrote
the buffer that it started from, so the simulation resumes and runs that leg again.
"""

import threading
from collections.abc import Callable
from typing import TypeVar

import numpy as np

import kiln

CELLS = 4096
STEPS_A_LEG = 200

# Heat spreads round a ring, and each step adds some. Whole numbers make the result exact.
DIFFUSE = """
[shader("compute")] [numthreads(64, 1, 1)]
void diffuse(uint3 id : SV_DispatchThreadID, uniform uint cells,
             StructuredBuffer<int> before, RWStructuredBuffer<int> after) {
  let around = before[(id.x + cells - 1) % cells] + before[(id.x + 1) % cells];
  after[id.x] = (around + 2 * before[id.x]) / 4 + 1;
}"""

STRAY = """
[shader("compute")] [numthreads(1, 1, 1)]
void stray(uniform int* data, uniform uint64_t far) { data[far] = 1; }"""

Result = TypeVar("Result")


def persistently(session: kiln.Session, work: Callable[[], Result]) -> Result:
    """Does `work`, which must be safe to repeat, until no fault cuts it short."""
    aborted = False
    while True:
        try:
            if aborted:
                print(f"resumed; in doubt are the tickets in {session.resume()}")
            return work()
        except kiln.Error as error:
            if error.code != "ABORTED":
                raise
            aborted = True


def crash(session: kiln.Session, times: int) -> None:
    stray, data = session.compile(STRAY), session.buffer(shape=1, dtype="i4")
    for _ in range(times):
        try:
            session.dispatch(stray, 1, {"data": data, "far": 1 << 34}).wait()
        except kiln.Error as error:
            print(f"the neighbour: {error}")
            session.resume()


def main() -> None:
    heat = np.random.default_rng(1).integers(1 << 20, size=CELLS, dtype="i4")
    with (
        kiln.LocalDaemon(["--log-level", "off"]) as daemon,
        kiln.connect(daemon.address, name="simulation") as session,
        kiln.connect(daemon.address, name="neighbour") as neighbour,
    ):
        diffuse = session.compile(DIFFUSE)
        safe, next_safe, scratch = (session.buffer(heat) for _ in range(3))
        session.wait()

        def leg() -> None:
            before = safe
            for after in [scratch, next_safe] * (STEPS_A_LEG // 2):
                session.dispatch(diffuse, CELLS, {"cells": CELLS, "before": before, "after": after})
                before = after
            session.wait()

        crashes = threading.Thread(target=crash, args=(neighbour, 3))
        crashes.start()
        steps = 0
        while crashes.is_alive():
            persistently(session, leg)
            safe, next_safe = next_safe, safe
            steps += STEPS_A_LEG
        result = persistently(session, safe.numpy)

    for _ in range(steps):
        heat = (np.roll(heat, 1) + np.roll(heat, -1) + 2 * heat) // 4 + 1
    print(f"after {steps} steps, {np.count_nonzero(result != heat)} cells differ from NumPy's")


if __name__ == "__main__":
    main()
