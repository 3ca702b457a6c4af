"""Builds and runs a benchmark: `./dev bench [NAME] [ARGUMENT...]`.

The names are boundary, renderer, opengl, mjlab and jax. With none it runs the first two, and
gives each the arguments.
"""

import os
import subprocess
import sys

from tools import check_integration, run, workspace

_BOUNDARY = "//tests/bench:kiln-bench"
_EMBREE_CASTER = "//tests/bench/renderer:embree_caster.so"
_OF_INTEGRATIONS = ("mjlab", "jax")


def main() -> None:
    targets = {"boundary": _BOUNDARY, "renderer": _EMBREE_CASTER, "opengl": "//:kiln"}
    arguments = sys.argv[1:]
    if arguments and arguments[0] in _OF_INTEGRATIONS:
        name = arguments.pop(0)
        check_integration.run_python(name, "-m", f"tests.{name}.benchmark", *arguments)
        return
    names = (
        [arguments.pop(0)] if arguments and arguments[0] in targets else ["boundary", "renderer"]
    )
    workspace.build("//:kilnd", run.SITE, *(targets[name] for name in names))

    run.add_to_path(workspace.ROOT)
    run.add_to_path(run.built(run.SITE))
    os.environ.setdefault("KILN_DAEMON", str(run.built("//:kilnd")))
    os.environ["KILN_EMBREE_CASTER"] = str(run.built(_EMBREE_CASTER))
    commands = {
        "boundary": [str(run.built(_BOUNDARY))],
        "renderer": [sys.executable, "-m", "tests.bench.renderer"],
        "opengl": [sys.executable, "-m", "tests.bench.opengl"],
    }
    folder = workspace.callers_folder()
    statuses = [subprocess.call(commands[name] + arguments, cwd=folder) for name in names]
    sys.exit(any(statuses))


if __name__ == "__main__":
    main()
