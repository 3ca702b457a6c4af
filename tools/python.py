"""Builds the Python package and the daemon, and becomes a Python that can `import kiln`."""

import os
import sys
from pathlib import Path

from tools import run, workspace

SITE = "//client/python:site"


def add_to_path(folder: Path) -> None:
    """Has the programs that this process starts import from `folder` first."""
    others = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = f"{folder}{os.pathsep}{others}" if others else str(folder)


def main() -> None:
    arguments = sys.argv[1:]
    match arguments:
        case ["-m", module, *_] if module.startswith("tools."):
            # These need no package, and must run even when nothing builds.
            folder = workspace.ROOT
        case _:
            workspace.build("//:kilnd", SITE)
            folder = run.built(SITE)
    add_to_path(folder)
    run.become(Path(sys.executable), arguments)


if __name__ == "__main__":
    main()
