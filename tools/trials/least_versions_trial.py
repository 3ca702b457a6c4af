"""The wheel, with the least version that it allows of each package that it asks for."""

import os
import subprocess
import sys
from importlib.metadata import Distribution

from packaging.requirements import Requirement
from packaging.version import Version

from tools import workspace
from tools.package import wheel
from tools.trials import programs, python_package
from tools.trials.place import empty_place

_METADATA = workspace.ROOT / "client" / "python" / "kiln.dist-info"
_PYTEST_RUNS = (
    # The usual mode would put the package's sources before the wheel.
    ("client/python", "--import-mode=importlib"),
    # MuJoCo Warp has least versions of its own.
    ("tests/mujoco", "--ignore=tests/mujoco/simulators_test.py"),
    ("tests/ray",),
)


def _least_versions() -> list[str]:
    """As constraints. A major version alone stands for the builds of its first release."""
    pins = []
    for each in map(Requirement, Distribution.at(_METADATA).requires or ()):
        (least,) = (Version(bound.version) for bound in each.specifier if bound.operator == ">=")
        pins.append(f"{each.name}=={least}{'' if len(least.release) > 1 else '.0.*'}")
    return pins


def check_least_versions() -> None:
    """Runs the Python package's tests on the least versions, and compiles with each least NVRTC."""
    with empty_place() as place:
        packed = wheel.make(place.folder, quickly=True)
        venv = python_package.make_venv(place, sees_environment=True)
        place.write("pins.txt", "\n".join(_least_versions()))

        def install(extras: str) -> None:
            requirement = f"{packed}[{extras}]"
            python_package.pip_install(place, "--constraint=pins.txt", requirement, venv=venv)

        install("mujoco,ray")
        python_package.try_installed(place, venv)
        # Kiln prefers the later NVRTC, so each is the one in use when it has just been installed.
        for extra, cuda_version in (("cuda12", 12), ("cuda", 13)):
            install(extra)
            programs.try_nvidia(place, cuda_version)

        # The place hides the tests, so they run outside it, with the wheel's package and daemon.
        (packages,) = venv.glob("lib/python*/site-packages")
        environment = os.environ | {"PYTHONPATH": str(packages)}
        environment.pop("KILN_DAEMON", None)
        for arguments in _PYTEST_RUNS:
            command = [sys.executable, "-m", "pytest", "-rs", *arguments]
            subprocess.check_call(command, cwd=workspace.ROOT, env=environment)
