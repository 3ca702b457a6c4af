"""What each Python of a job runs as it starts, since the job's PYTHONPATH begins with this folder.

It may be any Python, and need never use MuJoCo. So this imports nothing until MuJoCo is imported.
"""

import os
import sys

_FOLDER = os.path.dirname(__file__)  # noqa: PTH120
_PACKAGES = ("mujoco", "dm_control", "robosuite", "gymnasium.envs.mujoco", "gym.envs.mujoco")


def _install() -> None:
    try:
        from kiln.mujoco import install  # noqa: PLC0415
    except Exception as error:
        # Packages would take an ImportError to mean that MuJoCo is not installed.
        raise RuntimeError(
            "this job renders MuJoCo through Kiln, but its Python, "
            + sys.executable
            + ", cannot import Kiln. Install Kiln for that Python. The cause: "
            + repr(error)
        ) from error
    install()


class _InstallOnImport:
    """Installs the stand-in just before the first package that needs it is found."""

    is_pending = True

    def find_spec(self, name: str, *_: object) -> object:
        if not self.is_pending or name not in _PACKAGES:
            return None
        from importlib.util import find_spec  # noqa: PLC0415

        _install()
        self.is_pending = False
        return find_spec(name)


class _FallbackFinder:
    """Gives a Python that has no Kiln of its own the package that holds this file."""

    def find_spec(self, name: str, *_: object) -> object:
        if name != "kiln":
            return None
        from importlib.machinery import PathFinder  # noqa: PLC0415

        return PathFinder.find_spec(name, [os.path.normpath(_FOLDER + "/../../../..")])


def _run_the_hidden_one() -> None:
    """Runs the user's or the system's `sitecustomize`, which then has this module's name."""
    sys.path[:] = [folder for folder in sys.path if folder != _FOLDER]
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if error.name != __name__:
            raise
        sys.modules[__name__] = this


sys.meta_path.insert(0, _InstallOnImport())  # type: ignore[arg-type]
sys.meta_path.append(_FallbackFinder())  # type: ignore[arg-type]
try:
    if "mujoco" in sys.modules:  # A .pth file has imported it.
        _install()
finally:
    _run_the_hidden_one()
