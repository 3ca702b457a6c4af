"""Builds a program, and becomes it: `python -m tools.run //PACKAGE:NAME [ARGUMENT...]`.

`bazel run` would change the working directory, split arguments at spaces and keep signals from
the program.
"""

import os
import signal
import sys

from tools import workspace


def main() -> None:
    target, *arguments = sys.argv[1:]
    workspace.build("//:programs", target)
    built = (workspace.ROOT / "bazel-bin").resolve()
    program = built.joinpath(*target.removeprefix("//").split(":"))

    os.environ.setdefault("KILN_DAEMON", str(built / "kilnd"))
    os.chdir(workspace.callers_folder())
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execl(program, program, *arguments)


if __name__ == "__main__":
    main()
