"""The benchmark's row from Python: `from_python.py ADDRESS ADAPTER COUNT [CUDA_PCI_ID]`.

Sends its parent the median seconds of a dispatch and wait, and then those of CuPy's. That is NaN
if CuPy is not installed, or the adapter is not CUDA's.
"""

import importlib.util
import math
import os
import statistics
import struct
import sys
import time
from collections.abc import Callable

import numpy as np

import kiln

PARENT_SOCKET = 3
THREADS = 256

SLANG = """
[shader("compute")] [numthreads(256, 1, 1)]
void saxpy(uint3 id : SV_DispatchThreadID, uniform float a, uniform uint n,
           StructuredBuffer<float> x, RWStructuredBuffer<float> y) {
  if (id.x < n) y[id.x] += a * x[id.x];
}"""

CUDA = """
extern "C" __global__ void saxpy(float a, unsigned n, const float* x, float* y) {
  unsigned id = blockIdx.x * blockDim.x + threadIdx.x;
  if (id < n) y[id] += a * x[id];
}"""


def median_seconds(step: Callable[[], object], count: int) -> float:
    """Runs `step` twice `count` times, of which the first half warms up."""
    samples = []
    for _ in range(2 * count):
        start = time.perf_counter()
        step()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples[count:])


def time_kiln(address: str, adapter: str, count: int) -> float:
    with kiln.connect(address, adapter) as session:
        saxpy = session.compile(SLANG)
        x = session.buffer(np.ones(THREADS, "f4"))
        y = session.buffer(np.zeros(THREADS, "f4"))
        args = {"a": 1.0, "n": THREADS, "x": x, "y": y}
        seconds = median_seconds(
            lambda: session.dispatch(saxpy, threads=THREADS, args=args).wait(), count
        )
        np.testing.assert_array_equal(y.numpy(), 2 * count)
    return seconds


def time_cupy(pci_id: str, count: int) -> float:
    import cupy as cp  # noqa: PLC0415

    cp.cuda.Device.from_pci_bus_id(pci_id).use()
    saxpy = cp.RawKernel(CUDA, "saxpy")
    with cp.cuda.Stream(non_blocking=True) as stream:
        y = cp.zeros(THREADS, "f4")
        args = (cp.float32(1), cp.uint32(THREADS), cp.ones(THREADS, "f4"), y)

        def step() -> None:
            saxpy((1,), (THREADS,), args)
            stream.synchronize()

        seconds = median_seconds(step, count)
        cp.testing.assert_array_equal(y, 2 * count)
    return seconds


def main() -> None:
    address, adapter, count, *pci_id = sys.argv[1:]
    ours = time_kiln(address, adapter, int(count))
    has_cupy = pci_id and importlib.util.find_spec("cupy")
    theirs = time_cupy(pci_id[0], int(count)) if has_cupy else math.nan
    os.write(PARENT_SOCKET, struct.pack("dd", ours, theirs))


if __name__ == "__main__":
    main()
