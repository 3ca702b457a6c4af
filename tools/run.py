"""Builds a program, and becomes it: `python -m tools.run //PACKAGE:NAME [ARGUMENT...]`.

`bazel run` would change the working directory, split arguments at spaces and keep signals from
the program.
"""

import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from tools import workspace

SITE = "//client/python:site"
_READ_BY_PYTHON = (".urdf", ".usd", ".usda", ".usdc", ".usdz", ".xacro", ".xml")


def built(target: str) -> Path:
    """Where Bazel puts a target's program or folder."""
    return (workspace.ROOT / "bazel-bin").resolve().joinpath(*target.removeprefix("//").split(":"))


def add_to_path(folder: Path) -> None:
    """Has the programs that this process starts import from `folder` first."""
    others = os.environ.get("PYTHONPATH")
    os.environ["PYTHONPATH"] = f"{folder}{os.pathsep}{others}" if others else str(folder)


def become(program: Path, arguments: Sequence[str]) -> NoReturn:
    """Runs `program` in this process and the caller's folder, with the daemon that was built."""
    os.environ.setdefault("KILN_DAEMON", str(built("//:kilnd")))
    os.chdir(workspace.callers_folder())
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execl(program, program, *arguments)


def main() -> None:
    target, *arguments = sys.argv[1:]
    targets = ["//:programs", target]
    # The Python package is slow to build. `kiln run` needs it, and `kiln render` for some files.
    if arguments[:1] == ["run"] or any(
        argument.lower().endswith(_READ_BY_PYTHON) for argument in arguments
    ):
        targets.append(SITE)
        add_to_path(built(SITE))
    workspace.build(*targets)
    become(built(target), arguments)


if __name__ == "__main__":
    main()
