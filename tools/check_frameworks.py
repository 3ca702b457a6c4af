"""Runs tests/frameworks in real environments, with the wheel that each one's Python would get."""

import ctypes.util
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tools import debian, workspace
from tools.package import wheel

# They share a wheel, and have shadows, a mirror, a tendon, sites, meshes and cube maps.
_QUICK_CASES = {
    "newest": ("dm_control:ball_in_cup-catch", "gymnasium:Ant-v5", "scene:blending"),
    "robosuite": ("robosuite:Lift",),
}


def _check(cases: Mapping[str, Sequence[str]] | None) -> None:
    """With no `cases`, all of every environment's, and the tests of the stand-in's other parts."""
    # It imports MuJoCo, which the other checks need not wait for.
    from tests.frameworks.environments import ENVIRONMENTS  # noqa: PLC0415

    if not ctypes.util.find_library("OSMesa"):
        debian.install("libosmesa6", need="OSMesa for the reference pictures")
    environments = [ENVIRONMENTS[name] for name in cases or ENVIRONMENTS]
    failures = []
    with tempfile.TemporaryDirectory() as scratch:
        versions = {environment.python_version for environment in environments}
        wheels = wheel.make(Path(scratch), versions, quickly=True)
        for environment in environments:
            python = environment.install()
            pip = [sys.executable, "-m", "pip", f"--python={python}", "--quiet"]
            packed = str(wheels[environment.python_version])
            # With no index, this fails if Kiln would move a pin.
            subprocess.check_call([*pip, "install", "--no-index", "--no-compile", packed])
            compare = [sys.executable, "-m", "tests.frameworks", environment.name]
            standin = [str(python), "-m", "pytest", "-qrs", "tests/frameworks/standin_test.py"]
            commands = [[*compare, *cases[environment.name]]] if cases else [compare, standin]
            if not cases and environment.name in ("oldest", "newest"):
                # A batch's kernels are not compiled ahead for the CPU.
                commands.append(["env", f"CXX={os.environ['CXX']}", *compare, "--batch"])
            variables = {
                "PATH": f"{python.parent}{os.pathsep}{os.environ['PATH']}",
                "XDG_RUNTIME_DIR": scratch,  # Here the job finds no daemon but its own.
                "CXX": "false",  # It must do without a compiler.
            }
            try:
                for command in commands:
                    ran = subprocess.run(
                        command, cwd=workspace.ROOT, env=os.environ | variables, check=False
                    )
                    failures += [ran] if ran.returncode else []
            finally:
                subprocess.check_call([*pip, "uninstall", "--yes", "kiln"])
    if failures:
        failures[0].check_returncode()


def check_frameworks() -> None:
    _check(None)


def check_quick_frameworks() -> None:
    """The part of `frameworks` that CI runs."""
    _check(_QUICK_CASES)
