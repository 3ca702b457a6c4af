"""Tests an integration beside its real package, which stays out of the environment."""

import os
import subprocess
import sys
from pathlib import Path

from tools import run, workspace

# Each is a folder of tests/, with a requirements.txt.
NAMES = ("jax", "mjlab", "newton", "ray")


def python_for(name: str) -> Path:
    """A Python that has the environment's packages, behind those that the tests pin."""
    venv = workspace.ROOT / ".pixi" / name
    python = venv / "bin" / "python"
    requirements, stamp = (
        workspace.ROOT / "tests" / name / "requirements.txt",
        venv / "installed.txt",
    )
    wanted = f"{sys.version}\n{requirements.read_text()}"
    if not stamp.exists() or stamp.read_text() != wanted:
        make = ["venv", "--clear", "--system-site-packages", "--without-pip"]
        subprocess.check_call([sys.executable, "-m", *make, venv])
        install = ["pip", "install", "--quiet", "--no-deps", "--requirement"]
        subprocess.check_call([python, "-m", *install, requirements])
        stamp.write_text(wanted)
    return python


def run_python(name: str, *arguments: str) -> None:
    """Raises `subprocess.CalledProcessError` if the build, the installation or Python fails."""
    python = python_for(name)
    subprocess.check_call(["bazel", "build", "//:kilnd", run.SITE], cwd=workspace.ROOT)
    built = {"PYTHONPATH": str(run.built(run.SITE)), "KILN_DAEMON": str(run.built("//:kilnd"))}
    subprocess.check_call([python, *arguments], env=os.environ | built, cwd=workspace.ROOT)


def check(name: str) -> None:
    run_python(name, "-m", "pytest", "-rs", f"tests/{name}")
