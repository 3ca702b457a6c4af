"""The wheels, on each Python and beside the oldest and the newest packages that Kiln supports."""

import math
import os
import subprocess
from collections.abc import Sequence
from importlib.metadata import Distribution
from pathlib import Path

from packaging.requirements import Requirement
from packaging.version import Version

from tools import pythons, workspace
from tools.package import metadata, wheel
from tools.trials import programs, python_package
from tools.trials.place import Place, Word, empty_place, fail

_OLDEST_MUJOCO = "mujoco==3.1.0"
# A release of each minor version between the oldest and the newest, and one on each side of a
# change within a minor version.
_OTHER_MUJOCOS = (
    *("3.1.6", "3.2.0", "3.2.1", "3.3.2", "3.3.3"),
    *(f"3.{minor}.0" for minor in range(4, 18)),
    *("4.0.0", "4.1.0"),
)
_PYTEST = "pytest==9.1.1"
# Later OpenCVs refuse the oldest NumPy.
_FOR_TESTS = (_PYTEST, "gymnasium==1.2.3", "opencv-python-headless==4.11.0.86")
# PyPI's brings gigabytes of CUDA, so this is conda-forge's.
_TORCH = "pytorch==2.10.0=cpu_generic*"

# The usual mode would put the package's sources before the wheel.
_CLIENTS_TESTS = ("client/python", "--import-mode=importlib")
# The others' models need the newest MuJoCo.
_ANY_MUJOCOS_TESTS = ("tests/mujoco/versions_test.py", "tests/mujoco/classic_test.py")
# Of those, the ones whose results depend on the release.
_EACH_MUJOCOS_TESTS = (
    *_ANY_MUJOCOS_TESTS,
    "-k=versions_test or as_mujoco_would or as_in_mujoco or labels or eight_do",
)
# These need MuJoCo Warp, and robots' files from packages that have versions of their own.
_NEWEST_MUJOCOS_TESTS = (
    "tests/mujoco",
    *(f"--ignore=tests/mujoco/{name}_test.py" for name in ("manual", "scenes", "simulators")),
)


def _least(name: str) -> str:
    """The least version that the wheel allows. A major one alone stands for its first release."""
    requirements = map(Requirement, Distribution.at(metadata.DIST_INFO).requires or ())
    (bounds,) = (each.specifier for each in requirements if each.name == name)
    (least,) = (Version(bound.version) for bound in bounds if bound.operator == ">=")
    return f"{name}=={least}{'' if len(least.release) > 1 else '.0.*'}"


def _install_beside(
    place: Place, python: Path, kiln: Word, pins: Sequence[str], *, sees_environment: bool = False
) -> Path:
    """Makes a venv with `pins`, and then installs `kiln` there, which must move none of them."""
    venv = python_package.make_venv(place, python, sees_environment=sees_environment)
    python_package.pip_install(place, *pins, venv=venv)
    before = python_package.installed(venv)
    python_package.pip_install(place, kiln, venv=venv)
    if (moved := before ^ python_package.installed(venv)) != {f"kiln-{metadata.version()}"}:
        fail(f"installing {kiln} changed {sorted(moved)}")
    python_package.try_installed(place, venv)
    return venv


def _run_tests(venv: Path, arguments: Sequence[str]) -> None:
    """The place hides the tests, so they run outside it, with the wheel's package and daemon."""
    environment = os.environ | {"PYTHONPATH": str(python_package.packages_of(venv))}
    environment.pop("KILN_DAEMON", None)
    command: list[Word] = [venv / "bin" / "python", "-B", "-m", "pytest"]
    subprocess.check_call([*command, "-q", *arguments], cwd=workspace.ROOT, env=environment)


def _try_oldest(packed: Path) -> None:
    with empty_place() as place:
        python = pythons.interpreter(pythons.VERSIONS[0], _TORCH)
        pins = [_least("numpy"), _least("ray"), _OLDEST_MUJOCO, *_FOR_TESTS]
        venv = _install_beside(place, python, f"{packed}[mujoco,ray]", pins, sees_environment=True)
        programs.try_mujoco(place)
        # Kiln prefers the later NVRTC, so each is the one in use when it has just been installed.
        for name, cuda_version in (("nvidia-cuda-nvrtc-cu12", 12), ("nvidia-cuda-nvrtc", 13)):
            python_package.pip_install(place, _least(name), venv=venv)
            programs.try_nvidia(place, cuda_version)
        for arguments in (_CLIENTS_TESTS, _ANY_MUJOCOS_TESTS, ["tests/ray"]):
            _run_tests(venv, arguments)


def _try_newest(packed: Path) -> None:
    with empty_place() as place:
        python = pythons.interpreter(pythons.VERSIONS[-1], _TORCH)
        pins = [python_package.NUMPY, python_package.MUJOCO, *_FOR_TESTS]
        venv = _install_beside(place, python, f"{packed}[mujoco]", pins, sees_environment=True)
        programs.try_mujoco(place)
        for arguments in (_CLIENTS_TESTS, _NEWEST_MUJOCOS_TESTS):
            _run_tests(venv, arguments)


def _try_between(version: str, packed: Path, mujocos: Sequence[str]) -> None:
    with empty_place() as place:
        pins = [python_package.numpy_for(version), _PYTEST]
        venv = _install_beside(place, pythons.interpreter(version), packed, pins)
        for mujoco in mujocos:
            print(f"check: Python {version}, MuJoCo {mujoco}", flush=True)
            # Upgrading to 4.0, whose files are in other packages, would delete some of them.
            place.run(place.python, "-m", "pip", f"--python={venv}", "uninstall", "-y", "mujoco")
            python_package.pip_install(place, f"mujoco=={mujoco}", venv=venv)
            _run_tests(venv, _EACH_MUJOCOS_TESTS)
        programs.try_mujoco(place)


def check_versions() -> None:
    """Runs the package's tests on the oldest and newest versions, and a few on those between."""
    oldest, *between, newest = pythons.VERSIONS
    with empty_place() as place:
        wheels = wheel.make(place.folder, pythons.VERSIONS, quickly=True)
        # The older Pythons get the older MuJoCos, which have no wheels for the later ones.
        share = math.ceil(len(_OTHER_MUJOCOS) / len(between))
        for at, version in enumerate(between):
            _try_between(version, wheels[version], _OTHER_MUJOCOS[at * share :][:share])
        _try_oldest(wheels[oldest])
        _try_newest(wheels[newest])
