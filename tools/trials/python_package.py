"""What the Python package must do however it was installed, and the means to install it."""

import shutil
from pathlib import Path

from tools.trials import manual, programs
from tools.trials.place import Place, Word

NUMPY = "numpy==2.5.4"
MUJOCO = "mujoco==4.2.0"

_PLUGIN_TEST = """
def test_new_memory_is_zero(kiln_session):
    assert not kiln_session.buffer(shape=16).numpy().any()
"""


def numpy_for(python: str) -> str:
    """A release that has a wheel for this Python, which `NUMPY` lacks before 3.12."""
    return "numpy==1.26.4" if python in ("3.10", "3.11") else NUMPY


def make_venv(place: Place, python: Path, *, sees_environment: bool) -> Path:
    """Makes or changes the place's virtual environment, and returns its folder.

    If it `sees_environment`, it can import what `python` can: for the place's own, PyTorch, MuJoCo
    and pytest.
    """
    venv = place.folder / "venv"
    flags = ["--system-site-packages"] if sees_environment else []
    place.run(python, "-m", "venv", "--without-pip", *flags, venv)
    return venv


def packages_of(venv: Path) -> Path:
    (folder,) = venv.glob("lib/python3.??/site-packages")
    return folder


def installed(venv: Path) -> set[str]:
    """Each package's name and version, such as "numpy-1.26.4"."""
    return {folder.stem for folder in packages_of(venv).glob("*.dist-info")}


def pip_install(place: Place, *arguments: Word, venv: Path | None = None) -> None:
    target = [f"--python={venv}"] if venv else []
    place.run_as_user(place.python, "-m", "pip", *target, "install", "--no-compile", *arguments)


def try_installed(place: Place, venv: Path) -> None:
    """The commands and the manual's example work, in a virtual environment that has the wheel."""
    # As pipx does it: PATH has the commands, but not the Python that they need.
    commands = place.folder / "commands"
    commands.mkdir()
    for name in ("kiln", "kilnd"):
        (commands / name).symlink_to(venv / "bin" / name)
    place.environment["PATH"] = str(commands)
    programs.write_inputs(place)
    programs.try_libraries(place, packages_of(venv) / "kiln")
    programs.try_without_compiler(place)
    programs.try_daemon(place)
    place.run(venv / "bin" / "python", "-c", manual.block("python"))


def try_pytest_plugin(place: Place, python: Path) -> None:
    place.write("plugin_test.py", _PLUGIN_TEST)
    place.run(python, "-m", "pytest", "--kiln-adapter=cpu", "plugin_test.py")


def try_beside(place: Place, python: Path, *neighbours: str) -> None:
    """It works whether it is imported before or after each of beside_neighbours.py's."""
    script = shutil.copy(Path(__file__).with_name("beside_neighbours.py"), place.folder)
    for neighbour in neighbours:
        place.run(python, script, neighbour, "kiln")
        place.run(python, script, "kiln", neighbour)
