"""The archive: its programs, its Python package, and C++ projects that build against it."""

import shutil
import tarfile
from pathlib import Path

from tools import pythons
from tools.package import archive
from tools.trials import debian_trial, manual, programs, python_package
from tools.trials.place import SYSTEM_PATH, Place, empty_place, fail, skip


def _try_consumer(place: Place, top: Path, tool: str, program: str) -> None:
    """Builds the manual's program with the manual's commands for `tool`, and runs it."""
    if missing := [name for name in (tool, "c++") if not shutil.which(name, path=SYSTEM_PATH)]:
        skip(f"the build with {tool}", f"this system has no {' and no '.join(missing)}")
        return
    place.write("CMakeLists.txt", manual.block("cmake"))
    place.write("main.cc", manual.block("cpp"))
    commands = manual.block("sh", containing=tool)
    place.run("sh", "-ec", commands, changes={"PATH": SYSTEM_PATH, "KILN": str(top)})
    if (printed := place.run(place.folder / program, "model.obj")) != manual.SEEN:
        fail(f"the program that was built with {tool} printed {printed!r}, not {manual.SEEN!r}")


def _try_protos(place: Place, top: Path) -> None:
    """They import nothing that the archive lacks."""
    protos = top / "share" / "kiln" / "proto"
    files = sorted(protos.rglob("*.proto"))
    place.run(place.python.with_name("protoc"), f"-I{protos}", "-oprotos.pb", *files)


def _try_python(place: Place, top: Path) -> None:
    place.environment["KILN_PYTHON"] = str(place.python)
    # With no PYTHONPATH, since the command finds the archive's package by itself.
    programs.try_mujoco(place)
    place.environment["PYTHONPATH"] = str(top / "python")
    python_package.try_beside(place, place.python, "system", "system-globally")
    for version in pythons.VERSIONS:
        python = pythons.interpreter(version, python_package.numpy_for(version))
        place.run(python, "-c", manual.block("python"))


def check_archive() -> None:
    """Unpacks the archive, renders with it, and builds C++ against it with CMake and pkg-config."""
    with empty_place() as place:
        with tarfile.open(archive.make(place.folder, quickly=True)) as packed:
            packed.extractall(place.folder, filter="data")
        top = place.folder / archive.NAME
        place.environment["PATH"] = str(top / "bin")
        programs.write_inputs(place)
        programs.try_libraries(place, top)
        programs.try_without_compiler(place)
        programs.try_daemon(place)
        _try_consumer(place, top, "cmake", "build/look")
        _try_consumer(place, top, "pkg-config", "look")
        debian_trial.try_beside_debian(place, top)
        _try_protos(place, top)
        python_package.pip_install(place, f"--target={top / 'python'}", programs.NVRTC)
        programs.try_nvidia(place)
        _try_python(place, top)
