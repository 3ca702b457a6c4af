"""The build backend (PEP 517) through which pip installs Kiln from its source.

It runs under pip's Python, whichever that is, and leaves the work to `./dev`.
"""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import sysconfig
import tarfile
import tempfile
from pathlib import Path

from tools import pythons
from tools.package import metadata

_ROOT = Path(__file__).resolve().parents[2]


def _python() -> str:
    """The one to build for. Exits if there can be no wheel for pip's."""
    is_free_threaded = sysconfig.get_config_var("Py_GIL_DISABLED")
    is_too_old = sys.version_info < tuple(map(int, pythons.VERSIONS[0].split(".")))
    if sys.implementation.name != "cpython" or is_free_threaded or is_too_old:
        sys.exit(
            f"Kiln needs CPython {pythons.VERSIONS[0]} or later with its GIL, not {sys.version}"
        )
    return pythons.RUNNING if pythons.RUNNING in pythons.VERSIONS else pythons.VERSIONS[-1]


def _dev(*arguments: str, check: bool) -> None:
    environment = dict(os.environ)
    # pip isolates a build through this, which would hide its own packages from Kiln's Python.
    environment.pop("PYTHONPATH", None)
    # ./dev starts from `python3`, and the system's may be missing or too old.
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    subprocess.run(
        [_ROOT / "dev", *arguments], env=environment, stdin=subprocess.DEVNULL, check=check
    )


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    """Lets pip refuse another version of Python at once, rather than after the build."""
    return metadata.write_dist_info(Path(metadata_directory), _python()).name


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: str | None = None
) -> str:
    python = _python()
    # A checkout that has an environment is a developer's, and so is its Bazel server.
    is_fresh = not (_ROOT / ".pixi").exists()
    with tempfile.TemporaryDirectory() as scratch:
        try:
            _dev("package", "--only=wheel", f"--python={python}", f"--out={scratch}", check=True)
        finally:
            if is_fresh and (_ROOT / ".pixi" / "envs").exists():
                _dev("bazel", "shutdown", check=False)
        (wheel,) = Path(scratch).iterdir()
        shutil.copy(wheel, wheel_directory)
        return wheel.name


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """Packs the files that git tracks."""
    top = f"kiln-{metadata.version()}"
    tracked = subprocess.check_output(["git", "ls-files", "-z"], cwd=_ROOT, text=True)
    with tarfile.open(Path(sdist_directory, f"{top}.tar.gz"), "w:gz") as sdist:
        sdist.add(metadata.DIST_INFO / "METADATA", f"{top}/PKG-INFO")
        for name in filter(None, tracked.split("\0")):
            sdist.add(_ROOT / name, f"{top}/{name}")
    return f"{top}.tar.gz"
