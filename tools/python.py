"""Builds the Python package and the daemon, and becomes a Python that can `import kiln`."""

import sys
from pathlib import Path

from tools import run, workspace


def main() -> None:
    arguments = sys.argv[1:]
    match arguments:
        case ["-m", module, *_] if module.startswith("tools."):
            # These need no package, and must run even when nothing builds.
            folder = workspace.ROOT
        case _:
            workspace.build("//:kilnd", run.SITE)
            folder = run.built(run.SITE)
    run.add_to_path(folder)
    run.become(Path(sys.executable), arguments)


if __name__ == "__main__":
    main()
