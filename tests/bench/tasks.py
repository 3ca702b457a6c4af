"""Compares a package's tasks under Kiln and under its own renderer.

Both start from one seed, and a row counts only if their first pictures agree.
"""

import argparse
import os
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import kiln

_LEVELS = 255


def compare(
    integration: ModuleType,
    measure: Callable[[str, int, int, int], tuple[float, Any]],
    tasks: Sequence[str],
    own_size: int,
) -> None:
    """Reads the command line, and prints a row for each task and size.

    `measure` takes a task, the worlds, the size and the steps. It gives the steps a second, and the
    first observation, whose range is 1.
    """
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--tasks", nargs="+", default=tasks)
    add("--sizes", nargs="+", type=int, default=[own_size, 128], help=f"theirs is {own_size}")
    add("--worlds", type=int, default=1024)
    add("--steps", type=int, default=20)
    arguments = parser.parse_args()
    daemon = kiln.LocalDaemon(["--wait-for-kernels"])  # So that no general kernel is timed.
    os.environ["KILN_ADDRESS"] = daemon.address
    for task in arguments.tasks:
        for size in arguments.sizes:
            work = (task, arguments.worlds, size, arguments.steps)
            integration.uninstall()
            theirs, their_pictures = measure(*work)
            integration.install()
            ours, our_pictures = measure(*work)
            levels = _LEVELS * abs(our_pictures - their_pictures).mean().item()
            if not levels < 1:
                raise SystemExit(f"{task}'s pictures are {levels:.2f} levels apart")
            print(
                f"{task} at {size}x{size}: {ours:,.0f} steps/s against {theirs:,.0f}, "
                f"{ours / theirs:.2f} times; {levels:.3f} levels apart"
            )
