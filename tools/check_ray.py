"""Tests `kiln.ray` on a cluster of two nodes, with a Ray that stays out of the environment."""

import os
import subprocess
import sys
from pathlib import Path

from tools import run, workspace

_TESTS = workspace.ROOT / "tests" / "ray"
_VENV = workspace.ROOT / ".pixi" / "ray"


def _python_with_ray() -> Path:
    """A Python that has the environment's packages, and those that the tests pin."""
    python = _VENV / "bin" / "python"
    requirements, stamp = _TESTS / "requirements.txt", _VENV / "installed.txt"
    wanted = f"{sys.version}\n{requirements.read_text()}"
    if not stamp.exists() or stamp.read_text() != wanted:
        venv = ["venv", "--clear", "--system-site-packages", "--without-pip"]
        subprocess.check_call([sys.executable, "-m", *venv, _VENV])
        install = ["pip", "install", "--quiet", "--no-deps", "--requirement"]
        subprocess.check_call([python, "-m", *install, requirements])
        stamp.write_text(wanted)
    return python


def main() -> None:
    """Raises `subprocess.CalledProcessError` if the build, the installation or a test fails."""
    python = _python_with_ray()
    subprocess.check_call(["bazel", "build", "//:kilnd", run.SITE], cwd=workspace.ROOT)
    built = {"PYTHONPATH": str(run.built(run.SITE)), "KILN_DAEMON": str(run.built("//:kilnd"))}
    subprocess.check_call([python, "-m", "pytest", "-rs", _TESTS], env=os.environ | built)


if __name__ == "__main__":
    main()
