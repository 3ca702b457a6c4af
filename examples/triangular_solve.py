"""Solves a sparse triangular system on every adapter: `./dev python examples/triangular_solve.py`.

One dispatch does it all. A wave takes each row, and waits on the flags of the earlier rows that it
needs. Rows are handed out in order, so whatever a wave waits for has been taken by one that is
running, in whichever order the adapter starts groups and however few it holds at once.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import kiln

LANES = 32

SOURCE = """
RWStructuredBuffer<Atomic<uint>> solved;  // A flag for each row.
uniform Atomic<uint>* next_row;
uniform Atomic<uint>* gave_up;
uniform uint patience;

// Once one wait has run out of patience none waits, so the kernel ends even if it cannot progress.
void wait_for(uint row) {
  for (uint turn = 0; solved[row].load(MemoryOrder.Acquire) == 0 && gave_up->load() == 0; ++turn) {
    if (turn == patience) gave_up->store(1);
  }
}

// The matrix's entries below the diagonal are in compressed rows.
[shader("compute")] [numthreads(32, 1, 1)]
void solve(uint lane : SV_GroupIndex, StructuredBuffer<uint> starts, StructuredBuffer<uint> columns,
           StructuredBuffer<float> values, StructuredBuffer<float> diagonal,
           StructuredBuffer<float> right_side, RWStructuredBuffer<float> x) {
  uint row = 0;
  if (lane == 0) row = next_row->add(1);
  row = WaveReadLaneAt(row, 0);

  float sum = 0;
  for (uint i = starts[row] + lane; i < starts[row + 1]; i += 32) {
    wait_for(columns[i]);
    sum += values[i] * x[columns[i]];
  }
  sum = WaveActiveSum(sum);
  if (lane != 0) return;
  x[row] = (right_side[row] - sum) / diagonal[row];
  solved[row].store(1, MemoryOrder.Release);
}"""

System = dict[str, Any]


def random_system(rows: int) -> System:
    """Each row needs up to 48 of the 200 before it. The diagonal dominates."""
    random = np.random.default_rng(0)
    counts = np.minimum(random.integers(0, 49, rows), np.arange(rows))
    row_of = np.repeat(np.arange(rows), counts)
    return {
        "starts": np.r_[0, np.cumsum(counts)].astype("u4"),
        "columns": random.integers(np.maximum(row_of - 200, 0), row_of).astype("u4"),
        "values": (random.uniform(-1, 1, len(row_of)) / counts[row_of]).astype("f4"),
        "diagonal": random.uniform(1, 2, rows).astype("f4"),
        "right_side": random.uniform(-1, 1, rows).astype("f4"),
    }


def solve_plainly(system: System) -> NDArray[np.float64]:
    x = np.array(system["right_side"], float)
    for row in range(len(x)):
        entries = slice(*system["starts"][row : row + 2])
        x[row] -= np.dot(system["values"][entries], x[system["columns"][entries]])
        x[row] /= system["diagonal"][row]
    return x


def solve(session: kiln.Session, system: System) -> tuple[NDArray[np.float32], float]:
    """Gives the solution, and the seconds that its dispatch took."""
    rows = len(system["diagonal"])
    kernel = session.compile(SOURCE)
    x = session.buffer(shape=rows, dtype="f4")
    gave_up = session.buffer(shape=1, dtype="u4")
    args = {name: session.buffer(array) for name, array in system.items()} | {
        "solved": session.buffer(shape=rows, dtype="u4"),
        "next_row": session.buffer(shape=1, dtype="u4"),
        "gave_up": gave_up,
        "patience": 2**22 if session.adapter.is_gpu else 2**27,  # A few seconds.
        "x": x,
    }
    session.wait()
    start = time.perf_counter()
    session.dispatch(kernel, threads=rows * LANES, args=args).wait()
    seconds = time.perf_counter() - start
    if gave_up.numpy()[0]:
        raise RuntimeError(f"on {session.adapter.name}, a row waited in vain")
    return x.numpy(), seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--save", type=Path, help="an .npz file for the system and its solutions")
    options = parser.parse_args()
    system = random_system(options.rows)
    expected = solve_plainly(system)
    solutions: dict[str, Any] = {}
    with kiln.LocalDaemon(["--backends=cuda,hip,cpu,opencl"]) as daemon:
        for adapter in kiln.list_adapters(daemon.address):
            name = f"{adapter.backend}:{adapter.ordinal}"
            with kiln.connect(daemon.address, adapter.uuid) as session:
                solutions[name], seconds = solve(session, system)
            error = np.abs(solutions[name] - expected).max()
            print(f"{name:9} {1e3 * seconds:7.1f} ms, within {error:.1e} of a plain solver")
    if options.save:
        np.savez(options.save, **system, **solutions)


if __name__ == "__main__":
    main()
