"""Plays cases in an environment's Python, under OSMesa or under Kiln."""

import ast
import hashlib
import inspect
import os
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from tests.frameworks import play, scenes, view
from tests.frameworks.environments import CACHE, Environment
from tests.frameworks.scenes import variant
from tests.frameworks.view import Pictures

_HERE = Path(__file__).resolve().parent
_OPENGL_LIBRARIES = ("OSMesa.so.8", "EGL.so.1", "GL.so.1", "GLX.so.0", "OpenGL.so.0")


def _play(command: Sequence[str], variables: Mapping[str, str]) -> None:
    """A case that fails leaves no file. The packages' chatter is shown only then."""
    result = subprocess.run(
        command,
        cwd=_HERE.parent.parent,
        env={**os.environ, "PYTHONFAULTHANDLER": "1", **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    if result.returncode:
        print(f"{result.stdout}{command[0]} ended with status {result.returncode}", flush=True)


def _fingerprint(environment: Environment, case: str) -> str:
    """Changes with the pins, and with the code that plays the case, but not with its layout."""
    package, name = case.split(":")
    if package == "scene":
        files = [Path(inspect.getfile(each)) for each in (scenes.SCENES[name], variant)]
    else:
        files = [_HERE / "tasks.py"]
    code = [ast.dump(ast.parse(file.read_text())) for file in files]
    return hashlib.sha256(repr((environment.pins, code)).encode()).hexdigest()[:12]


def references(environment: Environment, python: Path, cases: Sequence[str]) -> dict[str, Pictures]:
    """MuJoCo's own pictures under OSMesa, which is slow, so they are kept in the cache."""
    folder = CACHE / "references" / environment.name
    folder.mkdir(parents=True, exist_ok=True)
    kept = {case: folder / f"{case}.{_fingerprint(environment, case)}.npz" for case in cases}
    if lacking := [case for case, path in kept.items() if not path.exists()]:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            command = [str(python), "-m", play.__name__, "--reference", scratch, *lacking]
            _play(command, {"MUJOCO_GL": "osmesa", "PYOPENGL_PLATFORM": "osmesa"})
            for made in Path(scratch).glob("*.npz"):
                for stale in folder.glob(f"{made.stem}.*.npz"):
                    stale.unlink()
                made.replace(kept[made.stem])
    return {case: view.load(path) for case, path in kept.items() if path.exists()}


def kiln_run() -> list[str]:
    """The program in PATH, or else the one that `./dev build` has left beside the daemon."""
    beside_daemon = Path(os.environ.get("KILN_DAEMON", "kilnd")).with_name("kiln")
    return [shutil.which("kiln") or str(beside_daemon), "run"]


def checkout_libraries() -> dict[str, str]:
    """Variables with which another Python can import the package that `./dev` has built.

    Unlike a wheel's, its module needs libraries of which that Python may load older versions first.
    """
    if not {"KILN_DAEMON", "CONDA_PREFIX"} <= os.environ.keys():
        return {}
    folder = Path(os.environ["CONDA_PREFIX"], "lib")
    return {"LD_PRELOAD": f"{folder / 'libstdc++.so.6'}:{folder / 'libcrypto.so.3'}"}


def through_batch(python: Path, cases: Sequence[str]) -> dict[str, Pictures]:
    """Those of the scenes' views that a batch's classic look can draw."""
    with tempfile.TemporaryDirectory() as scratch:
        command = [str(python), "-m", f"{__package__}.batch", scratch, *cases]
        _play(command, {"MUJOCO_GL": "disable"} | checkout_libraries())
        return {path.stem: view.load(path) for path in Path(scratch).glob("*.npz")}


def through_kiln(python: Path, cases: Sequence[str]) -> dict[str, Pictures]:
    """Under `kiln run`, with MUJOCO_GL asking for EGL and no OpenGL library that will load."""
    with tempfile.TemporaryDirectory() as scratch:
        for library in _OPENGL_LIBRARIES:
            for name in (library, library.rsplit(".", 1)[0]):
                Path(scratch, f"lib{name}").touch()
        libraries = os.pathsep.join(filter(None, [scratch, os.environ.get("LD_LIBRARY_PATH")]))
        command = [*kiln_run(), str(python), "-m", play.__name__, scratch, *cases]
        _play(command, {"MUJOCO_GL": "egl", "LD_LIBRARY_PATH": libraries} | checkout_libraries())
        return {path.stem: view.load(path) for path in Path(scratch).glob("*.npz")}
