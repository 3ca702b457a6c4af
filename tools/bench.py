"""Builds the benchmark, and runs it with the Python package at hand."""

import sys

from tools import python, run, workspace

_BENCHMARK = "//tests/bench:kiln-bench"


def main() -> None:
    workspace.build("//:kilnd", python.SITE, _BENCHMARK)
    python.add_to_path(run.built(python.SITE))
    run.become(run.built(_BENCHMARK), sys.argv[1:])


if __name__ == "__main__":
    main()
