"""`pip install` from git, which builds everything afresh."""

import contextlib
import shutil
import subprocess
from pathlib import Path

from tools import pythons, workspace
from tools.trials import programs, python_package
from tools.trials.place import SYSTEM_PATH, empty_place, fail


def _processes_naming(folder: Path) -> list[str]:
    """The ids of those that have it in their command lines, as a Bazel server has its workspace."""
    found = []
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):  # It has just ended.
            if bytes(folder) in command_line.read_bytes():
                found.append(command_line.parent.name)
    return found


def _systems_python() -> tuple[Path, str]:
    """With its version. Debian 12's stands in for one that is missing or that Kiln is not for."""
    if found := shutil.which("python3", path=SYSTEM_PATH):
        version = subprocess.check_output([found, "-V"], text=True).split()[1].rpartition(".")[0]
        if version in pythons.VERSIONS:
            return Path(found), version
    return pythons.interpreter("3.11"), "3.11"


def check_source() -> None:
    """Has pip build and install the last commit for the system's Python, and renders with that."""
    with empty_place() as place:
        # pip could not clone the checkout itself, which is hidden from it.
        clone = place.folder / "kiln.git"
        subprocess.check_call(["git", "clone", "--quiet", "--bare", workspace.ROOT, clone])
        python, version = _systems_python()
        venv = python_package.make_venv(place, python, sees_environment=False)
        requirements = [f"git+{clone.as_uri()}", python_package.numpy_for(version), programs.NVRTC]
        python_package.pip_install(place, *requirements, venv=venv)
        if left := _processes_naming(place.folder):
            fail(f"the build left processes behind: {', '.join(left)}")
        python_package.try_installed(place, venv)
        programs.try_nvidia(place)
